include { PRIOR } from '../prior.nf'
include { PRIOR_PART } from '../prior_part.nf'
include { withVcfIndex } from '../support/files.nf'

// Scattered if every file has an index. Without one each shard would read it all, so one task does.
workflow BUILD_PRIOR {
    take:
    population
    shards // one list of BEDs
    reference
    options

    main:
    sources = population
        .map { vcfs -> vcfs.collect { vcf -> withVcfIndex(vcf) } }
        .branch { pairs ->
            indexed: pairs.every { pair -> pair.size() == 2 }
            unindexed: true
        }
    parts = PRIOR_PART(
        shards.flatten(),
        sources.indexed.map { pairs -> pairs*.first() }.collect(),
        sources.indexed.map { pairs -> pairs*.last() }.collect(),
        reference,
        options,
    )
    // A group of known size, so that no error strategy can merge a prior that lacks a part.
    allParts = parts
        .combine(shards.map { beds -> beds.size() })
        .map { part, size -> [groupKey('prior', size), part] }
        .groupTuple(sort: { part -> part.name })
        .map { _key, paths -> paths }
    PRIOR(allParts.mix(sources.unindexed.map { pairs -> pairs*.first() }), reference, options)
    prior = PRIOR.out.collect()

    emit:
    prior
}
