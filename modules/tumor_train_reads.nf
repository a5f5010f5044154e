include { fileFlags } from './support/shell.nf'

process TUMOR_TRAIN_READS {
    label 'learn'
    label 'training'
    publishDir { "${task.ext.outdir}/tumor" }, mode: 'copy', overwrite: true

    input:
    path mafs, stageAs: 'maf?/*'
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'
    val versions

    output:
    path 'reads.model.json', emit: model
    path 'reads.*.{tsv,png}'

    script:
    """
    bcaller-tumor train-reads -f ${reference[0]} -o reads --threads ${task.cpus} \\
        ${fileFlags([prior: priorUrl ?: prior])} ${mafs}
    """

    stub:
    """
    touch reads.model.json reads.scores.tsv
    """
}
