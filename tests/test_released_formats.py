"""Files that released versions stored still open, whole. tests/released/make-v1 made them."""

import csv
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from bcaller.cli.main import main
from bcaller.consensus.schema import read_metrics
from bcaller.evidence.profile import read_profile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.models.fraction.noise import Noise
from bcaller.prior.schema import Prior

STORED = Path(__file__).parent / "released" / "v1"
KNOWN = "-f reference.fa --prior prior.h5"
CLEAR_GQ = 50


@pytest.fixture(autouse=True)
def _among_the_files(tmp_path, monkeypatch):
    for path in STORED.iterdir():
        if path.suffix == ".gz":
            (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        else:
            shutil.copy(path, tmp_path)
    (tmp_path / "few.bam.bai").touch()
    monkeypatch.chdir(tmp_path)


def bcaller(line):
    assert main(line.split()) == 0


def text_of(name):
    data = Path(name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def table(name):
    return list(csv.DictReader(text_of(name).splitlines(), delimiter="\t"))


def passing(name):
    """By site and alleles: INFO, then each sample's fields."""
    found = {}
    for row in (line.split("\t") for line in text_of(name).splitlines() if line[0] != "#"):
        if row[6] == "PASS":
            info = dict(each.partition("=")[::2] for each in row[7].split(";"))
            samples = [
                dict(zip(row[8].split(":"), each.split(":"), strict=False)) for each in row[9:]
            ]
            found[row[0], int(row[1]), row[3], row[4]] = info, *samples
    return found


def alleles_of(sample):
    return sorted(sample["GT"].replace("|", "/").split("/"))


@pytest.mark.parametrize(
    ("name", "words", "least"),
    [
        ("genotype", f"{KNOWN} genotype.parquet", 20),
        ("genotype", "-f reference.fa genotype.parquet", 20),
        ("genotype", "-f reference.fa --prior haplotypes.h5 genotype.parquet", 20),
        ("genotype", "-f reference.fa --prior learned.h5 genotype.parquet", 20),
        ("cohort", f"{KNOWN} cohort1.parquet cohort2.parquet", 20),
        ("beta", f"{KNOWN} --model beta beta.parquet", 10),
    ],
)
def test_counts_give_the_clear_genotypes(name, words, least):
    bcaller(f"call -o now.vcf.gz {words}")
    then, now = passing(f"{name}.records.tsv"), passing("now.vcf.gz")
    clear = [
        site
        for site, (_, *samples) in then.items()
        if all(int(sample["GQ"]) >= CLEAR_GQ for sample in samples)
        and any(set(alleles_of(sample)) != {"0"} for sample in samples)
        and all(int(sample["AD"].split(",")[1]) not in (1, 2) for sample in samples)
    ]
    assert len(clear) >= least
    for site in clear:
        for old, new in zip(then[site][1:], now[site][1:], strict=True):
            assert alleles_of(new) == alleles_of(old), site
            assert int(new["DP"]) == pytest.approx(int(old["DP"]), abs=2), site
    assert len(now.keys() - then.keys()) <= 1


def test_counts_keep_their_reference_blocks():
    bcaller(f"call {KNOWN} -o now.vcf.gz --callable now.bed genotype.parquet")
    rows = [line.split() for line in text_of("now.bed").splitlines()]
    assert 11_500 < sum(int(end) - int(start) for _, start, end in rows) < 12_000


def test_low_frequency_counts_give_the_fractions():
    bcaller("call -f reference.fa -o now.vcf.gz --model low-frequency low-frequency.parquet")
    then, now = passing("low-frequency.records.tsv"), passing("now.vcf.gz")
    assert len(then) == 10
    assert now.keys() == then.keys()
    for site, (_, old) in then.items():
        assert now[site][1]["GT"] == old["GT"]
        assert float(now[site][1]["AF"]) == pytest.approx(float(old["AF"]), rel=0.1)


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("--ploidy 4 genotype.parquet", "two copies only; count with --model genotype --ploidy 4"),
        ("--ploidy 50 genotype.parquet", "count with --model genotype --ploidy 50"),
        ("--model low-frequency --callable now.bed low-frequency.parquet", "count it again"),
    ],
)
def test_a_model_that_needs_more_than_the_counts_hold_names_the_remedy(words, remedy, capsys):
    assert main(f"call -f reference.fa -o now.vcf.gz {words}".split()) == 1
    assert remedy in capsys.readouterr().err


