process PLAN_SHARDS {
    input:
    path reference, stageAs: 'reference/*'
    path regions, stageAs: 'regions/*'
    val options

    output:
    path 'shards/plan.json'

    script:
    """
    bcaller-shards -f ${reference[0]} -o shards ${regions ? "-R ${regions}" : ''} ${options}
    """
}
