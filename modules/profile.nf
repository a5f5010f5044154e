include { fileFlags ; quote ; shown } from './support/shell.nf'

process PROFILE {
    tag "${shown(sample)}"
    label 'core'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> "${sample}.${name}" }

    input:
    tuple val(sample), path(reads, stageAs: 'reads/*'), val(url)
    path reference, stageAs: 'reference/*'
    path primers, stageAs: 'primers/*'
    path regions, stageAs: 'regions/*'
    val options
    val versions

    output:
    tuple val(sample), path('profile.json')

    script:
    """
    bcaller-profile -f ${reference[0]} -o profile.json --sample ${quote(sample)} \\
        ${fileFlags([primers: primers, regions_file: regions])} ${options} ${url ? quote(url) : reads[0]}
    """

    stub:
    """
    touch profile.json
    """
}
