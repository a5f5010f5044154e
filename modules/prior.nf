process PRIOR {
    label 'threaded'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    path sources, stageAs: 'population?/*'
    path reference, stageAs: 'reference/*'
    val options

    output:
    path 'prior.h5'

    script:
    """
    bcaller-prior -f ${reference[0]} -o prior.h5 --threads ${task.cpus} ${options} ${sources}
    """
}
