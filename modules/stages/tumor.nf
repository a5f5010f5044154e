include { storedModel } from '../support/files.nf'
include { flags } from '../support/shell.nf'
include { TUMOR_CLASSIFY } from '../tumor_classify.nf'
include { TUMOR_KNOWN_SPECTRA } from '../tumor_known_spectra.nf'
include { TUMOR_MERGE } from '../tumor_merge.nf'
include { TUMOR_PREDICT } from '../tumor_predict.nf'
include { TUMOR_SPECTRUM } from '../tumor_spectrum.nf'
include { TUMOR_TRAIN_READS } from '../tumor_train_reads.nf'
include { TUMOR_TRAIN_SPECTRA } from '../tumor_train_spectra.nf'

// A read belongs to the shard that it starts in, so the parts join into the unsplit result.
workflow TUMOR {
    take:
    reads // sample, [reads, index], URL
    calls // sample, [calls.vcf.gz, its index]
    mafs // one list of files
    shards // one list of BEDs
    prior
    reference
    settings
    versions

    main:
    classes = channel.empty()
    def trains = settings.tumor_mafs || settings.simulate_tumor
    if (trains || settings.tumor_read_model) {
        network = trains
            ? TUMOR_TRAIN_READS(mafs, prior, reference, versions).model
            : channel.value(storedModel(settings, 'tumor_read_model', 'tumor train-reads'))
        def options = flags(settings + [fraction: settings.tumor_fraction], ['fraction', 'min_mapping_quality'])
        // A group of known size, so that no error strategy can merge results that lack a part.
        parts = TUMOR_CLASSIFY(reads.join(calls).combine(shards.flatMap { beds -> beds }), network, prior, reference, options)
            .combine(shards.map { beds -> beds.size() })
            .map { sample, part, size -> [groupKey(sample, size), part] }
            .groupTuple(sort: { part -> part.name })
            .map { key, files -> [key.getGroupTarget(), files] }
        classes = classes.mix(TUMOR_MERGE(parts).totals)
    }
    if (trains || settings.tumor_spectra_model) {
        model = trains
            ? TUMOR_TRAIN_SPECTRA(TUMOR_KNOWN_SPECTRA(mafs, reference, versions))
            : channel.value(storedModel(settings, 'tumor_spectra_model', 'tumor train-spectra'))
        classes = classes.mix(TUMOR_PREDICT(TUMOR_SPECTRUM(calls, reference).table, model))
    }

    emit:
    classes // sample, a table of its classes; one for each model
}
