process GENES {
    label 'learn'
    label 'training'
    label 'lengthy'
    publishDir { "${task.ext.outdir}/genes" }, mode: 'copy', overwrite: true

    input:
    path response, stageAs: 'response/*'
    path features, stageAs: 'features/*'
    path model, stageAs: 'model/*'
    val options
    val versions

    output:
    path 'genes.*'

    script:
    """
    bcaller-genes -o genes --threads ${task.cpus} ${model ? "--model ${model}" : ''} ${options} \\
        ${response} ${features}
    """

    stub:
    """
    touch genes.per_gene_estimates.tsv genes.feature_importance.tsv genes.model.json
    """
}
