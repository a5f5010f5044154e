// Finding the user's files and their indexes. Only Nextflow itself can see them on every platform.

// A file named by a parameter, or an empty list, which stages nothing, if it is not set.
def inputFile(name, value) {
    if (value == null) {
        return []
    }
    def path = file(value.toString(), glob: false)
    if (!isReadable(path)) {
        error("--${name} ${value}: is not a file that can be read; check the path")
    }
    return path
}

def isReadable(path) {
    return path.exists() && !path.isDirectory() && (path.scheme != 'file' || path.canRead())
}

// The tools read these themselves, by byte ranges. Staging would copy all of one to every task.
def isUrl(text) {
    return text ==~ /(https?|(s3|gs)(\+https?)?):\/\/.*/
}

// A path as a task's two inputs: the files to stage, and the URL to read instead.
def stagedOrUrl(path, indexes = []) {
    return isUrl(path.toUriString()) ? [[], path.toUriString()] : [stageable([path] + indexes), '']
}

def givenPrior(value) {
    if (value == null || isUrl(value)) {
        return [[], value ?: '']
    }
    return stagedOrUrl(inputFile('prior', value))
}

// The tool checks the rest, but only after the calling.
def storedModel(settings, name, trainer) {
    def path = inputFile(name, settings[name])
    def start = path.withInputStream { stream -> new String(stream.readNBytes(100)) }
    if (!start.contains("\"bcaller ${trainer}\"")) {
        error("--${name} ${settings[name]}: is not a ${name.replace('_', ' ')}; give the JSON file that `bcaller ${trainer}` writes")
    }
    return stageable(path)
}

// The files of a parameter that takes one path, a glob, or a list of either.
def listedFiles(name, given) {
    if (given == null) {
        return []
    }
    def isOneFile = { text -> isReadable(file(text, glob: false)) }
    // Commas inside braces belong to a glob.
    def patterns = isOneFile.call(given) ? [given] : given.split(/\s*,\s*(?![^{]*\})/).toList()
    def found = patterns.collectMany { pattern ->
        def matches = isOneFile.call(pattern) ? [file(pattern, glob: false)] : files(pattern)
        matches = matches.findAll { path -> isReadable(path) && !(path.name ==~ /.*\.(tbi|csi|md5)/) }
        if (!matches) {
            error("--${name} ${pattern}: matches no file that can be read; check the path")
        }
        matches.sort { path -> path.toString() }
    }
    return found.unique()
}

// The rows of the checked samplesheet, each with its files found.
def locateSamples(listing, sheet) {
    def problems = []
    def samples = readJson(listing).collect { row ->
        def sample = [id: row.id, line: row.line, sex: row.sex ?: '', umi: [:] + (row.umi ?: [:])]
        def columns = (isUrl(row.reads) ? [] : ['reads']) + ['truth', 'confident']
        columns.each { column ->
            def found = row[column] ? candidates(row[column], sheet) : []
            def source = "${sheet}, line ${row.line}: ${column} ${row[column]}"
            if (row[column] && !found) {
                problems << "${source} is not a file that can be read; give its path from the sheet's folder or from ${workflow.launchDir}"
            }
            if (found.size() > 1) {
                problems << "${source} could be ${found.join(' or ')}; give its full path"
            }
            sample[column] = found ? found[0] : []
        }
        // A relative path is remote too, if the sheet is.
        def address = sample.reads instanceof Path ? sample.reads.toUriString() : row.reads
        sample + [url: isUrl(address) ? address : '']
    }
    if (problems) {
        error(problems.take(20).join('\n'))
    }
    return samples
}

// The different files that a path in the sheet may mean.
def candidates(text, sheet) {
    def paths = [file(text, glob: false)]
    if (!(text ==~ /(\/|~\/|\w+:\/\/).*/)) {
        paths.add(0, sheet.resolveSibling(text).normalize())
    }
    return paths.findAll { path -> isReadable(path) }.unique { path -> realPath(path).toString() }
}

def realPath(path) {
    return path.scheme == 'file' ? path.toRealPath() : path
}

def readJson(path) {
    return new groovy.json.JsonSlurper().parseText(path.text)
}

