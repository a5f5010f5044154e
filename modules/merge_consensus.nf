include { shown } from './support/shell.nf'

process MERGE_CONSENSUS {
    tag "${shown(sample)}"
    label 'core'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> "${sample}.${name}" }

    input:
    tuple val(sample), path(parts), path(metrics)

    output:
    tuple val(sample), path('consensus.bam'), path('consensus.bam.{bai,csi}'), path('consensus.json')

    script:
    """
    bcaller-consensus merge -o consensus.bam --metrics consensus.json ${parts} ${metrics}
    """

    stub:
    """
    touch consensus.{bam,bam.bai,json}
    """
}
