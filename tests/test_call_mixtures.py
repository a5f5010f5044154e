"""Polyploids, pools, haploid mixtures, and fractions from realigned haplotypes."""

import json

import numpy as np
import pytest
from libraries import Haplotype, plain_genome, sequenced, write_sample
from planted import Genome, deletion, insertion, records, snp

from bcaller.cli.main import main

LENGTH, DEEP = 30_000, ("--model", "low-frequency")
BASES = plain_genome(LENGTH, 3)
KINDS = (snp, lambda *at: deletion(*at, 2), lambda *at: insertion(*at, 3))


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("mixtures"), {"chr1": BASES, "chrM": BASES[:9000]})


def mixture(genome, shares, depth, contig="chr1", sample="s", seed=0):
    """`shares` pairs lists of variants with the share of molecules that have them."""
    rng, pairs = np.random.default_rng(seed), []
    for variants, share in shares:
        start, end = variants[0][0] - 600, variants[-1][0] + 600
        for carried, part in ((variants, share), ((), 1 - share)):
            pairs += Haplotype(contig, BASES, start, end, carried).sheared(rng, depth * part)
    return write_sample(genome, sequenced(rng, pairs), sample=sample)


def spaced(count):
    return [KINDS[number % 3](BASES, 1000 + 1300 * number) for number in range(count)]


def numbers(text):
    return [float(each) for each in text.split(",")]


@pytest.mark.parametrize(("ploidy", "depth"), [(3, 120), (4, 200), (4, 3000), (8, 900), (12, 2500)])
def test_every_dosage_is_called(genome, ploidy, depth):
    truth = dict(zip(spaced(ploidy), range(1, ploidy + 1), strict=True))
    reads = mixture(genome, [([each], copies / ploidy) for each, copies in truth.items()], depth)
    found = genome.call(reads, "--ploidy", ploidy)
    expected = {
        each: "/".join("0" * (ploidy - copies) + "1" * copies) for each, copies in truth.items()
    }
    assert {each.variant: each.call["GT"] for each in found if each.filter == "PASS"} == expected
    for each in found:
        assert (each.info["AC"], each.info["AN"]) == (str(truth[each.variant]), str(ploidy))
        assert numbers(each.call["PL"]).index(0) == truth[each.variant]


def test_a_shallow_polyploid_has_its_one_copy_alleles_and_doubts_its_dosages(genome):
    variants = [snp(BASES, 1000 + 1300 * number) for number in range(20)]
    reads = mixture(genome, [([each], 1 / 8) for each in variants], 40)
    found = genome.call(reads, "--ploidy", 8)
    assert len({each.variant for each in found if "1" in each.call["GT"]} & set(variants)) >= 17
    assert max(int(each.call["GQ"]) for each in found) < 20


def test_a_polyploid_s_gvcf_and_report(genome, tmp_path):
    reads, gvcf = mixture(genome, [(spaced(1), 0.25)], 100), genome.path(".vcf.gz")
    bed = genome.text("chr1\t1100\t1400\n")
    vcf = genome.run(
        "call", reads, "--ploidy", 4, "--gvcf", gvcf, "--haploid-regions", bed, "-r", "chr1"
    )
    (site,) = [each for each in records(genome.bcftools("view", gvcf)) if each.alt != "<*>"]
    assert (site.gt, len(site.call["PL"].split(","))) == ("0/0/0/1", 15)
    blocks = {each.call["GT"]: each.call for each in records(gvcf) if each.alt == "<*>"}
    assert {name: len(call["PL"].split(",")) for name, call in blocks.items()} == {
        "./././.": 1,
        "0/0/0/0": 5,
        "0": 2,
    }
    assert main(["report", "--json-only", "-o", str(tmp_path / "r"), str(vcf)]) == 0
    assert (
        json.loads((tmp_path / "r.json").read_text())["samples"]["s"]["calls"]["heterozygous"] == 1
    )


