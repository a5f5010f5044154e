include { quote ; shown } from './support/shell.nf'

// One sample's figures, or the cohort's, so that REPORT needs none of their files.
process SUMMARIZE {
    tag "${shown(sample)}"
    label 'core'

    input:
    tuple val(sample), path(results, stageAs: 'result?/*', arity: '1..*'), path(scores, stageAs: 'scores/*')
    val joint

    output:
    tuple val(sample), path('figures.json')

    script:
    """
    printf '%s\\n' ${results} ${scores ? 'scores' : ''} >arguments
    bcaller-report @arguments -o figures --json-only ${joint ? '--joint' : "--sample ${quote(sample)}"}
    """

    stub:
    """
    touch figures.json
    """
}
