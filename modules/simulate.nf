process SIMULATE {
    label 'core'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    output:
    path 'simulated'

    script:
    """
    bcaller-simulate -o simulated
    """

    stub:
    """
    mkdir simulated
    touch simulated/{reference.fa,population.vcf.gz,population.vcf.gz.tbi,sample1.bam,sample1.truth.vcf.gz}
    printf '%s\\n' sample,reads,truth,umi sample1,sample1.bam,sample1.truth.vcf.gz,duplex >simulated/samples.csv
    """
}
