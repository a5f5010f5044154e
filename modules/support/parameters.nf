// For each parameter: what stands for its value, what it does, and the pattern that the value fits.
def parameters() {
    def whole = /\d{1,9}/
    def positive = /[1-9]\d{0,8}/
    return [
        input: ['CSV', 'Samplesheet: sample,reads[,sex,truth,confident]. Required.'],
        fasta: ['FASTA', 'Reference, plain or bgzip. Required.'],
        population: ['VCF', 'Build the prior from this VCF or BCF, quoted glob, or list with commas.'],
        prior: ['H5', 'Use this prior instead. With neither, calls use no population data.'],
        outdir: ['DIR', 'Results folder. Default: results.'],
        region: ['REGION', 'Only this contig or contig:start-end (1-based, inclusive).'],
        regions_file: ['BED', "Only this BED's regions."],
        model: ['NAME', 'genotype (the default) or beta.', /genotype|beta/],
        ploidy: ['N', '1 or 2 (the default), for every contig but chrM, which has 1.', /[12]/],
        par: ['BED', "X's pseudoautosomal regions; GRCh37's and GRCh38's are built in."],
        haploid_regions: ['BED', 'Further regions with one copy.'],
        gvcf: ['', 'Also write a gVCF for each sample.'],
        callable: ['', "Also write a BED of each sample's callable regions."],
        callable_depth: ['N', 'The depth that they need: 1, 5 (the default), 10 or 20.', /1|5|10|20/],
        alleles: ['VCF', 'Genotype just the records of this VCF, one for one.'],
        joint: ['', 'Also call all samples together, into one VCF.'],
        window: ['BASES', 'Width of the mutation-rate windows of a new prior.', positive],
        haplotypes: ['', "Keep the population's phased genotypes in a new prior, and impute from them."],
        genetic_map: ['FILE', 'Genetic map for those haplotypes: a file, quoted glob, or list with commas.'],
        genes: ['FILE', 'GFF3, GTF or BED; in a new prior, coding bases get rates of their own.'],
        ancestry: ['GROUP', "Build the prior from this group's counts, as in AF_nfe or EUR_AF."],
        min_mapping_quality: ['N', 'Drop reads whose mapping quality is lower.', whole],
        keep_duplicates: ['', 'Keep reads that are marked as duplicates.'],
        default_base_quality: ['N', 'Base quality for reads that have none.', whole],
        primers: ['BED', 'Amplicon primers, to mask at the ends of reads.'],
        shard_size: ['BASES', 'Cut contigs longer than this, as in 50Mb. Default: whole contigs.'],
        threads: ['N', 'Cores for each task that can use several. Default: 1.', positive],
        save_counts: ['', 'Also publish the Parquet evidence.'],
        image: ['IMAGE', 'Container image; for Apptainer and Singularity, the path of a .sif or sandbox.'],
        max_cpus: ['N', 'The most cores that one task may ask for.', positive],
        max_memory: ['SIZE', 'The most memory that one task may ask for, as in 16GB.', /[1-9]\d*(\.\d+)?[. ]?[MGTmgt][Bb]/],
        max_time: ['TIME', 'The longest time that one task may ask for, as in 4h.', /[1-9]\d*[. ]?[mhd]/],
        queue: ['NAME', "Slurm's partition, or AWS Batch's job queue.", /[\w.,:\/-]+/],
        cloud_region: ['NAME', 'Region of AWS Batch or Google Batch.'],
        cloud_project: ['NAME', 'Project of Google Batch.'],
        aws_cli: ['PATH', "The aws program on AWS Batch's machines."],
        simulate: ['', 'Simulate the inputs, as -profile test does.'],
        help: ['', 'Show this text.'],
    ]
}

def helpText() {
    def lines = parameters().collect { name, about -> "  --${name} ${about[0]}".padRight(28) + about[1] }
    return """\
${workflow.manifest.description}.

  nextflow run . --input samples.csv --fasta ref.fa [--population VCF | --prior H5] --outdir OUT
  nextflow run . -profile test

${lines.join('\n')}

Add -resume to keep the finished tasks of the last run. The manual is docs/pipeline.md.
"""
}

// The parameters, checked: each is a boolean if it is a flag, and otherwise text or null.
def readSettings(given, strayWords) {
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
    if (!about[0] && !isFlag) {
        error("--${name} ${text}: is not true or false; give --${name} alone to turn it on")
    }
    if (about[0] && (isFlag || text == '')) {
        error("--${name}: has no value; write --${name} ${about[0]}")
    }
    if (text != null && about[2] && !(text ==~ about[2])) {
        error("--${name} ${text}: is not a value that it takes; see --help")
    }
    return isFlag ? text.toBoolean() : text
}

def checkTogether(settings) {
    def building = ['window', 'haplotypes', 'genetic_map', 'genes', 'ancestry'].find { name -> settings[name] }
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
    def genotyping = ['gvcf', 'callable', 'alleles', 'joint', 'haploid_regions'].find { name -> settings[name] }
    if (settings.model == 'beta' && (genotyping || settings.ploidy == '1')) {
        error("--model beta and --${genotyping ?: 'ploidy'}: exclude each other; use the default model")
    }
    if (settings.alleles && (settings.gvcf || settings.callable)) {
        error("--alleles and --${settings.gvcf ? 'gvcf' : 'callable'}: exclude each other; make two runs")
    }
    if (settings.callable_depth && !settings.callable) {
        error('--callable_depth: applies to the callable regions; give --callable too, or leave it out')
    }
}

def checkSexes(settings, samples, sheet) {
    def sexed = samples.find { sample -> sample.sex }
    if (settings.model == 'beta' && sexed) {
        error("${sheet}, line ${sexed.line}: gives a sex, and --model beta has no ploidy; leave it empty, or use the default model")
    }
}

// A tool explains bad input in one line, which Nextflow buries in a page of detail.
def repeatToolError(run) {
    def spellings = parameters().keySet().collectEntries { name -> ["--${name.replace('_', '-')}".toString(), '--' + name] }
    run.onComplete {
        run.errorReport?.find(/bcaller: error: .*/) { line ->
            // To Nextflow, -r names a git revision.
            System.err.println('\n' + line.replace(spellings + ['-r or -R': '--region or --regions_file']))
        }
    }
}
