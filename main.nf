#!/usr/bin/env nextflow

// A module that has includes is included from one file only: Nextflow 25.04's strict parser fails on more.
include { CALL } from './modules/call.nf'
include { CALL_COHORT } from './modules/call_cohort.nf'
include { COUNT ; COUNT as RECOUNT } from './modules/count.nf'
include { EVALUATE ; EVALUATE as EVALUATE_JOINT } from './modules/evaluate.nf'
include { GATHER ; GATHER as GATHER_ALLELES ; GATHER as GATHER_COHORT ; GATHER as GATHER_CONTEXT } from './modules/gather.nf'
include { LIST_ALLELES } from './modules/list_alleles.nf'
include { PLAN_SHARDS } from './modules/plan_shards.nf'
include { PROFILE } from './modules/profile.nf'
include { BUILD_PRIOR } from './modules/stages/build_prior.nf'
include { CONSENSUS } from './modules/stages/consensus.nf'
include { CONTEXT } from './modules/stages/context.nf'
include { GENE_PRIORS } from './modules/stages/gene_priors.nf'
include { INPUTS } from './modules/stages/inputs.nf'
include { WITH_NORMALS } from './modules/stages/normals.nf'
include { REPORTING } from './modules/stages/reporting.nf'
include { TUMOR } from './modules/stages/tumor.nf'
include { checkStubsSpare ; givenPrior ; inputFile ; stageable ; withVcfIndex } from './modules/support/files.nf'
include { helpText ; normalNames ; readSettings ; repeatToolError } from './modules/support/parameters.nf'
include { checkPlatform } from './modules/support/platform.nf'
include { recordRun } from './modules/support/record.nf'
include { acrossSamples ; byCallShard ; byKind ; readPlan } from './modules/support/shards.nf'
include { flags ; quote } from './modules/support/shell.nf'
include { VERSIONS } from './modules/versions.nf'

workflow {
    // Nextflow leaves a `true` among the arguments after -stub-run.
    def settings = readSettings(params, workflow.stubRun ? args - 'true' : args)
    if (settings.help) {
        println(helpText())
    }
    else {
        checkPlatform(settings)
        checkStubsSpare(settings.outdir)
        repeatToolError(workflow)
        versions = VERSIONS().map { listing -> listing.text }
        versions.subscribe { text -> recordRun(settings, text) }
        if (settings.input || settings.simulate) {
            CALL_SAMPLES(settings, versions)
        }
        if (settings.gene_response) {
            GENE_PRIORS(settings, versions)
        }
    }
}

