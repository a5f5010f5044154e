include { fileFlags } from './support/shell.nf'

process PLAN_SHARDS {
    label 'core'

    input:
    path reference, stageAs: 'reference/*'
    path regions, stageAs: 'regions/*'
    tuple path(alleles, stageAs: 'alleles/*'), path(allelesIndex, stageAs: 'alleles/*')
    tuple path(population, stageAs: 'population?/*'), path(indexes, stageAs: 'population?/*')
    val options
    val versions

    output:
    path 'shards'

    script:
    """
    bcaller-shards -f ${reference[0]} -o shards ${fileFlags([regions_file: regions, alleles: alleles])} \\
        ${options} ${population}
    """

    stub:
    """
    mkdir shards
    touch shards/{prior,consensus,count,call,targets-0000}.bed
    echo '{"prior": ["prior.bed"], "consensus": ["consensus.bed"], "count": ["count.bed"], "call": {"call.bed": ["count.bed"]}}' \\
        >shards/plan.json
    """
}
