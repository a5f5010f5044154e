"""Faults that only some kinds of sample show: amplicons, panels, haploids, cohorts and priors."""

import json

import numpy as np
import pytest
from libraries import Haplotype, plain_genome, sequenced, stray_pairs, write_sample
from planted import Genome, deletion, genotypes, insertion, reads_from, records, snp

from bcaller.cli.main import main

BASES = plain_genome(60_000, 3)


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, {"chr1": BASES, "chrM": plain_genome(3000, 4)})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def amplicon(start, variants, carriers, others):
    return [
        *Haplotype("chr1", BASES, start, start + 330, variants).amplified(carriers),
        *Haplotype("chr1", BASES, start, start + 330).amplified(others),
    ]


@pytest.mark.parametrize("depth", [100, 3000])
def test_the_verdict_on_a_share_does_not_change_with_depth(genome, rng, depth):
    verdicts = {0.11: "0/0", 0.3: "0/1", 0.43: "0/1", 0.57: "0/1", 0.72: "0/1", 0.92: "1/1"}
    pairs, expected = [], {}
    for number, (share, verdict) in enumerate(verdicts.items()):
        variant, carriers = snp(BASES, 1060 + 1000 * number), round(depth * share)
        pairs += amplicon(1000 + 1000 * number, [variant], carriers, depth - carriers)
        expected[variant] = verdict
    found = genome.call(write_sample(genome, sequenced(rng, pairs)))
    assert {each.variant: each.gt for each in found} == expected
    assert min(int(each.call["GQ"]) for each in found) >= 20


@pytest.mark.parametrize("model", ["genotype", "low-frequency"])
@pytest.mark.parametrize("carriers", [100, 200])
@pytest.mark.parametrize("place", ["after", "sliding in", "before"])
@pytest.mark.parametrize("kind", ["deletion", "insertion"])
def test_an_indel_that_touches_a_primer(tmp_path, rng, kind, place, carriers, model):
    pos = {"after": 1024, "sliding in": 1021, "before": 1306 - 3 * (kind == "deletion")}[place]
    unit = "CAG" * (3 if place == "sliding in" else 1)
    bases = BASES[: pos - 1] + f"T{unit}T" + BASES[pos + len(unit) + 1 : 3000]
    variant = (pos, "TCAG", "T") if kind == "deletion" else (pos, "T", "TCAG")
    genome = Genome(tmp_path, {"chr1": bases})
    pairs = Haplotype("chr1", bases, 1000, 1330, [variant]).amplified(carriers)
    pairs += Haplotype("chr1", bases, 1000, 1330).amplified(200 - carriers)
    primers = genome.text("chr1\t1000\t1024\nchr1\t1306\t1330\n")
    (record,) = genome.call(
        "--model", model, "--primers", primers, write_sample(genome, sequenced(rng, pairs))
    )
    assert (record.variant, record.filter) == (variant, "PASS")
    assert record.gt == ("0/1" if carriers == 100 else "1/1")
    assert list(map(int, record.call["AD"].split(","))) == pytest.approx(
        [200 - carriers, carriers], abs=4
    )


def test_adapter_past_a_short_amplicon_is_no_variant(genome, rng):
    read_through = Haplotype("chr1", BASES, 996, 1150, [snp(BASES, 998), snp(BASES, 1149)])
    pair = read_through.pair(0, 154, False)
    pair = pair._replace(left=pair.right, right=pair.left)
    assert genome.call(write_sample(genome, sequenced(rng, [pair] * 200))) == []


def test_a_panel_is_profiled_on_its_targets(tmp_path, rng):
    bases = plain_genome(20_000_000, 5)
    genome, pairs = Genome(tmp_path, {"chr1": bases}), stray_pairs(rng, "chr1", bases, 3000)
    for start in range(9_000_000, 9_040_000, 4000):
        pairs += Haplotype("chr1", bases, start, start + 900).sheared(rng, 200)
    profile = json.loads(
        genome.run("profile", write_sample(genome, sequenced(rng, pairs))).read_text()
    )
    assert profile["mean_depth"] > 80
    assert profile["duplicated_depth"] is None


def test_targets_on_top_of_a_genome_are_no_duplications(genome, rng):
    pairs, variants = stray_pairs(rng, "chr1", BASES, 6000), []
    for start in range(10_000, 50_000, 10_000):
        variants.append(snp(BASES, start + 250))
        for carried in (variants[-1:], []):
            pairs += Haplotype("chr1", BASES, start - 200, start + 700, carried).sheared(rng, 75)
    bed = genome.text("".join(f"chr1\t{pos - 100}\t{pos + 100}\n" for pos, _, _ in variants))
    found = genome.call("-R", bed, write_sample(genome, sequenced(rng, pairs)))
    assert genotypes(found) == dict.fromkeys(variants, "0/1")


