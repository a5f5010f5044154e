include { fileFlags ; quote ; shown } from './support/shell.nf'

process TUMOR_CLASSIFY {
    tag "${shown(sample)} ${shard.baseName}"
    label 'core'
    label 'threaded'
    label 'scattered'

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*'), val(url), path(calls), path(shard)
    path model, stageAs: 'model/*'
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'
    val options

    output:
    tuple val(sample), path('*.reads.parquet')

    script:
    """
    bcaller-tumor classify -f ${reference[0]} -o ${shard.baseName} -R ${shard} --threads ${task.cpus} \\
        --sample ${quote(sample)} --model ${model} --germline calls.vcf.gz ${fileFlags([prior: priorUrl ?: prior])} \\
        ${options} ${url ? quote(url) : reads[0]}
    """

    stub:
    """
    touch ${shard.baseName}.reads.parquet
    """
}
