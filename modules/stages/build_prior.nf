include { PRIOR } from '../prior.nf'
include { PRIOR_PART } from '../prior_part.nf'
include { stagedOrUrl } from '../support/files.nf'

// Scattered if every file has an index. Without one each shard would read it all, so one task does.
workflow BUILD_PRIOR {
    take:
    population
    shards // one list of BEDs
    reference
    genes // these two bear only on the whole prior
    maps
    options
    versions

    main:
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
    PRIOR(allParts.mix(sources.unindexed.map { vcfs, _indexes -> vcfs }), reference, genes, maps, options, versions)
    prior = PRIOR.out.collect().map { paths -> stagedOrUrl(paths[0]) }

    emit:
    prior // the file to stage or, if the work folder is a bucket, its URL
}
