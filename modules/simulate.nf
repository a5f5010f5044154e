process SIMULATE {
    label 'core'
    publishDir { "${task.ext.outdir}" }, mode: 'copy', overwrite: true

    output:
    path 'simulated'

    script:
    """
    bcaller-simulate -o simulated
    """
}
