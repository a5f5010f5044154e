include { REPORT } from '../report.nf'
include { SUMMARIZE ; SUMMARIZE as SUMMARIZE_JOINT } from '../summarize.nf'

// Every list is sorted, since -resume would take another order for other inputs.
workflow REPORTING {
    take:
    names // one list, in the sheet's order
    calls // sample, [calls.vcf.gz, its index]
    small // sample, one file of its own; any number of these
    evaluations // sample, EVALUATE's files
    joint // at most once: [the cohort's VCF, each sample's summary.json]
    shared // the files of the whole run
    prior
    reference

    main:
    results = calls
        .join(small.groupTuple(sort: { path -> path.name }))
        .join(evaluations, remainder: true)
        .filter { row -> row[1] != null }
        .map { sample, indexed, others, scores -> [sample, [indexed[0]] + others, scores ?: []] }
    own = SUMMARIZE(results, false)
        .mix(SUMMARIZE_JOINT(joint.map { paths -> ['cohort', paths, []] }, true))
        .toList()
        .map { pairs -> [pairs.collectEntries()] }
        .combine(names.map { list -> [list] })
        .map { found, order -> [(order + 'cohort').findResults { name -> found[name] }] }
    figures = own
        .combine(shared.toSortedList { one, other -> one.name <=> other.name }.map { list -> [list] })
        .filter { samples, _others -> samples }
        .map { samples, others -> samples + others }
    REPORT(figures, prior, reference)
}
