"""Tumour models, trained and applied by the real Nextflow on its own simulation."""

import csv

import pyarrow.parquet as pq
from nextflow_runs import STRICT, figures, pipeline, processes, succeeded, tool


def test_scattered_reads_and_the_spectrum_get_what_the_tools_give_alone(tmp_path):
    given = "-profile", "test_somatic", "--tumor_fraction", 0.5
    run = succeeded(pipeline(tmp_path, *given, report=True, **STRICT))
    assert processes(run)["TUMOR_CLASSIFY"] == 2

    results = tmp_path / "results"
    own, models, data = results / "sample1/sample1", results / "tumor", results / "simulated"
    fasta, calls = ("-f", data / "reference.fa"), own.with_suffix(".vcf.gz")
    assert {path.name for path in models.iterdir()} == {
        *("spectra.tsv", "spectra.model.json", "reads.model.json", "reads.scores.tsv"),
        *("reads.confusion.tsv", "reads.confusion.png", "reads.activations.tsv"),
        *("reads.patterns.tsv", "reads.patterns.png"),
    }

    alone = tmp_path / "alone"
    options = "--model", models / "reads.model.json", "--fraction", 0.5
    masks = "--prior", results / "prior.h5", "--germline", calls
    reads = own.with_suffix(".consensus.bam")
    tool("tumor", "classify", *fasta, "-o", f"{alone}.tumor", *options, *masks, reads)
    tool("tumor", "spectrum", *fasta, "-o", f"{alone}.spectrum.tsv", calls)
    scattered, whole = (pq.read_table(f"{each}.tumor.reads.parquet") for each in (own, alone))
    assert scattered.to_pydict() == whole.to_pydict()
    assert "uv" in whole["predicted"].to_pylist()
    for kind in (".tumor.classes.tsv", ".spectrum.tsv"):
        assert own.with_suffix(kind).read_text() == alone.with_suffix(kind).read_text()
    assert own.with_suffix(".spectrum.png").read_bytes().startswith(b"\x89PNG")
    with own.with_suffix(".tumor.type.tsv").open() as handle:
        (row,) = csv.DictReader(handle, delimiter="\t")
    assert (row["sample"], row["predicted"]) == ("sample1", "uv")

    shown = figures(results)["samples"]["sample1"]
    assert shown["tumor_type"]["predicted"] == "uv"
    assert sum(shown["tumor_reads"].values()) == whole.num_rows
    assert shown["umi"]["reads_written"] == sum(shown["reads"].values())
    page = (results / "report.html").read_text()
    assert all(name in page for name in ("Allele fractions", "Family sizes", "From single reads"))


def test_spectra_of_genotype_calls_are_refused_before_any_counting(tmp_path):
    run = pipeline(tmp_path, "--simulate", "--simulate_tumor")
    assert (run.status, set(run.tasks) - {"VERSIONS"}) == (1, {"SIMULATE", "CHECK_SAMPLESHEET"})
    assert "mutation spectra: exclude each other; use --model low-frequency" in run.output