// Publishing replaces files, and an earlier run's results make likely inputs.
def checkOutputsSpare(settings, samples, population) {
    def kinds = ['vcf.gz'] + (settings.gvcf ? ['g.vcf.gz'] : []) + (settings.callable ? ['callable.bed'] : [])
    kinds += settings.context || settings.context_model ? ['context.vcf.gz'] : []
    def scores = ['evaluation'] + (settings.joint ? ['joint_evaluation'] : [])
    def names = samples*.id.collectMany { id ->
        kinds.collect { kind -> "${id}/${id}.${kind}" } + scores.collect { folder -> "${id}/${folder}/annotated.vcf.gz" }
    }
    names += samples.findAll { sample -> sample.umi }.collect { sample -> "${sample.id}/${sample.id}.consensus.bam" }
    names += settings.skip_report ? [] : ['report.html', 'report.json']
    if (settings.joint) {
        names += ['cohort/cohort.vcf.gz'] + (settings.alleles ? [] : ['cohort/cohort.alleles.vcf.gz'])
    }
    def inputs = ['regions_file', 'par', 'haploid_regions', 'alleles'].collect { name -> inputFile(name, settings[name]) }
    checkSpared(
        [inputs, population, samples.findAll { sample -> !sample.url }*.reads, samples*.truth, samples*.confident],
        names.collect { name -> file("${settings.outdir}/${name}", glob: false) },
    )
}

def checkSpared(inputs, results) {
    def replaced = results.findAll { path -> path.exists() }.collect { path -> realPath(path) }.toSet()
    def clash = inputs.flatten().find { path -> realPath(path) in replaced }
    if (clash) {
        error("${clash}: is an input, and this run would replace it; choose another --outdir")
    }
}

def checkStubsSpare(outdir) {
    def folder = file(outdir, glob: false)
    if (workflow.stubRun && folder.exists() && folder.listFiles().any { path -> path.name != 'pipeline_info' }) {
        error("--outdir ${outdir}: has files that -stub-run could replace with empty ones; choose another")
    }
}

// Each of these gives the file and its indexes, ready to stage, or the file alone if one is missing.

def withFastaIndex(fasta) {
    def isCompressed = fasta.withInputStream { stream -> stream.read() == 0x1f }
    def indexes = (isCompressed ? ['fai', 'gzi'] : ['fai']).collect { kind -> fasta.resolveSibling("${fasta.name}.${kind}") }
    return stageable([fasta] + (indexes.every { path -> path.exists() } ? indexes : []))
}

def withReadsIndex(reads) {
    def isCram = reads.extension.toLowerCase() == 'cram'
    def kinds = isCram ? ['crai'] : ['csi', 'bai']
    def names = [reads.name, reads.baseName].collectMany { stem -> kinds.collect { kind -> "${stem}.${kind}" } }
    // Some programs name a CRAM's index x.cram.bai. An x.bai beside it is more likely that of x.bam.
    return withFirstOf(reads, names + (isCram ? ["${reads.name}.bai"] : []))
}

def withVcfIndex(vcf) {
    return withFirstOf(vcf, ["${vcf.name}.csi", "${vcf.name}.tbi"])
}

def withFirstOf(path, names) {
    def index = names.collect { name -> path.resolveSibling(name) }.find { sibling -> sibling.exists() }
    return stageable(index ? [path, index] : [path])
}

// Nextflow writes paths into shell scripts without escaping variables and wildcards. Such a file
// gets a plain name in the work folder; a symbolic link would not do, since Nextflow resolves it.
def stageable(paths) {
    def unescaped = /\$(?!\()|[*?\[{\p{Cntrl}]/
    return [paths].flatten().collect { path ->
        if (path.scheme != 'file' || !(path.name + realPath(path)).find(unescaped)) {
            return path
        }
        def link = workflow.workDir.resolve("links/${path.toString().md5()}/${path.name.replaceAll(unescaped, '_')}")
        try {
            link.parent.mkdirs()
            realPath(path).mklink(link, hard: true, overwrite: true)
        }
        catch (IOException _failure) {
            error("${realPath(path)}: Nextflow cannot stage a path that has any of \$ * ? [ {; rename it, or put the work folder on its disk")
        }
        link
    }
}
