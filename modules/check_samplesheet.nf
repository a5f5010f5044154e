// Its stub is the real check, since a stub run takes its samples from the result.
process CHECK_SAMPLESHEET {
    label 'core'
    label 'light'

    input:
    path sheet, stageAs: 'input/*'

    output:
    path 'samples.json'

    script:
    """
    bcaller-samplesheet -o samples.json ${sheet}
    """

    stub:
    """
    bcaller-samplesheet -o samples.json ${sheet}
    """
}
