process INDEX_FASTA {
    label 'core'
    label 'light'

    input:
    path fasta, stageAs: 'reference/*'

    output:
    path 'index/*', hidden: true

    script:
    """
    bcaller-index -o index -f ${fasta}
    """

    stub:
    """
    mkdir index
    touch index/reference.fai
    """
}
