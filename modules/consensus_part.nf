include { quote ; shown } from './support/shell.nf'

// The molecules that end in a shard or, with no shard, the pairs whose mates lie far apart.
process CONSENSUS_PART {
    tag "${shown(sample)} ${name}"
    label 'core'
    label 'threaded'
    label 'scattered'

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*'), val(url), val(options), val(name), path(shard)
    path reference, stageAs: 'reference/*'
    val versions

    output:
    tuple val(sample), path("${name}.bam"), path("${name}.json")

    script:
    """
    bcaller-consensus call -f ${reference[0]} -o ${name}.bam --metrics ${name}.json \\
        --part ${shard ? "near -R ${shard}" : 'distant'} --threads ${task.cpus} --sample ${quote(sample)} \\
        ${options} ${url ? quote(url) : reads[0]}
    """

    stub:
    """
    touch ${name}.{bam,json}
    """
}
