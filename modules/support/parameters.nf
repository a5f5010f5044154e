def groups() {
    return new groovy.json.JsonSlurper().parseText(workflow.projectDir.resolve('nextflow_schema.json').text)['$defs']
}

// The schema's entry for each parameter. Its metavar stands for the value; a flag has none.
def parameters() {
    return groups().values().collectEntries { group -> group['properties'] }
}

def groupNames(group) {
    return groups()[group]['properties'].keySet().toList()
}

def helpText() {
    def lines = parameters().collect { name, about -> "  --${name} ${about.metavar ?: ''}".padRight(28) + about.description }
    return """\
${workflow.manifest.description}.

  nextflow run . --input samples.csv --fasta ref.fa [--population VCF | --prior H5] --outdir OUT
  nextflow run . --gene_response TABLE --gene_features TABLE --gene_model MODEL --outdir OUT
  nextflow run . -profile test

${lines.join('\n')}

Add -resume to keep the finished tasks of the last run. The manual is docs/pipeline.md.
"""
}

// The parameters, checked: each is a boolean if it is a flag, and otherwise text or null.
def readSettings(given, strayWords) {
    given.subMap(parameters().keySet()).each { name, value -> refuseSecret("--${name}", value) }
    strayWords.each { word -> refuseSecret('an argument', word) }
    // An unquoted glob ends up here, and would otherwise build a prior from its first file alone.
    if (strayWords) {
        error("${strayWords[0]}: belongs to no parameter; quote a glob, as in --population 'chr*.vcf.gz'")
    }
    (given.keySet() - parameters().keySet()).each { name -> reportUnknown(name) }
    def settings = parameters().collectEntries { name, about -> [name, readValue(name, given[name], about)] }
    if (!settings.help) {
        checkTogether(settings)
    }
    return settings
}

// An error on the command line, but a warning elsewhere: a site's config may have its own parameters.
def reportUnknown(name) {
    // Nextflow turns --shard-size into shardSize.
    def typed = workflow.commandLine.findAll(/(?<=\s--)[\w-]+/).find { word -> word.replace('-', '').equalsIgnoreCase(name.replace('-', '')) }
    def meant = parameters().keySet().toList().closest(typed ?: name)
    def message = "--${typed ?: name}: is not a parameter; ${meant ? 'use --' + meant[0] : 'see --help'}"
    if (typed) {
        error(message)
    }
    log.warn(message)
}

// Nextflow 26 passes every value as text, and earlier releases guess a type.
def readValue(name, value, about) {
    def text = value instanceof List ? value.join(',') : value?.toString()
    def isFlag = text?.toLowerCase() in ['true', 'false']
    if (!about.metavar && !isFlag) {
        error("--${name} ${text}: is not true or false; give --${name} alone to turn it on")
    }
    if (about.metavar && (isFlag || text == '')) {
        error("--${name}: has no value; write --${name} ${about.metavar}")
    }
    // The tools take a choice in any letter case.
    text = about['enum'] ? text?.toLowerCase() : text
    if (text != null && !fits(text, about)) {
        error("--${name} ${value}: is not a value that it takes; ${expected(about)}")
    }
    return isFlag ? text.toBoolean() : text
}

def fits(text, about) {
    if (about['enum']) {
        return text in about['enum']*.toString()
    }
    if (about.type in ['integer', 'number']) {
        def isNumber = about.type == 'integer' ? text.isInteger() : text.isDouble()
        return isNumber && (about.minimum == null || text.toDouble() >= about.minimum) && (about.maximum == null || text.toDouble() <= about.maximum)
    }
    return !about.pattern || text ==~ about.pattern
}

def expected(about) {
    if (about['enum']) {
        return "give one of ${about['enum'].join(', ')}"
    }
    def range = (about.minimum == null ? '' : " from ${about.minimum}") + (about.maximum == null ? '' : " to ${about.maximum}")
    return [integer: "give a whole number${range}", number: "give a number${range}"][about.type] ?: 'see --help'
}

// Nextflow writes every command to disk. The samplesheet tool has the same rule.
def refuseSecret(source, value) {
    if (value.toString() =~ /(?s):\/\/(.*\?|[^\/]*@|[^\/]*:(?!\d+\/).*@)/) {
        error("${source}: is a URL with a query string or user name, which would be written to disk; give credentials through the environment (docs/cloud.md)")
    }
}

def checkTogether(settings) {
    def genes = groupNames('gene_priors').find { name -> settings[name] }
    def lacking = ['gene_response', 'gene_features', 'gene_model'].find { name -> !settings[name] }
    if (genes && lacking) {
        error("--${genes}: needs --${lacking}; give that too, or leave it out")
    }
    def forSamples = ['inputs', 'calling', 'new_prior', 'reads', 'consensus', 'context', 'tumor'].collectMany { group -> groupNames(group) } - 'outdir'
    if (!genes || settings.simulate || forSamples.any { name -> settings[name] }) {
        checkCalling(settings)
    }
}

