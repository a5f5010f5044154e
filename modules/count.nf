include { fileFlags ; quote ; shown } from './support/shell.nf'

process COUNT {
    tag "${shown(sample)} ${shard.baseName}"
    label 'core'
    label 'threaded'
    label 'scattered'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> task.ext.save_counts && name.endsWith('.parquet') ? "${folder}/${name}" : null }

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*'), val(url), path(profile), path(shard)
    tuple path(prior, stageAs: 'prior/*'), val(priorUrl)
    path reference, stageAs: 'reference/*'
    tuple path(alleles, stageAs: 'alleles/*'), path(allelesIndex, stageAs: 'alleles/*')
    path targets, stageAs: 'targets/*'
    val options
    val folder

    output:
    tuple val(sample), val(shard.name), path('*.parquet'), emit: counts
    tuple val(sample), path('*.reads.json'), emit: figures

    script:
    // The report needs only the footer, which is taken here so that the counts need not travel.
    """
    bcaller-count -f ${reference[0]} -o ${shard.baseName}.parquet -R ${shard} --threads ${task.cpus} \\
        --sample ${quote(sample)} --profile ${profile} --targets ${targets} ${fileFlags([prior: priorUrl ?: prior, alleles: alleles])} \\
        ${options} ${url ? quote(url) : reads[0]}
    bcaller-report --json-only -o ${shard.baseName}.reads ${shard.baseName}.parquet
    """

    stub:
    """
    touch ${shard.baseName}.{parquet,reads.json}
    """
}
