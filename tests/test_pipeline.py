"""Whole runs through the real Nextflow. Each costs seconds, so each checks several things."""

import json
import re
import shutil
import subprocess

import pyarrow.parquet
import pysam
import pysam.bcftools
import pytest
from nextflow_runs import (
    AWKWARD,
    ROOT,
    STRICT,
    figures,
    nextflow,
    only_checked,
    pipeline,
    processes,
    records,
    succeeded,
    tool,
    trace,
    vcf_lines,
    write_sheet,
)
from range_server import serving
from small_files import vcf_text, write_vcf

from bcaller import __version__
from bcaller.formats.genome.reference import Reference
from bcaller.prior.schema import Prior

SOURCES = ("main.nf", "nextflow.config", "conf", "modules")


def tree(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    tool("simulate", "-o", folder, "--length", 24000, "--panel-size", 30, "--samples", 2)
    tool(
        "prior",
        "-f",
        folder / "reference.fa",
        "-o",
        folder / "prior.h5",
        folder / "population.vcf.gz",
    )
    return folder


def test_the_test_profile_needs_no_files_and_suits_the_strict_parser(tmp_path):
    command = "-profile", "test", "--keep_duplicates", "false"
    run = succeeded(pipeline(tmp_path, *command, report=True, **STRICT))
    assert [processes(run)[name] for name in ("PRIOR_PART", "COUNT", "CALL")] == [2, 2, 2]
    assert tree(tmp_path / "results" / "sample1") == {
        *(f"sample1.{kind}" for kind in ("vcf.gz", "vcf.gz.tbi", "profile.json")),
        *(f"evaluation/{name}" for name in ("summary.json", "curve.tsv", "annotated.vcf.gz")),
        "evaluation/annotated.vcf.gz.tbi",
    }
    summary = json.loads((tmp_path / "results/sample1/evaluation/summary.json").read_text())
    assert summary["snp"]["f1"] > 0.98
    assert not any("keep-dup" in path.read_text() for path in tmp_path.glob("work/*/*/.command.sh"))

    results, data = tmp_path / "results", tmp_path / "results" / "simulated"
    counts, alone = tmp_path / "all.parquet", tmp_path / "alone"
    common = "-f", data / "reference.fa", "--prior", results / "prior.h5"
    tool("count", *common, "-o", counts, data / "sample1.bam")
    own = results / "sample1/sample1.vcf.gz", results / "sample1/evaluation"
    tool("report", *common, "-o", alone, counts, *own)
    assert figures(results) == json.loads(alone.with_suffix(".json").read_text())
    assert (results / "report.html").read_text() == alone.with_suffix(".html").read_text()
    assert tree(results / "report.multiqc") == tree(alone.with_suffix(".multiqc"))

    info = tmp_path / "results" / "pipeline_info"
    assert len(trace(tmp_path / "results")) == len(run.tasks)
    assert "COUNT" in (info / "timeline.html").read_text()
    versions = json.loads((info / "versions.json").read_text())
    assert (versions["bcaller"], versions["pysam"]) == (__version__, pysam.__version__)
    assert {"jax", "xgboost-cpu"} < set(versions)
    assert f"version {versions['nextflow']}" in run.output
    parameters = json.loads((info / "parameters.json").read_text())
    assert (parameters["simulate"], parameters["keep_duplicates"]) == (True, False)


def test_shards_give_the_tools_records_and_resume_adds_only_the_new_samples(tmp_path, data):
    inputs = tmp_path / "in puts (1)"
    inputs.mkdir()
    fasta = inputs / "ref's.fa.gz"
    pysam.tabix_compress(str(data / "reference.fa"), str(fasta))
    shutil.copy(data / "sample1.bam", inputs / f"{AWKWARD}.bam")
    shutil.copy(data / "sample1.truth.vcf.gz", inputs / "$USER;.vcf.gz")
    with pysam.FastaFile(str(data / "reference.fa")) as reference:
        contigs = reference.references
    for contig in contigs:  # one base name in two folders
        (inputs / contig).mkdir()
        part = str(inputs / contig / "sites.vcf.gz")
        options = ("-r", contig, "-Oz", "-o", part, "--write-index=tbi")
        pysam.bcftools.view(*options, str(data / "population.vcf.gz"), catch_stdout=False)
    cram = ("-C", "-T", str(data / "reference.fa"), "-o", str(tmp_path / "second.cram"))
    pysam.view(*cram, str(data / "sample2.bam"), catch_stdout=False)
    with pysam.AlignmentFile(data / "sample1.bam") as template:
        pysam.AlignmentFile(inputs / "empty.bam", "wb", template=template).close()
    first = (AWKWARD, f"{AWKWARD}.bam", "$USER;.vcf.gz", data / "confident.bed")
    sheet = write_sheet(inputs / "samples.csv", first)
    given = tree(inputs)
    command = ["--input", sheet, "--fasta", fasta, "--population", inputs / "*" / "sites*"]
    command += ["--shard_size", "12kb", "--outdir", "out put"]

    run = succeeded(pipeline(tmp_path, *command, report=True))
    assert [processes(run)[name] for name in ("PRIOR_PART", "COUNT", "CALL")] == [2, 4, 4]

    # The CRAM's path is from the launch folder, the others' from the sheet's.
    write_sheet(sheet, ("007", "second.cram"), first, ("empty", "empty.bam"))
    run = succeeded(pipeline(tmp_path, *command, "--save_counts", "-resume", report=True))
    others = [task for task in run.tasks if not re.search(r"\((007|empty)", task)]
    assert {task.split(" ")[0] for task in others} == {"CHECK_SAMPLESHEET", "REPORT", "VERSIONS"}

    results = tmp_path / "out put"
    assert list(figures(results)["samples"]) == ["007", AWKWARD, "empty"]
    for name, reads in ((AWKWARD, data / "sample1.bam"), ("007", data / "sample2.bam")):
        alone = tmp_path / "alone.vcf.gz"
        options = ("--prior", data / "prior.h5", f"--sample={name}")
        tool("call", "-f", data / "reference.fa", "-o", alone, *options, reads)
        assert len(records(alone)) > 20
        assert vcf_lines(results / name / f"{name}.vcf.gz") == vcf_lines(alone)
    with pysam.VariantFile(results / "empty" / "empty.vcf.gz") as empty:
        assert (list(empty.header.samples), list(empty.fetch(contigs[0]))) == (["empty"], [])
    counts = (results / "empty" / "counts").iterdir()
    assert [pyarrow.parquet.read_table(path).num_rows for path in counts] == [0] * 4
    assert (results / AWKWARD / "evaluation" / "summary.json").exists()
    assert tree(inputs) == given
    assert not list(tmp_path.rglob("INJECTED"))


def test_urls_regions_model_and_filters_reach_the_tools(tmp_path, data):
    with pysam.FastaFile(str(data / "reference.fa")) as reference:
        one, two = reference.references
    bed = tmp_path / "targets.interval_list"
    intervals = (two, 9001, 9900), (one, 101, 7000), (one, 6501, 13001)
    rows = ("\t".join(map(str, (*interval, "+", "target"))) for interval in intervals)
    header = str(pysam.AlignmentFile(data / "sample1.bam").header).splitlines()
    bed.write_text("\n".join([*(line for line in header if line[:3] in ("@HD", "@SQ")), *rows, ""]))
    options = ["--fasta", data / "reference.fa", "--model", "beta"]
    options += ["--regions_file", bed, "--min_mapping_quality", 0, "--keep_duplicates"]
    secret = "not-to-be-logged"
    with serving(data) as server:
        row = ("s", f"{server.url}/sample1.bam", data / "sample1.truth.vcf.gz")
        command = ["--input", write_sheet(tmp_path / "s.csv", row), *options]
        command += ["--prior", f"{server.url}/prior.h5", "--shard_size", 14000, "--threads", 2]
        succeeded(pipeline(tmp_path, *command, AWS_SECRET_ACCESS_KEY=secret))
    assert any(name == "sample1.bam" and start for name, start in server.requests)
    written = [tmp_path / name for name in tree(tmp_path)]
    assert not [path for path in written if path.suffix in (".bam", ".bai", ".h5")]
    assert not [path for path in written if secret.encode() in path.read_bytes()]

    alone = tmp_path / "alone.vcf.gz"
    spelled = [word.replace("_", "-") if isinstance(word, str) else word for word in options]
    tool(
        "call",
        "-o",
        alone,
        "--sample",
        "s",
        "--prior",
        data / "prior.h5",
        *spelled,
        data / "sample1.bam",
    )
    assert len(records(alone)) > 10
    assert vcf_lines(tmp_path / "results/s/s.vcf.gz") == vcf_lines(alone)
    summary = json.loads((tmp_path / "results/s/evaluation/summary.json").read_text())
    assert summary["snp"]["recall"] > 0.9  # truth outside the regions is not counted as missed


@pytest.mark.thorough
def test_remote_reads_with_no_index_are_refused_not_downloaded(tmp_path, data):
    (tmp_path / "served").mkdir()
    shutil.copy(data / "sample1.bam", tmp_path / "served")
    write_sheet(tmp_path / "served" / "s.csv", ("s", "sample1.bam"))  # from the sheet's URL
    with serving(tmp_path / "served") as server:
        run = pipeline(tmp_path, "--input", f"{server.url}/s.csv", "--fasta", data / "reference.fa")
    assert run.status == 1
    assert f"bcaller: error: {server.url}/sample1.bam: has no index" in run.output
    assert not list(tmp_path.glob("work/**/*.bam"))


def test_reads_on_a_contig_that_the_fasta_lacks_end_the_run_with_the_tools_line(tmp_path, data):
    (tmp_path / "half.fa").write_text(">" + (data / "reference.fa").read_text().split(">")[1])
    sheet = write_sheet(tmp_path / "s.csv", ("s", data / "sample1.bam"))
    run = pipeline(tmp_path, "--input", sheet, "--fasta", "half.fa", **STRICT)
    assert run.status == 1
    assert re.search(
        r"^bcaller: error: .*sample1.bam.*half.fa lacks.*--region", run.output, re.MULTILINE
    )
    assert not list(tmp_path.glob("results/**/*.vcf.gz"))


@pytest.mark.thorough
def test_an_indexed_population_of_another_build_is_named(tmp_path, data):
    text = vcf_text({"other": 10}, [("other", 1, ".", "A", "C", ".", ".", "AC=1;AN=2")])
    population = write_vcf(tmp_path / "population", text, "tbi")
    sheet = write_sheet(tmp_path / "s.csv", ("s", data / "sample1.bam"))
    options = ("--fasta", data / "reference.fa", "--population", population)
    run = pipeline(tmp_path, "--input", sheet, *options)
    assert run.status == 1
    assert re.search(r"^bcaller: error: .*population.vcf.gz: has contigs", run.output, re.MULTILINE)


@pytest.mark.parametrize("scratch", ["true", pytest.param("false", marks=pytest.mark.thorough)])
def test_a_tools_warning_reaches_the_user(tmp_path, data, scratch):
    (tmp_path / "site.config").write_text(f"process.scratch = {scratch}\n")
    (tmp_path / "s.csv").write_text(f"sample,reads,lane\ns,{data / 'sample1.bam'},1\n")
    options = ("--fasta", data / "reference.fa", "--region", "chr1", "--min_mapping_quality", 61)
    run = succeeded(pipeline(tmp_path, "-c", "site.config", "--input", "s.csv", *options))
    assert run.output.count("bcaller: warning: input/s.csv: ignored the column lane") == 1
    assert "bcaller: warning: most reads were dropped" in run.output


def test_every_bad_path_is_cited_before_any_work(tmp_path, data):
    (tmp_path / "sheets").mkdir()
    for twin in ("twin.bam", "sheets/twin.bam"):
        (tmp_path / twin).touch()
    rows = ("a", data / "sample1.bam"), ("b", "twin.bam"), ("c", data / "sample2.bam", "lost.vcf")
    sheet = write_sheet(tmp_path / "sheets" / "s.csv", *rows)
    options = ("--fasta", data / "reference.fa", "--population", data / "population.vcf.gz")
    run = pipeline(tmp_path, "--input", sheet, *options)
    assert only_checked(run), run.output
    assert "s.csv, line 3: reads twin.bam could be" in run.output
    assert "s.csv, line 4: truth lost.vcf is not a file" in run.output


def test_an_earlier_result_that_is_now_an_input_is_not_replaced(tmp_path, data):
    (tmp_path / "results" / "s").mkdir(parents=True)
    truth = shutil.copy(data / "sample1.truth.vcf.gz", tmp_path / "results" / "s" / "s.vcf.gz")
    sheet = write_sheet(tmp_path / "s.csv", ("s", data / "sample1.bam", truth))
    run = pipeline(tmp_path, "--input", sheet, "--fasta", data / "reference.fa")
    assert only_checked(run), run.output
    assert "s.vcf.gz: is an input, and this run would replace it" in run.output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--shard-size 5Mb", "--shard-size: is not a parameter; use --shard_size"),
        ("--population a.vcf b.vcf", "b.vcf: belongs to no parameter; quote a glob"),
        ("--input s.csv --fasta f.fa --prior p --population v", "exclude each other"),
        ("--input s.csv --fasta f.fa --prior p --haplotypes", "--haplotypes: applies to a new"),
        ("--input s.csv --fasta f.fa --context_filter 0.5", "--context_filter: needs --context or"),
        ("--gene_response r --gene_model normal", "--gene_response: needs --gene_features"),
        ("--prior https://key:s3/cret@127.0.0.1/p.h5", "--prior: is a URL with a query string or"),
    ],
)
@pytest.mark.thorough
def test_a_mistyped_command_starts_nothing(tmp_path, words, message):
    run = pipeline(tmp_path, *words.split())
    assert (run.status, run.tasks) == (1, [])
    assert message in run.output
    assert "s3/cret" not in run.output


