include { shown } from './support/shell.nf'

process GATHER {
    tag "${shown(sample)} ${kind}"
    label 'core'
    label 'light'
    publishDir { "${task.ext.outdir}/${sample}" }, mode: 'copy', overwrite: true, saveAs: { name -> sample + (name - 'calls') }

    input:
    tuple val(sample), val(kind), path(parts)
    path reference, stageAs: 'reference/*'

    output:
    tuple val(sample), val(kind), path('calls.*', arity: '1..2')

    script:
    """
    bcaller-gather -f ${reference[0]} -o calls.${kind} ${parts}
    """

    stub:
    """
    touch calls.${kind} ${kind.endsWith('.gz') ? "calls.${kind}.tbi" : ''}
    """
}
