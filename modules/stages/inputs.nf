include { CHECK_SAMPLESHEET } from '../check_samplesheet.nf'
include { INDEX_FASTA } from '../index_fasta.nf'
include { INDEX_READS } from '../index_reads.nf'
include { SIMULATE } from '../simulate.nf'
include { checkOutputsSpare ; inputFile ; listedFiles ; locateSamples } from '../support/files.nf'
include { readJson ; stageable ; withFastaIndex ; withReadsIndex ; withVcfIndex } from '../support/files.nf'
include { askedOfModel ; checkSamples } from '../support/parameters.nf'
include { flags } from '../support/shell.nf'

// The run's files, checked and indexed. Nothing comes out until the whole samplesheet has passed.
workflow INPUTS {
    take:
    settings

    main:
    def givenMafs = listedFiles('tumor_mafs', settings.tumor_mafs)
    if (settings.simulate) {
        given = SIMULATE(settings.simulate_tumor, settings.simulate_cohort).map { folder ->
            [
                sheet: folder.resolve('samples.csv'),
                fasta: folder.resolve('reference.fa'),
                population: [folder.resolve('population.vcf.gz')],
                mafs: folder.listFiles().findAll { path -> path.name.endsWith('.maf.gz') }.sort { path -> path.name },
            ]
        }
    }
    else {
        given = channel.value(
            [
                sheet: inputFile('input', settings.input),
                fasta: inputFile('fasta', settings.fasta),
                population: listedFiles('population', settings.population),
                mafs: givenMafs,
            ]
        )
    }

    checked = CHECK_SAMPLESHEET(given.map { run -> stageable(run.sheet) }, "${flags(settings, ['model', 'ploidy'])} ${askedOfModel(settings)}".toString())
        .combine(given)
        .map { listing, model, run ->
            def samples = locateSamples(listing, run.sheet)
            checkSamples(settings, samples, run.sheet, readJson(model))
            checkOutputsSpare(settings, samples, run.population)
            run + [samples: samples]
        }
    samples = checked.flatMap { run -> run.samples }

    fasta = checked.map { run -> withFastaIndex(run.fasta) }
    unindexed = fasta.filter { paths -> paths.size() == 1 }
    reference = fasta
        .filter { paths -> paths.size() > 1 }
        .mix(unindexed.combine(INDEX_FASTA(unindexed)))
        .collect()

    remote = samples.filter { sample -> sample.url }.map { sample -> [sample.id, [], sample.url] }
    alignments = samples.filter { sample -> !sample.url }.map { sample -> [sample.id, withReadsIndex(sample.reads)] }
    bare = alignments.filter { _sample, paths -> paths.size() == 1 }
    reads = bare
        .join(INDEX_READS(bare))
        .map { sample, paths, index -> [sample, paths + [index]] }
        .mix(alignments.filter { _sample, paths -> paths.size() > 1 })
        .map { sample, paths -> [sample, paths, ''] }
        .mix(remote)

    population = checked.map { run ->
        def pairs = run.population.collect { vcf -> withVcfIndex(vcf) }
        [pairs*.first(), pairs.every { pair -> pair.size() == 2 } ? pairs*.last() : []]
    }
    mafs = checked.flatMap { run -> stageable(run.mafs) }.collect()
    sexes = samples.map { sample -> [sample.id, sample.sex] }
    umis = samples.map { sample -> [sample.id, sample.umi] }
    truths = samples
        .filter { sample -> sample.truth != [] }
        .map { sample -> [sample.id, stageable(sample.truth), stageable(sample.confident)] }

    emit:
    reference // [fasta, its indexes]
    reads // sample, [reads, index], or with no files their URL
    population // once: the files, and their indexes if all have one
    mafs // once: the tumour classes' files
    sexes // sample, its sex or '', in the sheet's order
    umis // sample, [duplex:, tag:, separator:] or an empty map
    truths // sample, truth, confident
}
