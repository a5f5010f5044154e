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
        checkImageFile('image', settings.image)
        if (learns(settings) && (settings.learn_image || !settings.image.contains('://'))) {
            checkImageFile('learn_image', settings.learn_image)
        }
    }
}

// Whether the run has a process with the label `learn`.
def learns(settings) {
    def steps = ['learn', 'context', 'context_model', 'gene_response', 'tumor_mafs', 'tumor_spectra_model', 'simulate_tumor']
    return steps.any { name -> settings[name] }
}

// Nextflow would take a missing file for a name on Docker Hub.
def checkImageFile(name, image) {
    if (!image || !(image.contains('://') || file(image, glob: false).exists())) {
        error("--${name}: must be the path of a .sif file or a sandbox for ${workflow.containerEngine}; docs/containers.md says how to build one")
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
