// Never cached. The first tasks take its text as an input, so -resume redoes all after an upgrade.
process VERSIONS {
    label 'core'
    label 'light'
    cache false

    output:
    path 'versions.json'

    script:
    """
    bcaller-versions -o versions.json
    """

    stub:
    """
    bcaller-versions -o versions.json
    """
}
