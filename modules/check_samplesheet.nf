// Its stub is the real check, since a stub run takes its samples from the result.
process CHECK_SAMPLESHEET {
    label 'core'
    label 'light'

    input:
    path sheet, stageAs: 'input/*'
    val modelOptions

    output:
    tuple path('samples.json'), path('model.json')

    script:
    """
    bcaller-models -o model.json ${modelOptions}
    bcaller-samplesheet -o samples.json ${sheet}
    """

    stub:
    """
    bcaller-models -o model.json ${modelOptions}
    bcaller-samplesheet -o samples.json ${sheet}
    """
}
