// What each profile needs, checked before any job is sent.
def checkPlatform(settings) {
    def profiles = workflow.profile.tokenize(',')
    def engines = profiles.intersect(['docker', 'podman', 'apptainer', 'singularity', 'conda'])
    def executors = profiles.intersect(['slurm', 'awsbatch', 'googlebatch'])
    [engines, executors].findAll { rivals -> rivals.size() > 1 }.each { rivals ->
        error("-profile ${rivals.join(' and ')}: exclude each other; give one")
    }
    if ('awsbatch' in profiles) {
        checkCloud(settings, 'awsbatch', 's3', ['image', 'queue', 'cloud_region', 'aws_cli'])
    }
    else if ('googlebatch' in profiles) {
        checkCloud(settings, 'googlebatch', 'gs', ['image', 'cloud_project', 'cloud_region'])
    }
    else if (workflow.containerEngine in ['apptainer', 'singularity']) {
        // Nextflow would take a missing file for a name on Docker Hub.
        if (!settings.image || !(settings.image.contains('://') || file(settings.image, glob: false).exists())) {
            error("--image: must be the path of a .sif file or a sandbox for ${workflow.containerEngine}; docs/slurm.md says how to build one")
        }
    }
}

def checkCloud(settings, profile, scheme, required) {
    def missing = required.findAll { name -> !settings[name] }.collect { name -> "--${name}" }
    if (workflow.workDir.scheme != scheme) {
        missing << "-work-dir ${scheme}://BUCKET/FOLDER"
    }
    if (missing) {
        error("-profile ${profile}: needs ${missing.join(', ')}; see docs/cloud.md")
    }
}