def test_counts_serve_as_a_haploid_a_normal_and_for_explain(capsys):
    bcaller("call -f reference.fa -o now.vcf.gz --ploidy 1 genotype.parquet")
    assert {sample["GT"] for _, sample in passing("now.vcf.gz").values()} == {"1"}
    deep = "-f reference.fa --model low-frequency"
    bcaller(f"call {deep} -o now.vcf.gz --normal low-frequency.parquet few.bam")
    assert all("GERMLINE" in info for info, _ in passing("now.vcf.gz").values())
    for name, options in (("genotype", KNOWN), ("low-frequency", deep)):
        contig, pos, ref, alt = next(iter(passing(f"{name}.records.tsv")))
        bcaller(f"explain {options} {contig}:{pos} {name}.parquet")
        assert f"{pos} {ref}>{alt}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "model"),
    [("profile.json", "genotype"), ("low-frequency.profile.json", "low-frequency")],
)
def test_profiles(name, model):
    stored, profile = json.loads(text_of(name)), read_profile(Path(name))
    assert (profile.sample, profile.filters.min_mapping_quality) == ("sample1", 5)
    for field in ("mean_depth", "read_length", "base_errors", "damage", "indel_errors"):
        assert getattr(profile, field) == stored[field]
    if model == "low-frequency":
        assert np.allclose(
            Noise.of(profile).cell_rates, stored["low_frequency"]["cell_rates"], atol=0
        )
    bcaller(f"call -f reference.fa -o now.vcf.gz --model {model} --profile {name} few.bam")
    assert len(passing("now.vcf.gz")) >= 2  # these few reads are of variants spiked in at a half


def prior_of(name):
    return Prior(Path(name), Reference(Path("reference.fa")))


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("name", ["prior.h5", "haplotypes.h5"])
def test_priors_keep_their_alleles(name, merged):
    if merged:
        bcaller(f"prior -f reference.fa -o merged.h5 {name}")
    prior = prior_of("merged.h5" if merged else name)
    known = [prior.known(Span(contig, 0, 6000)) for contig in (0, 1)]
    assert [(len(each.alleles), each.counts.sum()) for each in known] == [(37, 446), (32, 305)]
    assert {*known[0].totals, *known[1].totals} == {60}
    assert known[0].counts[known[0].alleles["position"] == 280].tolist() == [13]
    assert prior.has_haplotypes == (name == "haplotypes.h5")


def test_a_prior_keeps_its_rates():
    prior, places = prior_of("prior.h5"), np.array([100, 5500])
    assert prior.mutation_rates(0, places) == pytest.approx([0.00133, 0.000157], rel=0.01)
    assert prior.local(1, places).snp_factor == pytest.approx([0.973, 1.02], abs=0.006)


def test_a_prior_keeps_its_haplotypes_and_map():
    prior, span = prior_of("haplotypes.h5"), Span(0, 0, 6000)
    panel = prior.panel(span)
    assert panel.haplotypes == 60
    assert np.unpackbits(panel.bits, axis=1).sum(1).tolist() == prior.known(span).counts.tolist()
    places = np.array([0, 3000, 4500])
    assert prior.centimorgans(0, places) == pytest.approx([0, 0.03, 0.06], abs=1e-4)
    assert prior.centimorgans(1, places) == pytest.approx([0, 0.003, 0.0045], abs=1e-4)


