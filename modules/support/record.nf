// Publish what made a run's results, beside Nextflow's trace and timeline.
def recordRun(settings, toolVersions) {
    def folder = file("${settings.outdir}/pipeline_info", glob: false)
    def versions = new groovy.json.JsonSlurper().parseText(toolVersions) + [
        pipeline: workflow.manifest.version,
        pipeline_commit: workflow.commitId,
        nextflow: workflow.nextflow.version.toString(),
    ]
    folder.mkdirs()
    [versions: versions, parameters: settings].each { name, content ->
        folder.resolve("${name}.json").text = groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(content)) + '\n'
    }
}