def checkCalling(settings) {
    def building = groupNames('new_prior').find { name -> settings[name] }
    def simulated = ['simulate_tumor', 'simulate_cohort'].findAll { name -> settings[name] }
    if (simulated && !settings.simulate) {
        error("--${simulated[0]}: adds to the simulated inputs; give -profile test too, or leave it out")
    }
    if (simulated.size() > 1) {
        error('--simulate_tumor and --simulate_cohort: exclude each other; make two runs')
    }
    if (settings.simulate) {
        if (settings.input || settings.fasta || settings.population || settings.prior) {
            error('-profile test: simulates its own inputs; leave it out to use your files')
        }
    }
    else if (!settings.input || !settings.fasta) {
        error('--input and --fasta: are required; see --help, or try -profile test')
    }
    else if (settings.prior && settings.population) {
        error('--prior and --population: exclude each other; give one')
    }
    else if (building && !settings.population) {
        error("--${building}: applies to a new prior; give --population too, or leave it out")
    }
    if (settings.tracks && !settings.learn) {
        error('--tracks: applies to learned rates; give --learn too, or leave it out')
    }
    def leastReads = settings.consensus_min_reads?.tokenize(', ')*.toBigInteger()
    if (leastReads && leastReads != leastReads.toSorted().reverse()) {
        error("--consensus_min_reads ${settings.consensus_min_reads}: rises; give the largest first: both strands, the better, the weaker")
    }
    if (settings.callable_depth && !settings.callable) {
        error('--callable_depth: applies to the callable regions; give --callable too, or leave it out')
    }
    checkContext(settings)
    checkTumor(settings)
}

// What the run will ask of its model, for `bcaller models` to refuse before any counting.
def askedOfModel(settings) {
    def asked = settings.subMap(['alleles', 'callable', 'gvcf', 'haploid_regions', 'joint', 'merge_nearby', 'min_probability'])
    asked += [normal: settings.normals, spectra: settings.tumor_mafs || settings.simulate_tumor || settings.tumor_spectra_model]
    return asked.findAll { _name, value -> value }.collect { name, _value -> "--with ${name}" }.join(' ')
}

def checkTumor(settings) {
    if (settings.simulate && settings.tumor_mafs) {
        error('--tumor_mafs: cannot match a simulated reference; give --simulate_tumor instead')
    }
    def training = ['tumor_mafs', 'simulate_tumor'].find { name -> settings[name] }
    def stored = ['tumor_spectra_model', 'tumor_read_model'].find { name -> settings[name] }
    if (training && stored) {
        error("--${training} and --${stored}: exclude each other; train the models, or give them")
    }
    if (settings.tumor_fraction && !training && !settings.tumor_read_model) {
        error('--tumor_fraction: needs --tumor_mafs or --tumor_read_model; give one, or leave it out')
    }
}

def checkContext(settings) {
    if (settings.context && settings.context_model) {
        error('--context and --context_model: exclude each other; train a model, or give one')
    }
    def training = ['context_preset', 'context_variants'].find { name -> settings[name] }
    if (training && !settings.context) {
        error("--${training}: applies to a new model; give --context too, or leave it out")
    }
    if (settings.context_filter && !settings.context && !settings.context_model) {
        error('--context_filter: needs --context or --context_model; give one, or leave it out')
    }
}

def normalNames(settings) {
    return settings.normals ? settings.normals.tokenize(',')*.trim().unique() : []
}

// The parameters that depend on the sheet's rows. `modelTakes` is what `bcaller models` lists.
def checkSamples(settings, samples, sheet, modelTakes) {
    def sexed = samples.find { sample -> sample.sex }
    if (sexed && !('sex' in modelTakes)) {
        error("${sheet}, line ${sexed.line}: gives a sex, and --model ${settings.model} has no ploidy; leave it empty, or use the default model")
    }
    (normalNames(settings) - samples*.id).each { name ->
        error("--normals ${name}: is not a sample of ${sheet}; give names from its sample column")
    }
    if (settings.context && samples.every { sample -> sample.truth == [] }) {
        error("--context: learns from samples with a truth, and ${sheet} has none; fill in its truth column, or give --context_model")
    }
    if (settings.context && settings.context_filter && samples.every { sample -> sample.truth != [] }) {
        error("--context_filter: applies to samples with no truth, and ${sheet} has none; leave it out")
    }
    def tuning = ['umi_strategy', 'consensus_min_reads', 'consensus_min_quality'].find { name -> settings[name] }
    if (tuning && !samples.any { sample -> sample.umi }) {
        error("--${tuning}: applies to samples with UMIs, and ${sheet} has none; fill in its umi column")
    }
    if (!(settings.umi_strategy in [null, 'paired']) && samples.every { sample -> !sample.umi || sample.umi.duplex }) {
        error("--umi_strategy: applies to single UMIs, and those of ${sheet} are duplex; leave it out")
    }
}

// A tool explains bad input in one line, which Nextflow buries in a page of detail.
def repeatToolError(run) {
    def spellings = parameters().keySet().collectEntries { name -> ["--${name.replace('_', '-')}".toString(), '--' + name] }
    run.onComplete {
        run.errorReport?.find(/bcaller: error: .*/) { line ->
            // To Nextflow, -r names a git revision.
            System.err.println('\n' + line.replace(spellings + ['-r or -R': '--region or --regions_file', '--normal:': '--normals:']))
        }
    }
}