def test_a_learned_prior():
    prior = prior_of("learned.h5")
    assert prior.window == 200
    assert sum(len(prior.known(Span(contig, 0, 6000)).alleles) for contig in (0, 1)) == 226
    factors = prior.local(0, np.array([100, 1100, 2100])).snp_factor
    assert factors == pytest.approx([1.07047, 0.96599, 0.9699], abs=1e-4)


def test_consensus_metrics():
    metrics = read_metrics(Path("consensus.json"))
    assert (metrics.sample, metrics.duplex, metrics.reads_written) == ("sample1", True, 554)
    assert (metrics.molecules, metrics.duplex_molecules) == (405, 277)
    assert +metrics.reads == {"used": 3360, "single_strand": 722, "minority_alignment": 6}
    assert (metrics.family_sizes[1], metrics.family_sizes.total()) == (170, 682)


def holds(whole, part):
    if not isinstance(part, dict):
        return whole == part
    return all(key in whole and holds(whole[key], value) for key, value in part.items())


def test_a_report_is_shown_again_with_every_figure():
    bcaller("report -o now report.json")
    then, now = json.loads(text_of("report.json")), json.loads(text_of("now.json"))
    assert then["samples"]["sample1"].keys() == {"calls", "evaluation", "depth", "reads", "umi"}
    assert holds(now, {key: then[key] for key in ("samples", "run")})
    assert "sample1" in text_of("now.html")


def test_a_report_reads_the_other_stored_files():
    bcaller("report -o now --json-only genotype.parquet consensus.json few.classes.tsv")
    now = json.loads(text_of("now.json"))["samples"]["sample1"]
    assert (now["reads"]["used"], now["umi"]["molecules"]) == (2258, 405)
    assert sum(now["tumor_reads"].values()) == 88


def assert_same_numbers(now, then, columns):
    for column in columns:
        expected = [float(row[column]) for row in table(then)]
        assert len(set(expected)) > 1
        assert [float(row[column]) for row in table(now)] == pytest.approx(expected, rel=1e-3)


def test_per_read_classes():
    bcaller("tumor merge -o now few.reads.parquet")
    then, now = pq.read_table("few.reads.parquet"), pq.read_table("now.reads.parquet")
    assert len(then) == 88
    assert now.select(then.column_names).to_pylist() == then.to_pylist()
    assert_same_numbers("now.classes.tsv", "few.classes.tsv", ["reads", "summed_probability"])


def test_the_tumour_model_of_reads():
    bcaller(f"tumor classify {KNOWN} -o now --model tumor-reads.model.json few.bam")
    assert_same_numbers("now.classes.tsv", "few.classes.tsv", ["reads", "summed_probability"])


def test_the_tumour_model_of_spectra():
    bcaller("tumor predict-spectra -o now.tsv --model tumor-spectra.model.json spectra.tsv")
    assert [row["predicted"] for row in table("now.tsv")] == ["smoking"] * 3 + ["uv"] * 3
    assert_same_numbers("now.tsv", "spectra.predicted.tsv", ["smoking", "uv"])


def test_the_gene_model():
    bcaller("genes -o now --trained genes.model.json genes.features.tsv")
    assert_same_numbers("now.per_gene_estimates.tsv", "genes.predicted.tsv", ["mean", "shape"])


@pytest.mark.parametrize("preset", ["default", "contextnn"])
def test_the_context_models(preset):
    bcaller(f"context predict -f reference.fa -o now.vcf --model context-{preset}.json sample1.vcf")
    then, now = (
        {
            site: float(info["PWRONG"])
            for site, (info, _) in passing(name).items()
            if "PWRONG" in info
        }
        for name in (f"context-{preset}.records.tsv", "now.vcf")
    )
    assert min(then.values()) < 0.3 < 0.7 < max(then.values())
    assert now == pytest.approx(then, abs=1e-3)
