process CHECK_SAMPLESHEET {
    // Shows its warnings, such as a column that was ignored.
    debug true

    input:
    path sheet, stageAs: 'input/*'

    output:
    path 'samples.json'

    script:
    """
    bcaller-samplesheet -o samples.json ${sheet} 2>&1
    """
}
