include { CONTEXT_EXPLAIN } from '../context_explain.nf'
include { CONTEXT_PREDICT } from '../context_predict.nf'
include { CONTEXT_TRAIN } from '../context_train.nf'
include { storedModel } from '../support/files.nf'
include { flags } from '../support/shell.nf'

// A record's score depends on that record alone, so each shard's calls are scored as they are.
workflow CONTEXT {
    take:
    parts // sample, CALL's files for one shard
    evaluations // sample, EVALUATE's files
    reference
    settings

    main:
    calls = parts.map { sample, made -> [sample, made.find { part -> part.name == "${part.simpleName}.vcf.gz" }] }
    if (settings.context) {
        training = evaluations
            .toSortedList { one, other -> one[0] <=> other[0] }
            .map { rows -> [samples: rows*.first(), labelled: rows*.last().flatten().findAll { path -> path.name == 'annotated.vcf.gz' }] }
        labelled = training.map { taught -> taught.labelled }
        def options = flags([preset: settings.context_preset, variants: settings.context_variants], ['preset', 'variants'])
        model = CONTEXT_TRAIN(labelled, reference, options).model
        findings = CONTEXT_EXPLAIN(labelled, model, reference)
            .flatten()
            .filter { path -> path.extension == 'tsv' }
            .mix(CONTEXT_TRAIN.out.report)
        // The model has seen the labels of the samples that taught it, and would flatter them.
        toScore = calls
            .combine(training)
            .filter { sample, _part, taught -> !(sample in taught.samples) }
            .map { sample, part, _taught -> [sample, part] }
    }
    else {
        model = channel.value(storedModel(settings, 'context_model', 'context train'))
        findings = channel.empty()
        toScore = calls
    }
    scored = CONTEXT_PREDICT(toScore, model, reference, flags([filter_at: settings.context_filter], ['filter_at']))

    emit:
    scored // sample, [SHARD.context.vcf.gz]
    findings // the small files of a new model
}
