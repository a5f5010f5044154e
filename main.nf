#!/usr/bin/env nextflow

include { CALL } from './modules/call.nf'
include { COUNT } from './modules/count.nf'
include { EVALUATE } from './modules/evaluate.nf'
include { GATHER } from './modules/gather.nf'
include { PLAN_SHARDS } from './modules/plan_shards.nf'
include { PROFILE } from './modules/profile.nf'
include { BUILD_PRIOR } from './modules/stages/build_prior.nf'
include { INPUTS } from './modules/stages/inputs.nf'
include { inputFile ; readJson ; stageable } from './modules/support/files.nf'
include { helpText ; readSettings ; repeatToolError } from './modules/support/parameters.nf'
include { flags } from './modules/support/shell.nf'

workflow {
    def settings = readSettings(params, args)
    if (settings.help) {
        println(helpText())
    }
    else {
        repeatToolError(workflow)
        GERMLINE(settings)
    }
}

workflow GERMLINE {
    take:
    settings

    main:
    def givenPrior = stageable(inputFile('prior', settings.prior))
    def regions = stageable(inputFile('regions_file', settings.regions_file))
    def model = flags(settings, ['model'])
    def profiling = flags(
        settings + [whole_genome: !settings.region && !regions],
        ['whole_genome', 'min_mapping_quality', 'keep_duplicates', 'default_base_quality'],
    )

    INPUTS(settings)
    reference = INPUTS.out.reference
    reads = INPUTS.out.reads
    plan = PLAN_SHARDS(reference, regions, flags(settings, ['region', 'shard_size']))
        .map { listing -> readPlan(listing) }

    prior = settings.population || settings.simulate
        ? BUILD_PRIOR(INPUTS.out.population, plan.map { shards -> shards.prior }, reference, flags(settings, ['window']))
        : givenPrior

    profiled = reads.join(PROFILE(reads, reference, profiling))
    counts = COUNT(profiled.combine(plan.flatMap { shards -> shards.count }), prior, reference, model)

    // Groups know their size, so a sample goes on without waiting for the others.
    evidence = counts
        .combine(plan)
        .flatMap { sample, counted, parquet, shards ->
            shards.users[counted].collect { shard -> [groupKey([sample, shard], shards.needs[shard.name].size()), parquet] }
        }
        .groupTuple(sort: { parquet -> parquet.name })
        .map { key, parquets -> key.getGroupTarget() + [parquets] }

    parts = CALL(evidence, prior, reference, model)
        .combine(plan)
        .map { sample, vcf, shards -> [groupKey(sample, shards.needs.size()), vcf] }
        .groupTuple(sort: { vcf -> vcf.name })
        .map { key, vcfs -> [key.getGroupTarget(), vcfs] }

    EVALUATE(GATHER(parts, reference).join(INPUTS.out.truths), reference, regions, flags(settings, ['region']))
}

// The BEDs of each step, the counts that each call shard needs, and the reverse of that.
def readPlan(listing) {
    def plan = readJson(listing)
    def users = plan['count'].collectEntries { counted -> [counted, []] }
    plan['call'].each { shard, needed ->
        needed.each { counted -> users[counted] << listing.resolveSibling(shard) }
    }
    return [
        prior: plan['prior'].collect { name -> listing.resolveSibling(name) },
        count: plan['count'].collect { name -> listing.resolveSibling(name) },
        needs: plan['call'],
        users: users,
    ]
}