def test_options_of_the_prior_reach_it_and_shards_impute_as_the_tool_does(tmp_path, data):
    fasta, reads = data / "reference.fa", data / "sample1.bam"
    with pysam.FastaFile(str(fasta)) as reference:
        contigs = reference.references
    maps = [tmp_path / f"it's {contig}.map" for contig in contigs]
    for path, contig in zip(maps, contigs, strict=True):
        path.write_text(f"pos chr cM\n100 {contig} 0\n5000 {contig} 0.03\n")
    genes = tmp_path / "my genes.bed"
    genes.write_text(f"{contigs[0]}\t1000\t3000\n")
    grouped = tmp_path / "grouped.vcf"
    text = "\n".join([*vcf_lines(data / "population.vcf.gz"), ""])
    grouped.write_text(re.sub(r"\b(A[CNF])(?==|,Number)", r"\1_nfe", text))
    sources = [pysam.tabix_index(str(grouped), preset="vcf"), data / "sample2.truth.vcf.gz"]
    options = ["--haplotypes", "--genes", genes, "--ancestry", "nfe"]
    run = pipeline(
        tmp_path,
        *("--input", write_sheet(tmp_path / "s.csv", ("sample1", reads)), "--fasta", fasta),
        *("--population", ",".join(map(str, sources)), "--genetic_map", tmp_path / "*.map"),
        *("--shard_size", 8000, *options),
        **STRICT,
    )
    assert processes(succeeded(run))["PRIOR_PART"] == 2
    prior, calls = tmp_path / "alone.h5", tmp_path / "alone.vcf.gz"
    options += [f"--genetic-map={path}" for path in maps]
    tool("prior", "-f", fasta, "-o", prior, *options, *sources)
    ours, theirs = (
        Prior(each, Reference(fasta)) for each in (tmp_path / "results/prior.h5", prior)
    )
    assert ours.identity == theirs.identity
    assert (ours.has_haplotypes, ours.ancestry, ours.mapped_contigs) == (True, "nfe", [0, 1])
    tool("call", "-f", fasta, "-o", calls, "--prior", prior, reads)
    assert records(tmp_path / "results/sample1/sample1.vcf.gz") == records(calls)


