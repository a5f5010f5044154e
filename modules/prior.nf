include { fileFlags ; repeatedFlag } from './support/shell.nf'

process PRIOR {
    label 'core'
    label 'threaded'
    label 'lengthy'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    path sources, stageAs: 'population?/*'
    path reference, stageAs: 'reference/*'
    path genes, stageAs: 'genes/*'
    path maps, stageAs: 'map?/*', arity: '0..*'
    val options
    val versions

    output:
    path 'prior.h5'

    script:
    """
    bcaller-prior -f ${reference[0]} -o prior.h5 --threads ${task.cpus} ${options} \\
        ${fileFlags([genes: genes])} ${repeatedFlag('genetic-map', maps)} ${sources}
    """

    stub:
    """
    touch prior.h5
    """
}
