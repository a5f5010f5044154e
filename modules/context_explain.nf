process CONTEXT_EXPLAIN {
    label 'learn'
    label 'training'
    publishDir { "${task.ext.outdir}/context" }, mode: 'copy', overwrite: true

    input:
    path labelled, stageAs: 'labelled?/*'
    path model, stageAs: 'model/*'
    path reference, stageAs: 'reference/*'

    output:
    path 'context.*'

    script:
    """
    bcaller-context explain -f ${reference[0]} -o context --model ${model} --threads ${task.cpus} ${labelled}
    """

    stub:
    """
    touch context.attribution.tsv context.attribution.png context.contexts.tsv
    """
}
