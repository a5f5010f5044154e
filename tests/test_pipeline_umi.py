"""Consensus reads and low-frequency calls through the real Nextflow, beside the tools."""

import json

import pysam
import pytest
from nextflow_runs import (
    AWKWARD,
    STRICT,
    only_checked,
    pipeline,
    processes,
    records,
    succeeded,
    tool,
    write_sheet,
)

COLUMNS = ("sample", "reads", "umi", "truth")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One reference, and three kinds of reads: duplex, with a UMI in the name, and with none."""
    folder = tmp_path_factory.mktemp("umi")
    # Fragments so long that some mates count as distant.
    common = ["--length", 4000, "--panel-size", 2, "--depth", 150, "--fragment-length", 700]
    spikes = ["--spikes", 20, "--spike-fraction", 0.05]
    tool("simulate", "-o", folder, *common, *spikes, "--umi", "duplex")
    tool("simulate", "-o", folder / "single", *common, "--umi", "single")
    tool("simulate", "-o", folder / "plain", *common)
    with (
        pysam.AlignmentFile(folder / "single" / "sample1.bam") as tagged,
        pysam.AlignmentFile(folder / "named.bam", "wb", template=tagged) as named,
    ):
        for read in tagged:
            read.query_name += f"_{read.get_tag('RX')}"
            read.set_tag("RX", None)
            named.write(read)
    pysam.index(str(folder / "named.bam"))
    return folder


def reads_of(path):
    with pysam.AlignmentFile(path) as bam:
        return [read.to_string() for read in bam.fetch()]


def test_umi_samples_beside_a_plain_one_get_what_the_tools_give_alone(tmp_path, data):
    rows = [
        (AWKWARD, data / "sample1.bam", "Duplex", data / "sample1.spikes.vcf.gz"),
        ("named", data / "named.bam", "name:_"),
        ("plain", data / "plain" / "sample1.bam", "no"),
    ]
    bed = tmp_path / "targets.bed"
    bed.write_text("chr1\t600\t3400\nchr2\t1500\t1900\n")
    fasta = ["--fasta", data / "reference.fa"]
    calling = [*fasta, "--model", "low-frequency", "--ploidy", 1]
    command = ["--input", write_sheet(tmp_path / "s.csv", *rows, columns=COLUMNS), *calling]
    command += ["--normals", "named, plain", "--regions_file", bed, "--shard_size", 3000]
    command += ["--umi_strategy", "identity", "--consensus_min_reads", "2,1,0"]
    command += ["--consensus_min_quality", 40, "--min_probability", 0.5]
    run = succeeded(pipeline(tmp_path, *command, **STRICT))
    assert [processes(run)[name] for name in ("CONSENSUS_PART", "MERGE_CONSENSUS")] == [10, 2]

    results, reads = tmp_path / "results", {"plain": rows[2][1]}
    groupings = (["--strategy=paired"], ["--strategy=identity", "--umi-separator=_"])
    for (name, raw, *_), grouping in zip(rows, groupings, strict=False):
        reads[name], metrics = tmp_path / f"{len(reads)}.bam", tmp_path / "alone.json"
        options = [*grouping, "--min-reads=2,1,0", "--min-quality=40", f"--sample={name}"]
        tool("consensus", "call", *fasta, "-o", reads[name], "--metrics", metrics, *options, raw)
        assert reads_of(results / name / f"{name}.consensus.bam") == reads_of(reads[name]) != []
        published = results / name / f"{name}.consensus.json"
        assert json.loads(published.read_text()) == json.loads(metrics.read_text())
    assert not list(results.glob("plain/*consensus*"))

    alone = tmp_path / "alone.vcf.gz"
    for name, own in reads.items():
        normals = [f"--normal={reads[other]}" for other in ("named", "plain") if other != name]
        options = ["-R", bed, "--min-probability=0.5", f"--sample={name}", *normals]
        tool("call", *calling, "-o", alone, *options, own)
        assert records(results / name / f"{name}.vcf.gz") == records(alone) != []
    summary = json.loads((results / AWKWARD / "evaluation" / "summary.json").read_text())
    assert summary["snp"]["recall"] > 0.5
    assert not list(tmp_path.rglob("INJECTED"))


@pytest.mark.thorough
def test_a_normal_that_the_sheet_lacks_is_refused_before_any_work(tmp_path, data):
    options = ["--fasta", data / "reference.fa", "--model", "low-frequency", "--normals", "n1"]
    run = pipeline(tmp_path, "--input", data / "samples.csv", *options)
    assert only_checked(run), run.output
    assert "--normals n1: is not a sample of" in run.output
