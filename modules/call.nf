include { fileFlags ; shown } from './support/shell.nf'

process CALL {
    tag "${shown(sample)} ${shard.baseName}"
    label 'core'
    label 'threaded'
    label 'scattered'

    input:
    tuple val(sample), path(shard), path(counts), path(normals, stageAs: 'normal?/*', arity: '0..*'), val(sex)
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'
    tuple path(par, stageAs: 'par/*'), path(haploid, stageAs: 'haploid/*')
    val options
    val extras

    output:
    tuple val(sample), path('*.{vcf.gz,callable.bed}', arity: '1..*')

    script:
    """
    bcaller-call -f ${reference[0]} -o ${shard.baseName}.vcf.gz -R ${shard} --threads ${task.cpus} \\
        ${extras.gvcf ? "--gvcf ${shard.baseName}.g.vcf.gz" : ''} \\
        ${extras.callable ? "--callable ${shard.baseName}.callable.bed" : ''} \\
        ${fileFlags([prior: priorUrl ?: prior, par: par, haploid_regions: haploid])} \\
        ${sex ? "--sex ${sex}" : ''} ${normals.collect { normal -> "--normal ${normal}" }.join(' ')} ${options} ${counts}
    """

    stub:
    """
    touch ${shard.baseName}.vcf.gz ${extras.gvcf ? "${shard.baseName}.g.vcf.gz" : ''} \\
        ${extras.callable ? "${shard.baseName}.callable.bed" : ''}
    """
}
