"""The steps that learn, run by the real Nextflow."""

import json
import shutil

import pytest
from nextflow_runs import (
    ROOT,
    STRICT,
    figures,
    only_checked,
    pipeline,
    processes,
    records,
    succeeded,
    tool,
    vcf_lines,
    write_sheet,
)
from prior_files import assert_same_file

from bcaller.formats.genome.reference import Reference
from bcaller.prior.schema import Prior

TABLES = [ROOT / "examples" / f"gene_{name}.tsv" for name in ("counts", "features")]


def test_the_germline_profile_gives_what_the_tools_give_alone(tmp_path):
    (track := tmp_path / "my track.bed").write_text("chr1\t1000\t9000\n")
    response = shutil.copy(TABLES[0], tmp_path / "it's counts.tsv")
    given = ["-profile", "test_germline", "--tracks", track, "--gene_response", response]
    given += ["--gene_column", "gene", "--context_filter", 0.05, "-resume"]
    run = succeeded(pipeline(tmp_path, *given, report=True, **STRICT))
    counted = ("PRIOR_PART", "PRIOR", "LEARNED_PRIOR", "CONTEXT_PREDICT")
    assert [processes(run)[name] for name in counted] == [2, 0, 1, 2]
    assert "bcaller: learned from" in run.output
    assert "AUROC" in run.output

    results = tmp_path / "results"
    check_prior(tmp_path, results, track)
    check_genes(tmp_path, results)
    check_report(results)
    model = check_context_model(tmp_path, results)
    check_scored(tmp_path, results, model, "sample3")
    assert not (results / "sample1/sample1.context.vcf.gz").exists()

    # A profile's --context_variants cannot be unset, so its other settings are spelled out.
    given = ["--simulate", "--simulate_cohort", "--learn", "--window", 200, "--haplotypes"]
    given += ["--gvcf", "--callable", "--tracks", track, "--context_filter", 0.05, "-resume"]
    stored = succeeded(pipeline(tmp_path, *given, "--context_model", model, **STRICT))
    again = {"VERSIONS", "CHECK_SAMPLESHEET", "CONTEXT_PREDICT", "GATHER_CONTEXT"}
    assert set(processes(stored)) == again
    check_scored(tmp_path, results, model, "sample1")


def check_prior(folder, results, track):
    prior, calls, data = folder / "alone.h5", folder / "alone.vcf.gz", results / "simulated"
    fasta, options = data / "reference.fa", ("--learn", "--window", 200, "--haplotypes")
    tool("prior", "-f", fasta, "-o", prior, *options, "--track", track, data / "population.vcf.gz")
    assert_same_file(*(Prior(each, Reference(fasta)) for each in (results / "prior.h5", prior)))
    tool("call", "-f", fasta, "-o", calls, "--prior", prior, data / "sample1.bam")
    assert records(results / "sample1/sample1.vcf.gz") == records(calls)


def check_genes(folder, results):
    tool("genes", "-o", folder / "genes", "--model", "gamma-poisson", *TABLES)
    published = {path.name for path in (results / "genes").iterdir()}
    assert published == {path.name for path in folder.glob("genes.*")}
    name = "genes.per_gene_estimates.tsv"
    assert (results / "genes" / name).read_text() == (folder / name).read_text()


def check_report(results):
    shown = figures(results)
    assert set(shown["run"]) == {"prior", "context_model", "context_attribution", "contexts"}
    always, scores = {"depth", "reads", "calls", "joint_calls"}, {"evaluation", "joint_evaluation"}
    assert [set(parts) for parts in shown["samples"].values()] == [always | scores] * 2 + [always]
    assert shown["samples"]["sample1"]["calls"]["prior"]["added"] > 0


def check_context_model(folder, results):
    assert {path.name.removeprefix("context.") for path in (results / "context").iterdir()} == {
        *("model.json", "report.json", "attribution.tsv", "attribution.png", "contexts.tsv")
    }
    model, fasta = folder / "my model.json", results / "simulated/reference.fa"
    labelled = sorted(results.glob("sample*/evaluation/annotated.vcf.gz"))
    tool("context", "train", "-f", fasta, "-o", model, "--variants", "snps", *labelled)
    published = results / "context/context.model.json"
    assert json.loads(published.read_text()) == json.loads(model.read_text())
    return model


def check_scored(folder, results, model, sample):
    alone, calls = folder / f"{sample}.vcf.gz", results / sample / f"{sample}.vcf.gz"
    options = "-f", results / "simulated/reference.fa", "--model", model, "--filter-at", 0.05
    tool("context", "predict", "-o", alone, *options, calls)
    assert vcf_lines(results / sample / f"{sample}.context.vcf.gz") == vcf_lines(alone)
    assert any("\tPWRONG\t" in line for line in records(alone))


@pytest.mark.thorough
def test_gene_priors_need_no_samplesheet_and_take_a_model_file(tmp_path):
    (model := tmp_path / "my model.py").write_text("raise RuntimeError('it was staged')\n")
    run = pipeline(
        tmp_path,
        *("--gene_response", TABLES[0], "--gene_features", TABLES[1]),
        *("--gene_model", model),
    )
    assert (run.status, set(processes(run))) == (1, {"VERSIONS", "GENES"})
    assert "it was staged" in run.output


@pytest.mark.thorough
def test_training_needs_a_truth_and_scoring_a_model(tmp_path):
    (tmp_path / "new.bam").touch()
    (tmp_path / "ref.fa").touch()
    sheet = write_sheet(tmp_path / "s.csv", ("new", "new.bam"))
    given = "--input", sheet, "--fasta", "ref.fa"
    run = pipeline(tmp_path, *given, "--context")
    assert only_checked(run), run.output
    assert "--context: learns from samples with a truth" in run.output

    run = pipeline(tmp_path, *given, "--context_model", sheet)
    assert (run.status, run.tasks) == (1, [])
    assert "s.csv: is not a context model" in run.output
