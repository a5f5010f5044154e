include { CHECK_SAMPLESHEET } from '../check_samplesheet.nf'
include { INDEX_FASTA } from '../index_fasta.nf'
include { INDEX_READS } from '../index_reads.nf'
include { SIMULATE } from '../simulate.nf'
include { checkOutputsSpare ; inputFile ; locateSamples ; populationFiles } from '../support/files.nf'
include { stageable ; withFastaIndex ; withReadsIndex } from '../support/files.nf'

// The run's files, checked and indexed. Nothing comes out until the whole samplesheet has passed.
workflow INPUTS {
    take:
    settings

    main:
    if (settings.simulate) {
        given = SIMULATE().map { folder ->
            [
                sheet: folder.resolve('samples.csv'),
                fasta: folder.resolve('reference.fa'),
                population: [folder.resolve('population.vcf.gz')],
            ]
        }
    }
    else {
        given = channel.value(
            [
                sheet: inputFile('input', settings.input),
                fasta: inputFile('fasta', settings.fasta),
                population: settings.population ? populationFiles(settings.population) : [],
            ]
        )
    }

    checked = CHECK_SAMPLESHEET(given.map { run -> stageable(run.sheet) })
        .combine(given)
        .map { listing, run ->
            def samples = locateSamples(listing, run.sheet)
            checkOutputsSpare(settings.outdir, samples, run.population)
            run + [samples: samples]
        }
    samples = checked.flatMap { run -> run.samples }

    fasta = checked.map { run -> withFastaIndex(run.fasta) }
    unindexed = fasta.filter { paths -> paths.size() == 1 }
    reference = fasta
        .filter { paths -> paths.size() > 1 }
        .mix(unindexed.combine(INDEX_FASTA(unindexed)))
        .collect()

    alignments = samples.map { sample -> [sample.id, withReadsIndex(sample.reads)] }
    bare = alignments.filter { _sample, paths -> paths.size() == 1 }
    reads = bare
        .join(INDEX_READS(bare))
        .map { sample, paths, index -> [sample, paths + [index]] }
        .mix(alignments.filter { _sample, paths -> paths.size() > 1 })

    population = checked.map { run -> run.population }
    truths = samples
        .filter { sample -> sample.truth != [] }
        .map { sample -> [sample.id, stageable(sample.truth), stageable(sample.confident)] }

    emit:
    reference // [fasta, its indexes]
    reads // sample, [reads, index]
    population // one list of files
    truths // sample, truth, confident
}