def test_real_reads_reach_the_accuracy_target(tmp_path, shared):
    folder = shared / "data" / "reads" / "na12878-novaseq-chr21"
    files = [folder / name for name in ("truth.vcf.gz", "confident.bed", "ref.fa.gz")]
    sheet = write_sheet(tmp_path / "s.csv", ("NA12878", folder / "reads.bam"))
    population = shutil.copy(folder / "population.1000g-30x.vcf.gz", tmp_path)  # with no index
    run = succeeded(
        pipeline(tmp_path, "--input", sheet, "--fasta", files[2], "--population", population)
    )
    assert "PRIOR_PART" not in processes(run)
    command = [shared / "bench" / "score", tmp_path / "results/NA12878/NA12878.vcf.gz", *files]
    score = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert score["snp"]["f1"] >= 0.995


@pytest.mark.thorough
def test_three_real_samples_on_two_contigs(tmp_path, shared):
    folder = shared / "data" / "reads" / "nygc-3samples-chr21-chr22"
    samples = {"NA12878": "reads", "NA19401": "NA19401.notruth", "NA20359": "NA20359.notruth"}
    rows = [(name, folder / f"{stem}.bam") for name, stem in samples.items()]
    options = (
        "--fasta",
        folder / "ref.fa.gz",
        "--population",
        folder / "population.1000g-30x.vcf.gz",
    )
    succeeded(pipeline(tmp_path, "--input", write_sheet(tmp_path / "s.csv", *rows), *options))
    for name, reads in rows:
        alone = tmp_path / "alone.vcf.gz"
        tool("call", "-o", alone, *options[:2], "--prior", tmp_path / "results/prior.h5", reads)
        assert vcf_lines(tmp_path / "results" / name / f"{name}.vcf.gz") == vcf_lines(alone)
        assert records(alone)


def test_nextflow_lint_finds_nothing(tmp_path):
    run = nextflow(tmp_path, "lint", *(ROOT / name for name in SOURCES))
    if "Expected a command" in run.output:
        pytest.skip("lint came with Nextflow 25.04")
    assert "had no errors" in succeeded(run).output
    assert "Warn" not in run.output