def test_counts_must_be_fine_enough_for_the_ploidy(genome, capsys):
    counts = genome.run("count", mixture(genome, [(spaced(1), 0.25)], 100))
    assert [each.gt for each in genome.call(counts, "--ploidy", 4)] == ["0/0/0/1"]
    assert "count with --model genotype --ploidy 8" in genome.refusal(capsys, counts, "--ploidy", 8)


def test_a_pool_is_called_by_fraction(genome):
    truth = dict(zip(spaced(5), (1, 2, 5, 20, 40), strict=True))
    reads = mixture(genome, [([each], copies / 40) for each, copies in truth.items()], 3000)
    found = genome.call(reads, "--ploidy", 40)
    assert [each.variant for each in found] == list(truth)
    for each in found:
        alleles = each.call["GT"].split("/")
        assert (len(alleles), alleles.count("1")) == (int(each.info["AN"]), int(each.info["AC"]))
        assert (len(alleles), alleles.count("1")) == (
            40,
            pytest.approx(truth[each.variant], rel=0.06),
        )


@pytest.mark.parametrize(("contig", "options"), [("chrM", []), ("chr1", ["--ploidy", 1])])
def test_a_haploid_mixture_has_a_fraction_in_each_sample(genome, contig, options):
    variants = [snp(BASES, 1000 + 1300 * number) for number in range(5)]
    shares = {"a": (0.05, 0.15, 0.47, 0.93, 1), "b": (0, 0.3, 0, 1, 0.06)}
    files = [
        mixture(
            genome,
            [([each], share) for each, share in zip(variants, own, strict=True)],
            1200,
            contig,
            name,
        )
        for name, own in shares.items()
    ]
    for found, expected in (
        (genome.call(files[0], *options), [shares["a"]]),
        (genome.call(*files, *options, "--variants-only"), list(shares.values())),
    ):
        assert [each.variant for each in found] == variants
        assert [each.filter for each in found] == ["Mixture"] * 3 + ["PASS"] * 2
        fractions = [[float(call["AF"]) for call in each.samples] for each in found]
        assert np.transpose(fractions) == pytest.approx(np.array(expected), abs=0.02)
    assert [call["FT"] for call in found[0].samples + found[4].samples] == [
        "Mixture",
        "PASS",
        "PASS",
        "Mixture",
    ]


@pytest.mark.parametrize("depth", [200, 1000])
def test_no_share_of_a_haploid_falls_between_minor_and_mixed(genome, depth):
    shares = [0.06, 0.07, 0.08, 0.09, 0.1, 0.12, 0.15, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.92, 0.95]
    truth = {snp(BASES, 1000 + 1300 * number): share for number, share in enumerate(shares)}
    reads = mixture(genome, [([each], share) for each, share in truth.items()], depth)
    found = {each.variant: float(each.call["AF"]) for each in genome.call(reads, "--ploidy", 1)}
    assert found == pytest.approx(truth, abs=0.07)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
def test_a_long_indel_s_fraction_is_unbiased(genome, share):
    def duplication(bases, pos, size):
        pos, ref, _ = deletion(bases, pos, size)
        return pos, ref[0], ref

    shapes = [(make, size) for make in (deletion, insertion, duplication) for size in (20, 60)]
    variants = [
        make(BASES, 1000 + 1400 * number, size) for number, (make, size) in enumerate(shapes)
    ]
    found = genome.call(*DEEP, mixture(genome, [([each], share) for each in variants], 2500))
    assert [each.variant for each in found] == variants
    odds = np.array([float(each.call["AF"]) for each in found])
    assert odds / (1 - odds) == pytest.approx(share / (1 - share), rel=0.3 if share < 0.1 else 0.15)


