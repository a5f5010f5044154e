include { fileFlags ; repeatedFlag } from './support/shell.nf'

// PRIOR, in the other image: a label cannot depend on a parameter.
process LEARNED_PRIOR {
    label 'learn'
    label 'training'
    label 'lengthy'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    path sources, stageAs: 'population?/*'
    path reference, stageAs: 'reference/*'
    path genes, stageAs: 'genes/*'
    path maps, stageAs: 'map?/*', arity: '0..*'
    path tracks, stageAs: 'track?/*', arity: '0..*'
    val options
    val versions

    output:
    path 'prior.h5'

    script:
    """
    bcaller-prior -f ${reference[0]} -o prior.h5 --threads ${task.cpus} --learn ${options} \\
        ${fileFlags([genes: genes])} ${repeatedFlag('genetic-map', maps)} ${repeatedFlag('track', tracks)} \\
        ${sources}
    """

    stub:
    """
    touch prior.h5
    """
}
