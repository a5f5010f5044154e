// Users' text as one word of a shell command.
def quote(text) {
    return "'" + text.toString().replace("'", "'\\''") + "'"
}

// The named settings as a tool's options, leaving out those that are not set.
def flags(settings, names) {
    return names
        .findAll { name -> settings[name] != null && settings[name] != false }
        .collect { name -> "--${name.replace('_', '-')}" + (settings[name] == true ? '' : "=${quote(settings[name])}") }
        .join(' ')
}

// Staged files as a tool's options, leaving out those that are not given.
def fileFlags(files) {
    def given = files.findAll { _name, path -> path }.collectEntries { name, path -> [name, path.toString()] }
    return flags(given, given.keySet())
}

// One option for each staged file.
def repeatedFlag(name, files) {
    return files.collect { path -> "--${name}=${quote(path)}" }.join(' ')
}

// A sample's name as it is safe in a task's name, which goes into scripts and job headers.
def shown(sample) {
    return sample.replaceAll(/[^\w.-]/, '_')
}
