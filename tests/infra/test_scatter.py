"""A draft assembly must not flood the scheduler. benchmarks/pipeline_overhead.py times a task."""

import random

from nextflow_runs import pipeline, processes, records, succeeded, tool, trace

CONTIGS = 5000
SEQUENCED = ("scaffold0", "scaffold2500", "scaffold4999")


def test_5000_contigs_make_tens_of_tasks(tmp_path):
    chance, fasta = random.Random(1), tmp_path / "draft.fa"
    with fasta.open("w") as text:
        for number in range(CONTIGS):
            print(
                f">scaffold{number}", "".join(chance.choices("ACGT", k=2000)), sep="\n", file=text
            )
    regions = [f"--region={name}" for name in SEQUENCED]
    tool("simulate", "-o", tmp_path, "-f", fasta, "--panel-size", 20, *regions)
    options = ("--fasta", fasta, "--population", "population.vcf.gz")
    run = succeeded(pipeline(tmp_path, "--input", "samples.csv", *options))

    results, alone = tmp_path / "results", tmp_path / "alone.vcf.gz"
    assert processes(run)["COUNT"] >= 10
    assert len(trace(results)) < 100
    tool(
        "call", "-f", fasta, "-o", alone, "--prior", results / "prior.h5", tmp_path / "sample1.bam"
    )
    assert {record.split("\t")[0] for record in records(alone)} == set(SEQUENCED)
    assert records(results / "sample1" / "sample1.vcf.gz") == records(alone)