@pytest.mark.parametrize("model", ["genotype", "low-frequency"])
@pytest.mark.parametrize("design", ["thin genome", "exome"])
def test_the_reports_depth_is_over_the_targets_or_the_genome(tmp_path, rng, design, model):
    genome = Genome(tmp_path, {"chr1": BASES + "N" * 60_000})
    pairs, options, expected = stray_pairs(rng, "chr1", BASES, 100), [], 0.5
    if design == "exome":
        starts, expected = range(2000, 58_000, 4000), 30
        for start in starts:
            pairs += Haplotype("chr1", BASES, start - 400, start + 600).sheared(rng, 29.5)
        options = ["--targets", genome.text("".join(f"chr1\t{at}\t{at + 200}\n" for at in starts))]
    bam = write_sample(genome, sequenced(rng, pairs))
    profile = genome.run("profile", bam, "--model", model, *["-R", *options[1:]] * bool(options))
    given = [bam, "--model", model, "--profile", profile, *options]
    shards = [genome.run("count", *given, "-r", part) for part in ("chr1:1-9000", "chr1:9001-")]
    for inputs, error in ((shards, 0.06), ([profile, *shards], 0.06), ([profile], 0.2)):
        assert main(["report", "--json-only", "-o", str(tmp_path / "r"), *map(str, inputs)]) == 0
        depth = json.loads((tmp_path / "r.json").read_text())["samples"]["s"]["depth"]
        assert depth["mean_depth"] == pytest.approx(expected, rel=error)


@pytest.mark.parametrize("depth", [60, 1000])
@pytest.mark.parametrize("share", [0.27, 0.47, 0.6])
def test_a_mixture_in_a_haploid_has_a_record_and_no_confident_genotype(genome, rng, share, depth):
    bases = genome.contigs["chrM"]
    variants = [snp(bases, 1000), deletion(bases, 2000, 4)]
    pairs = stray_pairs(rng, "chr1", BASES, 6000)
    pairs += Haplotype("chrM", bases, 0, 3000, variants).sheared(rng, depth * share)
    pairs += Haplotype("chrM", bases, 0, 3000).sheared(rng, depth * (1 - share))
    gvcf = genome.path(".vcf.gz")
    found = genome.call(write_sample(genome, sequenced(rng, pairs)), "--gvcf", gvcf)
    assert [each.variant for each in found] == variants
    for each in found:
        assert each.filter == "Mixture" or (share < 0.4 and each.filter != "PASS")
        assert int(each.call["GQ"]) < 30
    assert [each.pos for each in records(gvcf) if each.filter != "."] == [
        each.pos for each in found
    ]


@pytest.mark.parametrize(("refs", "alts"), [(16, 11), (12, 8), (20, 12)])
def test_a_prior_does_not_weaken_a_clean_novel_heterozygote(genome, rng, refs, alts):
    variant = snp(BASES, 30_050)
    pairs = []
    for carried, count in (([variant], alts), ([], refs)):
        haplotype = Haplotype("chr1", BASES, 29_700, 30_400, carried)
        pairs += [
            haplotype.pair(230 + at * 4 - at % 2 * 200, 350, at % 4 < 2) for at in range(count)
        ]
    others = [snp(BASES, pos) for pos in range(25, 60_000, 400)]
    prior = genome.run("prior", genome.sites(others, info="AC=60000;AN=200000"))
    bam = write_sample(genome, sequenced(rng, pairs))
    (flat,), (informed,) = genome.call(bam), genome.call(bam, "--prior", prior)
    assert float(informed.info["PRIOR"]) > float(flat.info["PRIOR"]) + 8
    assert informed.gt == "0/1"
    assert int(informed.call["GQ"]) >= max(int(flat.call["GQ"]) - 4, 20)


@pytest.mark.parametrize(
    "haplotypes",
    [
        [[deletion(BASES, 1000, 30)], [snp(BASES, 1018)]],
        [[deletion(BASES, 1000, 10)], [deletion(BASES, 1005, 12)]],
        [[deletion(BASES, 1000, 10)], [insertion(BASES, 1004, 4)]],
        [[deletion(BASES, 1000, 20)], [snp(BASES, 1004), snp(BASES, 1009)]],
    ],
)
def test_ad_counts_a_haplotype_that_has_an_overlapping_allele(genome, haplotypes):
    found = genome.call(genome.bam(reads_from(BASES[:2000], haplotypes, depth=60)))
    assert len(found) >= 2
    for record in found:
        depths = list(map(int, record.call["AD"].split(",")))
        assert sum(depths) <= int(record.call["DP"]) * 1.1
        for allele in record.gt.split("/"):
            assert 0.3 < depths[int(allele)] / sum(depths) < 0.7, record


def test_wrong_reads_in_a_cohort_do_not_confirm_each_other(genome, rng):
    false, rare, common = (snp(BASES, pos) for pos in (1060, 2060, 3060))
    bams = []
    for number in range(40):
        pairs = amplicon(1000, [false], int(number < 2), 5)
        pairs += amplicon(2000, [rare], 4 * (number == 5), 4)
        pairs += amplicon(3000, [common], *((1, 3) if number == 0 else (3 * (number % 2), 3)))
        bams.append(write_sample(genome, sequenced(rng, pairs), sample=f"s{number}"))
    found = genome.call(*bams)
    carriers = {
        each.variant: [at for at, call in enumerate(each.samples) if "1" in call["GT"]]
        for each in found
        if each.filter == "PASS"
    }
    assert carriers == {rare: [5], common: [0, *range(1, 40, 2)]}
