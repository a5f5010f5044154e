process PRIOR_PART {
    tag "${shard.baseName}"
    label 'core'
    label 'threaded'
    label 'scattered'
    label 'lengthy'

    input:
    path shard
    path population, stageAs: 'population?/*'
    path indexes, stageAs: 'population?/*'
    path reference, stageAs: 'reference/*'
    val options

    output:
    path '*.h5'

    script:
    """
    bcaller-prior -f ${reference[0]} -o ${shard.baseName}.h5 -R ${shard} --threads ${task.cpus} \\
        ${options} ${population}
    """

    stub:
    """
    touch ${shard.baseName}.h5
    """
}
