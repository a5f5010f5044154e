include { shown } from './support/shell.nf'

process GATHER {
    tag "${shown(sample)}"
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> sample + (name - 'calls') }

    input:
    tuple val(sample), path(parts)
    path reference, stageAs: 'reference/*'

    output:
    tuple val(sample), path('calls.vcf.gz'), path('calls.vcf.gz.*')

    script:
    """
    bcaller-gather -f ${reference[0]} -o calls.vcf.gz ${parts}
    """
}
