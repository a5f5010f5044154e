include { CONSENSUS_PART } from '../consensus_part.nf'
include { MERGE_CONSENSUS } from '../merge_consensus.nf'
include { stagedOrUrl } from '../support/files.nf'
include { flags } from '../support/shell.nf'

// Gives the samples that have UMIs their consensus reads, and passes on the others' as they are.
workflow CONSENSUS {
    take:
    given // sample, [reads, index], URL
    umis // sample, the sheet's description or an empty map
    shards // one list of BEDs, which tile the genome
    reference
    settings
    versions

    main:
    rows = given
        .join(umis)
        .branch { row ->
            tagged: row.last().size() > 0
            plain: true
        }
    pieces = shards.map { beds -> [['distant', []]] + beds.collect { bed -> [bed.baseName, bed] } }
    tasks = rows.tagged
        .map { sample, files, url, umi -> [sample, files, url, consensusOptions(umi, settings)] }
        .combine(pieces.flatMap { list -> list })
    // A group of known size, so that no error strategy can merge reads that lack a part.
    parts = CONSENSUS_PART(tasks, reference, versions)
        .combine(pieces.map { list -> list.size() })
        .map { sample, bam, metrics, size -> [groupKey(sample, size), bam, metrics] }
        .groupTuple(sort: { part -> part.name })
        .map { key, bams, metrics -> [key.getGroupTarget(), bams, metrics] }
    reads = MERGE_CONSENSUS(parts)
        .map { sample, bam, index, _metrics -> [sample] + stagedOrUrl(bam, [index]) }
        .mix(rows.plain.map { sample, files, url, _umi -> [sample, files, url] })
    families = MERGE_CONSENSUS.out.map { sample, _bam, _index, metrics -> [sample, metrics] }

    emit:
    reads // as given
    families // sample, consensus.json
}

def consensusOptions(umi, settings) {
    def options = [
        umi_tag: umi.tag,
        umi_separator: umi.separator,
        strategy: umi.duplex ? 'paired' : settings.umi_strategy,
        min_reads: settings.consensus_min_reads,
        min_quality: settings.consensus_min_quality,
    ]
    return flags(options, options.keySet())
}
