"""Ploidy, gVCFs, given alleles and joint calling through the real Nextflow, beside the tool."""

import json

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
    vcf_lines,
    write_sheet,
)

SEXES = {"z=1": "male", AWKWARD: "female", "@a": ""}  # out of alphabetical order


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three samples' reads, under their names, on chr1 and chrX."""
    folder = tmp_path_factory.mktemp("cohort")
    tool("simulate", "-o", folder / "first", "--length", 16000, "--panel-size", 2)
    fasta = folder / "ref.fa"
    fasta.write_text((folder / "first/reference.fa").read_text().replace(">chr2", ">chrX"))
    tool("simulate", "-o", folder, "-f", fasta, "--panel-size", 30, "--samples", 3, "--depth", 12)
    tool("prior", "-f", fasta, "-o", folder / "prior.h5", folder / "population.vcf.gz")
    return folder


def genotypes(path, contig, column=0):
    fields = (line.split("\t") for line in records(path))
    return {int(row[1]): row[9 + column].split(":")[0] for row in fields if row[0] == contig}


def test_sexes_gvcfs_and_the_cohort_are_the_tools(tmp_path, data):
    (tmp_path / "p r.bed").write_text("chrX\t0\t5000\n")
    (tmp_path / "one.bed").write_text("chr1\t0\t4000\n")
    bams = [data / f"sample{number}.bam" for number in (1, 2, 3)]
    truths = ["", data / "sample2.truth.vcf.gz", ""]
    sheet = write_sheet(
        tmp_path / "s.csv", *zip(SEXES, bams, truths, [""] * 3, ["XY", "F", "NA"], strict=True)
    )
    common = ["--fasta", data / "ref.fa", "--prior", data / "prior.h5"]
    common += ["--par", tmp_path / "p r.bed"]
    options = ["--haploid_regions", "one.bed", "--shard_size", "8kb", "--joint", "--gvcf"]
    options += ["--callable", "--callable_depth", 10]
    run = succeeded(pipeline(tmp_path, "--input", sheet, *common, *options, **STRICT))
    assert [processes(run)[name] for name in ("LIST_ALLELES", "RECOUNT")] == [4, 12]

    results, alone = tmp_path / "results", tmp_path / "alone.vcf.gz"
    common += ["--haploid-regions", tmp_path / "one.bed", "-o", alone]
    gvcf, bed = tmp_path / "alone.g.vcf.gz", tmp_path / "alone.bed"
    for (name, sex), reads in zip(SEXES.items(), bams, strict=True):
        extras = ["--gvcf", gvcf, "--callable", bed, "--callable-depth", 10]
        tool("call", *common, *extras, f"--sample={name}", *[f"--sex={sex}"] * bool(sex), reads)
        assert vcf_lines(results / name / f"{name}.vcf.gz") == vcf_lines(alone)
        assert vcf_lines(results / name / f"{name}.g.vcf.gz") == vcf_lines(gvcf)
        assert (results / name / f"{name}.callable.bed").read_text() == bed.read_text() != ""

    cohort = results / "cohort" / "cohort.vcf.gz"
    assert vcf_lines(cohort)[-len(records(cohort)) - 1].split("\t")[9:] == list(SEXES)
    male = genotypes(cohort, "chrX")
    assert {(at <= 5000, len(call)) for at, call in male.items()} == {(True, 3), (False, 1)}
    sexes = ("--sex=sample1=male", "--sex=sample2=female")
    tool("call", *common, *sexes, "--variants-only", *bams)
    assert records(cohort) == records(alone)
    for folder in ("evaluation", "joint_evaluation"):
        summary = json.loads((results / AWKWARD / folder / "summary.json").read_text())
        assert summary["snp"]["f1"] > 0.6  # the truth is diploid throughout
    assert not list(tmp_path.rglob("INJECTED"))


@pytest.mark.thorough
def test_given_alleles_get_one_record_each_alone_and_jointly(tmp_path, data):
    bams = {name: data / f"{name}.bam" for name in ("sample2", "sample1")}
    sheet, listed = write_sheet(tmp_path / "s.csv", *bams.items()), data / "population.vcf.gz"
    common = ["--fasta", data / "ref.fa", "--alleles", listed, "--ploidy", 1]
    run = succeeded(pipeline(tmp_path, "--input", sheet, *common, "--joint", "--shard_size", "8kb"))
    assert "RECOUNT" not in processes(run)
    alone = tmp_path / "alone.vcf.gz"
    for name, reads in (("cohort", bams.values()), ("sample1", [bams["sample1"]])):
        tool("call", "-o", alone, *common, *reads)
        assert vcf_lines(tmp_path / "results" / name / f"{name}.vcf.gz") == vcf_lines(alone)
        assert len(records(alone)) == len(records(listed))


@pytest.mark.thorough
def test_the_beta_model_refuses_a_sex_before_any_work(tmp_path, data):
    sheet = write_sheet(tmp_path / "s.csv", ("s", data / "sample1.bam", "", "", "m"))
    run = pipeline(tmp_path, "--input", sheet, "--fasta", data / "ref.fa", "--model", "beta")
    assert only_checked(run), run.output
    assert "s.csv, line 2: gives a sex, and --model beta has no ploidy" in run.output
