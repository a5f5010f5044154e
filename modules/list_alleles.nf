include { fileFlags } from './support/shell.nf'

process LIST_ALLELES {
    tag "${shard.baseName}"
    label 'core'
    label 'cohort'
    label 'lengthy'

    input:
    tuple path(shard), path(counts, stageAs: 'counts?/*'), val(sexes)
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'
    tuple path(par, stageAs: 'par/*'), path(haploid, stageAs: 'haploid/*')
    val options

    output:
    tuple val('cohort'), path('*.vcf.gz', arity: '1..*')

    script:
    // printf is built into the shell, so no limit on a command's length applies to it.
    """
    printf '%s\\n' ${sexes} ${counts} >arguments
    bcaller-alleles @arguments -f ${reference[0]} -o ${shard.baseName}.alleles.vcf.gz -R ${shard} \\
        --threads ${task.cpus} ${fileFlags([prior: priorUrl ?: prior, par: par, haploid_regions: haploid])} ${options}
    """

    stub:
    """
    touch ${shard.baseName}.alleles.vcf.gz
    """
}
