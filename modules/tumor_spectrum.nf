include { quote ; shown } from './support/shell.nf'

process TUMOR_SPECTRUM {
    tag "${shown(sample)}"
    label 'core'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> "${sample}.${name}" }

    input:
    tuple val(sample), path(calls)
    path reference, stageAs: 'reference/*'

    output:
    tuple val(sample), path('spectrum.tsv'), emit: table
    path 'spectrum.png'

    script:
    """
    bcaller-tumor spectrum -f ${reference[0]} -o spectrum.tsv --plot spectrum.png --sample ${quote(sample)} calls.vcf.gz
    """

    stub:
    """
    touch spectrum.tsv spectrum.png
    """
}
