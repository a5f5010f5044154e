process CHECK_SAMPLESHEET {
    input:
    path sheet, stageAs: 'input/*'

    output:
    path 'samples.json'

    script:
    """
    bcaller-samplesheet -o samples.json ${sheet}
    """
}