def test_linked_changes_are_one_phase_set_or_one_record(genome):
    cluster = [snp(BASES, 1000 + 6 * step) for step in range(6)]
    replacement = [deletion(BASES, 3000, 13), snp(BASES, 3016), snp(BASES, 3017)]
    reads = mixture(genome, [(cluster, 0.15), (replacement, 0.1)], 600)
    found = genome.call(*DEEP, reads)
    assert [each.variant for each in found][:6] == cluster
    assert {(each.call["GT"], each.call["PS"]) for each in found} == {
        ("0|1", "1000"),
        ("0|1", str(found[6].pos)),
    }
    merged = genome.run("call", *DEEP, reads, "--merge-nearby", 6)
    assert [len(each.ref) - len(each.alt) for each in records(merged)] == [0, 13]
    assert genome.haplotypes(merged) == genome.haplotypes(genome.run("call", *DEEP, reads))


def test_changes_on_different_molecules_are_not_linked(genome):
    rng, (one, other) = np.random.default_rng(1), (snp(BASES, at) for at in (1000, 1003))
    depths = ([one], 60), ([other], 60), ([], 500)
    pairs = [
        pair
        for own, depth in depths
        for pair in Haplotype("chr1", BASES, 400, 1600, own).sheared(rng, depth)
    ]
    found = genome.call(*DEEP, write_sample(genome, sequenced(rng, pairs)), "--merge-nearby", 6)
    assert [(each.variant, each.call["GT"]) for each in found] == [(one, "0/1"), (other, "0/1")]


@pytest.fixture(scope="module")
def plasmas(genome):
    shares = {"early": (0.05, 0.02, 0), "late": (0, 0.2, 0.04)}
    return [
        mixture(
            genome,
            [([each], share) for each, share in zip(spaced(3), own, strict=True)],
            1000,
            sample=name,
        )
        for name, own in shares.items()
    ], np.array(list(shares.values()))


def test_several_samples_each_have_a_fraction_at_every_allele(genome, plasmas):
    files, shares = plasmas
    for inputs in (files, [genome.run("count", *DEEP, each) for each in files]):
        found = genome.call(*DEEP, *inputs)
        assert [(each.variant, each.filter) for each in found] == [
            (each, "PASS") for each in spaced(3)
        ]
        fractions = [[float(call["AF"]) for call in each.samples] for each in found]
        assert np.transpose(fractions) == pytest.approx(shares, abs=0.012)
        assert [[call["GT"] == "0/1" for call in each.samples] for each in found] == (
            shares.T > 0
        ).tolist()
        assert min(int(call["DP"]) for each in found for call in each.samples) > 800


def test_given_alleles_callable_regions_and_explain_work_for_fractions(genome, plasmas, capsys):
    reads, uncovered = plasmas[0][0], snp(BASES, 20_000)
    asked = [*spaced(3), (*uncovered[:2], f"{uncovered[2]},<DEL>")]
    sites = ["--alleles", genome.sites(asked)]
    found = genome.call(*DEEP, reads, *sites)
    assert [(each.id, each.call["GT"]) for each in found] == [
        *(("id0", "0/1"), ("id1", "0/1"), ("id2", "0/0"), ("id3", "./."), ("id3", "./."))
    ]
    assert found == genome.call(*DEEP, genome.run("count", *DEEP, reads, *sites))

    beds = []
    for model in ("genotype", "low-frequency", "beta"):
        genome.call("--model", model, reads, "--callable", bed := genome.path(".bed"))
        beds.append(bed.read_text())
        capsys.readouterr()
        assert (
            main(["explain", "-f", str(genome.fasta), "--model", model, "chr1:1000", str(reads)])
            == 0
        )
        said = capsys.readouterr().out
        assert "1000 {1}>{2}".format(*asked[0]) in said
        assert ("Called." in said) == (model != "genotype")
    assert beds[0] == beds[1] == beds[2] != ""


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_an_allele_that_a_normal_has_too_is_not_somatic(genome, share):
    variants = spaced(3)
    reads = mixture(genome, [([each], share) for each in variants], 600)
    normal = mixture(
        genome,
        [([each], share * (each != variants[0])) for each in variants],
        600,
        sample="n",
        seed=1,
    )
    found = genome.call(*DEEP, reads, "--normal", normal)
    assert [each.variant for each in found if "GERMLINE" not in each.info] == variants[:1]
