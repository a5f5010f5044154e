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
    // So few reads and haplotypes that a context model has errors to learn from.
    def shallow = '--length 60000 --depth 2 --samples 3 --panel-size 5'
    // A tumour's truth lacks its somatic mutations, and a context model scores only samples with none.
    def unscored = tumor ? 'sample1' : 'sample3'
    """
    bcaller-simulate -o simulated ${tumor ? somatic : cohort ? shallow : ''}
    sed '/^${unscored},/s/[.]bam,[^,]*,[^,]*/.bam,,/' simulated/samples.csv >sheet
    mv sheet simulated/samples.csv
    """

    stub:
    """
    mkdir simulated
    touch simulated/{reference.fa,population.vcf.gz,population.vcf.gz.tbi,sample1.bam,sample1.truth.vcf.gz,uv.maf.gz}
    printf '%s\\n' sample,reads,truth,umi sample1,sample1.bam,sample1.truth.vcf.gz,duplex >simulated/samples.csv
    """
}
