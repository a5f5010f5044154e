"""Context models, trained and applied by the real Nextflow."""

import json

import pytest
from nextflow_runs import (
    STRICT,
    only_checked,
    pipeline,
    processes,
    records,
    succeeded,
    tool,
    vcf_lines,
    write_sheet,
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """At 2x, enough calls are wrong to learn from."""
    folder = tmp_path_factory.mktemp("context")
    shape = "--contigs", 2, "--length", 60000, "--panel-size", 10, "--samples", 2
    tool("simulate", "-o", folder, *shape, "--depth", 2)
    return folder


def test_a_sample_with_truth_trains_the_model_that_scores_the_other(tmp_path, data):
    fasta, results = data / "reference.fa", tmp_path / "results"
    sheet = write_sheet(
        tmp_path / "s.csv",
        ("known", data / "sample1.bam", data / "sample1.truth.vcf.gz"),
        ("it's new", data / "sample2.bam"),
    )
    given = "--input", sheet, "--fasta", fasta, "--gvcf", "--context_filter", 0.05, "-resume"
    run = pipeline(tmp_path, *given, "--context", "--context_variants", "snps", **STRICT)
    assert processes(succeeded(run))["CONTEXT_PREDICT"] == 2
    assert "AUROC" in run.output
    assert not (results / "known/known.context.vcf.gz").exists()
    assert {path.name.removeprefix("context.") for path in (results / "context").iterdir()} == {
        *("model.json", "report.json", "attribution.tsv", "attribution.png", "contexts.tsv")
    }

    model, labelled = tmp_path / "my model.json", results / "known/evaluation/annotated.vcf.gz"
    tool("context", "train", "-f", fasta, "-o", model, "--variants", "snps", labelled)
    published = results / "context/context.model.json"
    assert json.loads(published.read_text()) == json.loads(model.read_text())

    def assert_scored_as_by_the_tool(sample):
        alone, calls = tmp_path / f"{sample}.vcf.gz", results / sample / f"{sample}.vcf.gz"
        options = "-f", fasta, "-o", alone, "--model", model, "--filter-at", 0.05
        tool("context", "predict", *options, calls)
        assert vcf_lines(results / sample / f"{sample}.context.vcf.gz") == vcf_lines(alone)
        assert any("\tPWRONG\t" in line for line in records(alone))

    assert_scored_as_by_the_tool("it's new")

    stored = succeeded(pipeline(tmp_path, *given, "--context_model", model, **STRICT))
    assert set(processes(stored)) == {"VERSIONS", "CONTEXT_PREDICT", "GATHER_CONTEXT"}
    assert_scored_as_by_the_tool("known")


def test_training_needs_a_truth_and_scoring_a_model(tmp_path, data):
    sheet = write_sheet(tmp_path / "s.csv", ("new", data / "sample2.bam"))
    given = "--input", sheet, "--fasta", data / "reference.fa"
    run = pipeline(tmp_path, *given, "--context")
    assert only_checked(run), run.output
    assert "--context: learns from samples with a truth" in run.output

    run = pipeline(tmp_path, *given, "--context_model", sheet)
    assert (run.status, run.tasks) == (1, [])
    assert "s.csv: is not a context model" in run.output
