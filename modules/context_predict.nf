include { shown } from './support/shell.nf'

process CONTEXT_PREDICT {
    tag "${shown(sample)} ${part.simpleName}"
    label 'learn'
    label 'threaded'
    label 'scattered'

    input:
    tuple val(sample), path(part)
    path model, stageAs: 'model/*'
    path reference, stageAs: 'reference/*'
    val options

    output:
    tuple val(sample), path('*.context.vcf.gz', arity: '1..*')

    script:
    """
    bcaller-context predict -f ${reference[0]} -o ${part.simpleName}.context.vcf.gz --model ${model} \\
        --threads ${task.cpus} ${options} ${part}
    """

    stub:
    """
    touch ${part.simpleName}.context.vcf.gz
    """
}
