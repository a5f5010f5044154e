process TUMOR_KNOWN_SPECTRA {
    label 'core'
    label 'training'
    publishDir { "${task.ext.outdir}/tumor" }, mode: 'copy', overwrite: true

    input:
    path mafs, stageAs: 'maf?/*'
    path reference, stageAs: 'reference/*'
    val versions

    output:
    path 'spectra.tsv'

    script:
    """
    bcaller-tumor spectrum -f ${reference[0]} -o spectra.tsv ${mafs}
    """

    stub:
    """
    touch spectra.tsv
    """
}
