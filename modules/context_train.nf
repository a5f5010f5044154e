process CONTEXT_TRAIN {
    label 'learn'
    label 'training'
    publishDir { "${task.ext.outdir}/context" }, mode: 'copy', overwrite: true

    input:
    path labelled, stageAs: 'labelled?/*'
    path reference, stageAs: 'reference/*'
    val options

    output:
    path 'context.model.json', emit: model
    path 'context.report.json', emit: report

    script:
    """
    bcaller-context train -f ${reference[0]} -o context.model.json --report context.report.json \\
        --threads ${task.cpus} ${options} ${labelled}
    """

    stub:
    """
    touch context.model.json context.report.json
    """
}
