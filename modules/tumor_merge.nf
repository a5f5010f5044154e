include { shown } from './support/shell.nf'

process TUMOR_MERGE {
    tag "${shown(sample)}"
    label 'core'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> "${sample}.${name}" }

    input:
    tuple val(sample), path(parts)

    output:
    tuple val(sample), path('tumor.classes.tsv'), emit: totals
    path 'tumor.reads.parquet'

    script:
    """
    bcaller-tumor merge -o tumor ${parts}
    """

    stub:
    """
    touch tumor.reads.parquet tumor.classes.tsv
    """
}
