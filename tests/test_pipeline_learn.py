"""The steps that learn, run by the real Nextflow."""

import numpy as np
import pytest
from nextflow_runs import STRICT, pipeline, processes, records, succeeded, tool
from prior_files import assert_same_file

from bcaller.formats.reference import Reference
from bcaller.prior.schema import Prior


@pytest.fixture
def tables(tmp_path):
    chance = np.random.default_rng(0)
    feature = chance.normal(size=300)
    observed = chance.poisson(10 * np.exp(feature / 2))
    response, features = tmp_path / "it's counts.tsv", tmp_path / "features.tsv"
    response.write_text(
        "name\tchrom\tobserved\texpected\n"
        + "".join(f"g{gene}\t{gene % 10 + 1}\t{count}\t10\n" for gene, count in enumerate(observed))
    )
    features.write_text("name\tx\n" + "".join(f"g{gene}\t{x}\n" for gene, x in enumerate(feature)))
    return response, features


def test_a_learned_prior_and_gene_priors_are_those_of_the_tools(tmp_path, tables):
    data, results, track = tmp_path / "data", tmp_path / "results", tmp_path / "my track.bed"
    tool("simulate", "-o", data, "--length", 24000, "--panel-size", 30)
    fasta, population = data / "reference.fa", data / "population.vcf.gz"
    reference = Reference(fasta)
    track.write_text(f"{reference.names[0]}\t1000\t9000\n")
    learning, genes = ["--learn", "--window", 200], ["--gene_column", "name"]
    run = pipeline(
        tmp_path,
        *("--input", data / "samples.csv", "--fasta", fasta, "--population", population),
        *(*learning, "--tracks", track, *genes, "--gene_model", "gamma-poisson"),
        *("--gene_response", tables[0], "--gene_features", tables[1]),
        **STRICT,
    )
    ran = processes(succeeded(run))
    assert [ran[name] for name in ("PRIOR_PART", "PRIOR", "LEARNED_PRIOR")] == [2, 0, 1]
    assert "bcaller: learned from" in run.output

    prior, calls = tmp_path / "alone.h5", tmp_path / "alone.vcf.gz"
    tool("prior", "-f", fasta, "-o", prior, *learning, "--track", track, population)
    assert_same_file(*(Prior(each, reference) for each in (results / "prior.h5", prior)))
    tool("call", "-f", fasta, "-o", calls, "--prior", prior, data / "sample1.bam")
    assert records(results / "sample1/sample1.vcf.gz") == records(calls)

    tool("genes", "-o", tmp_path / "genes", "--model", "gamma-poisson", *genes, *tables)
    published = {path.name for path in (results / "genes").iterdir()}
    assert published == {path.name for path in tmp_path.glob("genes.*")}
    name = "genes.per_gene_estimates.tsv"
    assert (results / "genes" / name).read_text() == (tmp_path / name).read_text()


def test_gene_priors_need_no_samplesheet_and_take_a_model_file(tmp_path, tables):
    (model := tmp_path / "my model.py").write_text("raise RuntimeError('it was staged')\n")
    run = pipeline(
        tmp_path,
        *("--gene_response", tables[0], "--gene_features", tables[1]),
        *("--gene_column", "name", "--gene_model", model),
    )
    assert (run.status, set(processes(run))) == (1, {"VERSIONS", "GENES"})
    assert "it was staged" in run.output
