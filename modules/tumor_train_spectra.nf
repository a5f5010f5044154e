process TUMOR_TRAIN_SPECTRA {
    label 'learn'
    label 'training'
    publishDir { "${task.ext.outdir}/tumor" }, mode: 'copy', overwrite: true

    input:
    path spectra

    output:
    path 'spectra.model.json'

    script:
    """
    bcaller-tumor train-spectra -o spectra.model.json --threads ${task.cpus} ${spectra}
    """

    stub:
    """
    touch spectra.model.json
    """
}
