include { quote ; shown } from './support/shell.nf'

process EVALUATE {
    tag "${shown(sample)}"
    label 'core'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true

    input:
    tuple val(sample), path(calls), path(truth, stageAs: 'truth/*'), path(confident, stageAs: 'confident/*')
    path reference, stageAs: 'reference/*'
    path regions, stageAs: 'regions/*'
    val options
    val folder

    output:
    tuple val(sample), path("${folder}/*")

    script:
    """
    bcaller-evaluate -f ${reference[0]} -o ${folder} --sample ${quote(sample)} --truth ${truth} \\
        ${confident ? "--confident ${confident}" : ''} ${regions ? "-R ${regions}" : ''} \\
        ${options} ${calls[0]}
    """

    stub:
    """
    mkdir ${folder}
    touch ${folder}/summary.json ${folder}/annotated.vcf.gz
    """
}
