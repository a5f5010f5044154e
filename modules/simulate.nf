process SIMULATE {
    label 'core'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    val tumor

    output:
    path 'simulated'

    script:
    def somatic = '--length 20000 --depth 100 --patients 10 --spikes 100 --spike-fraction 0.1 --spike-class uv'
    """
    bcaller-simulate -o simulated ${tumor ? somatic : ''}
    """

    stub:
    """
    mkdir simulated
    touch simulated/{reference.fa,population.vcf.gz,population.vcf.gz.tbi,sample1.bam,sample1.truth.vcf.gz,uv.maf.gz}
    printf '%s\\n' sample,reads,truth,umi sample1,sample1.bam,sample1.truth.vcf.gz,duplex >simulated/samples.csv
    """
}
