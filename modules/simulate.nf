process SIMULATE {
    label 'core'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    input:
    val tumor
    val cohort

    output:
    path 'simulated'

    script:
    def somatic = '--length 20000 --depth 100 --umi duplex --patients 10 --spikes 100 --spike-fraction 0.1 --spike-class uv'
    // So shallow that a context model has errors to learn from, and one sample is left for it to score.
    def shallow = '--length 60000 --depth 2 --samples 3'
    """
    bcaller-simulate -o simulated ${tumor ? somatic : cohort ? shallow : ''}
    ${cohort ? "sed -i.all '/^sample3,/s/[.]bam,.*/.bam,,/' simulated/samples.csv && rm simulated/samples.csv.all" : ''}
    """

    stub:
    """
    mkdir simulated
    touch simulated/{reference.fa,population.vcf.gz,population.vcf.gz.tbi,sample1.bam,sample1.truth.vcf.gz,uv.maf.gz}
    printf '%s\\n' sample,reads,truth,umi sample1,sample1.bam,sample1.truth.vcf.gz,duplex >simulated/samples.csv
    """
}
