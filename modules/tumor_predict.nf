include { shown } from './support/shell.nf'

process TUMOR_PREDICT {
    tag "${shown(sample)}"
    label 'learn'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> "${sample}.${name}" }

    input:
    tuple val(sample), path(spectrum)
    path model, stageAs: 'model/*'

    output:
    tuple val(sample), path('tumor.type.tsv')

    script:
    """
    bcaller-tumor predict-spectra -o tumor.type.tsv --model ${model} ${spectrum}
    """

    stub:
    """
    touch tumor.type.tsv
    """
}
