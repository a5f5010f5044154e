process INDEX_FASTA {
    input:
    path fasta, stageAs: 'reference/*'

    output:
    path 'index/*', hidden: true

    script:
    """
    bcaller-index -o index -f ${fasta}
    """
}
