include { LEARNED_PRIOR } from '../learned_prior.nf'
include { PRIOR } from '../prior.nf'
include { PRIOR_PART } from '../prior_part.nf'
include { inputFile ; listedFiles ; stageable ; stagedOrUrl } from '../support/files.nf'
include { flags } from '../support/shell.nf'

// Scattered if every file has an index. Without one each shard would read it all, so one task does.
workflow BUILD_PRIOR {
    take:
    population
    shards // one list of BEDs
    reference
    settings
    versions

    main:
    def options = flags(settings, ['window', 'haplotypes', 'ancestry'])
    // These bear only on the whole prior.
    def genes = stageable(inputFile('genes', settings.genes))
    def maps = stageable(listedFiles('genetic_map', settings.genetic_map))
    def tracks = stageable(listedFiles('tracks', settings.tracks))

    sources = population.branch { _vcfs, indexes ->
        indexed: indexes.size() > 0
        unindexed: true
    }
    parts = PRIOR_PART(
        shards.flatten(),
        sources.indexed.map { vcfs, _indexes -> vcfs }.collect(),
        sources.indexed.map { _vcfs, indexes -> indexes }.collect(),
        reference,
        options,
    )
    // A group of known size, so that no error strategy can merge a prior that lacks a part.
    allParts = parts
        .combine(shards.map { beds -> beds.size() })
        .map { part, size -> [groupKey('prior', size), part] }
        .groupTuple(sort: { part -> part.name })
        .map { _key, paths -> paths }
    whole = allParts.mix(sources.unindexed.map { vcfs, _indexes -> vcfs })
    built = settings.learn
        ? LEARNED_PRIOR(whole, reference, genes, maps, tracks, options, versions)
        : PRIOR(whole, reference, genes, maps, options, versions)
    prior = built.collect().map { paths -> stagedOrUrl(paths[0]) }

    emit:
    prior // the file to stage or, if the work folder is a bucket, its URL
}
