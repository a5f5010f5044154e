include { fileFlags } from './support/shell.nf'

process REPORT {
    label 'core'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    path figures, stageAs: 'figures?/*', arity: '1..*'
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'

    output:
    path 'report.{html,json,multiqc}'

    script:
    """
    printf '%s\\n' ${figures} >arguments
    bcaller-report @arguments -o report -f ${reference[0]} ${fileFlags([prior: priorUrl ?: prior])}
    """

    stub:
    """
    mkdir report.multiqc
    touch report.{html,json}
    """
}
