include { shown } from './support/shell.nf'

process CALL {
    tag "${shown(sample)} ${shard.baseName}"
    label 'threaded'

    input:
    tuple val(sample), path(shard), path(counts)
    path prior, stageAs: 'prior/*'
    path reference, stageAs: 'reference/*'
    val options

    output:
    tuple val(sample), path('*.vcf.gz')

    script:
    """
    bcaller-call -f ${reference[0]} -o ${shard.baseName}.vcf.gz -R ${shard} --threads ${task.cpus} \\
        ${prior ? "--prior ${prior}" : ''} ${options} ${counts}
    """
}