workflow CALL_SAMPLES {
    take:
    settings
    versions

    main:
    def existingPrior = givenPrior(settings.prior)
    def regions = stageable(inputFile('regions_file', settings.regions_file))
    def ploidyFiles = ['par', 'haploid_regions'].collect { name -> stageable(inputFile(name, settings[name])) }
    def listed = settings.alleles ? withVcfIndex(inputFile('alleles', settings.alleles)) : []
    def alleles = [listed.take(1), listed.drop(1)]
    def calling = flags(settings, ['model', 'min_probability', 'ploidy', 'callable_depth', 'merge_nearby'])
    def scoring = flags(settings, ['region'])
    def profiling = flags(
        settings + [whole_genome: !settings.region && !regions],
        ['model', 'ploidy', 'region', 'whole_genome', 'min_mapping_quality', 'keep_duplicates', 'default_base_quality'],
    )

    INPUTS(settings)
    reference = INPUTS.out.reference
    indexedPopulation = INPUTS.out.population.map { vcfs, indexes -> [indexes ? vcfs : [], indexes] }
    plan = PLAN_SHARDS(reference, regions, alleles, indexedPopulation, flags(settings, ['region', 'shard_size']), versions)
        .map { folder -> readPlan(folder) }

    prior = settings.population || settings.simulate
        ? BUILD_PRIOR(INPUTS.out.population, plan.map { shards -> shards.prior }, reference, settings, versions)
        : existingPrior

    reads = CONSENSUS(INPUTS.out.reads, INPUTS.out.umis, plan.map { shards -> shards.consensus }, reference, settings, versions).reads
    toCount = reads
        .join(PROFILE(reads, reference, stageable(inputFile('primers', settings.primers)), regions, profiling, versions))
        .combine(plan.flatMap { shards -> shards.count.values().toList() })
    counts = COUNT(toCount, prior, reference, alleles, plan.collect { shards -> shards.targets }, flags(settings, ['model', 'ploidy']), 'counts').counts

    evidence = WITH_NORMALS(byCallShard(counts, plan), normalNames(settings)).combine(INPUTS.out.sexes, by: 0)
    parts = CALL(evidence, prior, reference, ploidyFiles, calling, settings.subMap(['gvcf', 'callable']))
    shardCount = plan.map { shards -> shards.needs.size() }
    calls = GATHER(byKind(parts, shardCount), reference)
        .filter { _sample, kind, _files -> kind == 'vcf.gz' }
        .map { sample, _kind, indexed -> [sample, indexed] }
    evaluations = EVALUATE(calls.join(INPUTS.out.truths), reference, regions, scoring, 'evaluation')

    small = COUNT.out.figures.mix(CONSENSUS.out.families)
    findings = channel.empty()
    joint = channel.empty()

    if (settings.context || settings.context_model) {
        GATHER_CONTEXT(byKind(CONTEXT(parts, evaluations, reference, settings).scored, shardCount), reference)
        findings = CONTEXT.out.findings
    }

    if (settings.tumor_mafs || settings.simulate_tumor || settings.tumor_read_model || settings.tumor_spectra_model) {
        TUMOR(reads, calls, INPUTS.out.mafs, plan.map { shards -> shards.called }, prior, reference, settings, versions)
        small = small.mix(TUMOR.out)
    }

    if (settings.joint) {
        scored = CALL_JOINTLY(toCount, counts, INPUTS.out.sexes, plan, prior, reference, ploidyFiles, settings)
            .combine(INPUTS.out.truths)
            .map { indexed, sample, truth, confident -> [sample, indexed, truth, confident] }
        summaries = EVALUATE_JOINT(scored, reference, regions, scoring, 'joint_evaluation')
            .toSortedList { one, other -> one[0] <=> other[0] }
            .map { rows -> rows*.last().flatten().findAll { path -> path.name == 'summary.json' } }
        joint = CALL_JOINTLY.out.map { row -> row[0][0] }.combine(summaries).map { paths -> [paths].flatten() }
    }

    if (!settings.skip_report) {
        names = INPUTS.out.sexes.toList().map { rows -> rows*.first() }
        REPORTING(names, calls, small, evaluations, joint, findings, prior, reference)
    }
}

// Every sample is counted at every sample's alleles, so that no genotype rests on absent evidence.
workflow CALL_JOINTLY {
    take:
    toCount // COUNT's input
    counts // and its output
    sexes
    plan
    prior
    reference
    ploidyFiles
    settings

    main:
    cohort = sexes
        .toList()
        .map { rows ->
            def stated = rows.findAll { row -> row[1] }.collect { row -> quote("--sex=${row[0]}=${row[1]}") }
            [names: rows*.first(), sexes: stated.join(' ')]
        }

    if (settings.alleles) {
        complete = counts
    }
    else {
        // By count shard, since alleles just outside the regions bear on the calls inside.
        own = counts.combine(plan).map { sample, counted, parquet, shards -> [sample, shards.count[counted], [parquet]] }
        found = LIST_ALLELES(acrossSamples(own, cohort), prior, reference, ploidyFiles, flags(settings, ['model', 'min_probability', 'ploidy']))
        union = GATHER_ALLELES(byKind(found, plan.map { shards -> shards.count.size() }), reference)
            .collect { _cohort, _kind, indexed -> indexed }
        complete = RECOUNT(toCount, prior, reference, union, plan.collect { shards -> shards.targets }, flags(settings, ['model', 'ploidy']), 'joint_counts').counts
    }

    options = flags(settings + [variants_only: !settings.alleles], ['model', 'min_probability', 'ploidy', 'merge_nearby', 'variants_only'])
    parts = CALL_COHORT(acrossSamples(byCallShard(complete, plan), cohort), prior, reference, ploidyFiles, options)
    calls = GATHER_COHORT(byKind(parts, plan.map { shards -> shards.needs.size() }), reference)
        .map { _cohort, _kind, indexed -> [indexed] }

    emit:
    calls
}
