include { shown } from './support/shell.nf'

process INDEX_READS {
    tag "${shown(sample)}"
    label 'core'
    label 'threaded'

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*')

    output:
    tuple val(sample), path('index/*', hidden: true)

    script:
    """
    bcaller-index -o index --threads ${task.cpus} ${reads}
    """

    stub:
    """
    mkdir index
    touch index/reads.csi
    """
}
