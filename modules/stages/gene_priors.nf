include { GENES } from '../genes.nf'
include { checkSpared ; inputFile ; stageable } from '../support/files.nf'
include { flags } from '../support/shell.nf'

workflow GENE_PRIORS {
    take:
    settings
    versions

    main:
    def tables = ['gene_response', 'gene_features'].collect { name -> inputFile(name, settings[name]) }
    def isFile = settings.gene_model.endsWith('.py')
    def model = isFile ? inputFile('gene_model', settings.gene_model) : []
    def results = ['per_gene_estimates', 'feature_importance'].collect { name ->
        file("${settings.outdir}/genes/genes.${name}.tsv", glob: false)
    }
    checkSpared(tables, results)
    def options = flags(
        settings + [model: isFile ? null : settings.gene_model],
        ['model', 'gene_column', 'response_columns', 'categorical', 'validation_chromosomes', 'integration_lb', 'integration_ub'],
    )
    GENES(stageable(tables[0]), stageable(tables[1]), stageable(model), options, versions)
}
