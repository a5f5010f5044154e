include { quote ; shown } from './support/shell.nf'

process CONSENSUS_PART {
    tag "${shown(sample)} ${shard.baseName}"
    label 'core'
    label 'threaded'
    label 'scattered'

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*'), val(url), val(options), path(shard)
    path reference, stageAs: 'reference/*'

    output:
    tuple val(sample), path("${shard.baseName}.bam"), path("${shard.baseName}.json")

    script:
    """
    bcaller-consensus call -f ${reference[0]} -o ${shard.baseName}.bam --metrics ${shard.baseName}.json \\
        -R ${shard} --threads ${task.cpus} --sample ${quote(sample)} --allow-empty \\
        ${options} ${url ? quote(url) : reads[0]}
    """

    stub:
    """
    touch ${shard.baseName}.{bam,json}
    """
}
