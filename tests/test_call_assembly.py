"""Long alleles, repeats and duplicated sequence, from reads that BWA-MEM aligned."""

import json
import random
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest
from aligned import aligned_bam, needs_bwa, sheared
from planted import Genome, deletion, genotypes, insertion, lines, reads_from, records, snp
from small_files import random_bases, vcf_text, write_vcf

from bcaller.call import cohort
from bcaller.cli.main import main
from bcaller.count.counter import CountOptions

pytestmark = needs_bwa
LOW_FREQUENCY = ("--model", "low-frequency")


def duplication(bases, pos, length):
    pos, ref, alt = deletion(bases, pos, length)
    return pos, alt, ref


def long_alleles(bases):
    kinds = [(deletion, 65), (deletion, 150), (deletion, 400), (deletion, 1000)]
    kinds += [(insertion, 65), (insertion, 150), (insertion, 320)]
    kinds += [(duplication, 45), (duplication, 100), (duplication, 200)]
    return [make(bases, 2040 + 2500 * at, length) for at, (make, length) in enumerate(kinds)]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    bases = random_bases(28_000, 1)
    genome, alleles = Genome(tmp_path_factory.mktemp("long"), {"chr1": bases}), long_alleles(bases)
    reads = sheared(bases, alleles, 20, 1) + sheared(bases, [], 20, 2)
    bam, lacking = aligned_bam(genome, reads), aligned_bam(genome, sheared(bases, [], 30, 3), "t")
    return SimpleNamespace(bases=bases, genome=genome, alleles=alleles, bam=bam, lacking=lacking)


@pytest.mark.parametrize("depth", [30, 300])
@pytest.mark.parametrize("copies", [1, 2])
def test_long_indels_and_duplications_get_their_genotypes(planted, copies, depth):
    haplotypes = [planted.alleles] * copies + [[]] * (2 - copies)
    reads = [
        each
        for seed, own in enumerate(haplotypes)
        for each in sheared(planted.bases, own, depth / 2, seed)
    ]
    found = genotypes(planted.genome.call(aligned_bam(planted.genome, reads)))
    assert found == dict.fromkeys(planted.alleles, "0/1" if copies == 1 else "1/1")


def test_long_gaps_in_cigars_are_assembled_too(planted):
    alleles = planted.alleles[:5]
    bam = planted.genome.bam(reads_from(planted.bases[:14_000], [alleles, []]))
    assert genotypes(planted.genome.call(bam)) == dict.fromkeys(alleles, "0/1")


@pytest.mark.parametrize("fraction", [0.03, 0.3])
def test_the_model_of_fractions_measures_them(planted, fraction):
    reads = sheared(planted.bases, planted.alleles, 600 * fraction, 1)
    reads += sheared(planted.bases, [], 600 * (1 - fraction), 2)
    found = planted.genome.call(*LOW_FREQUENCY, aligned_bam(planted.genome, reads))
    measured = {each.variant: float(each.call["AF"]) for each in found if each.filter == "PASS"}
    assert measured == pytest.approx(dict.fromkeys(planted.alleles, fraction), rel=0.35)


@pytest.mark.parametrize("options", [(), LOW_FREQUENCY])
def test_duplications_in_amplicons(tmp_path, options):
    bases = random_bases(4000, 2)
    alleles = [duplication(bases, 570 + 900 * at, size) for at, size in enumerate((42, 51, 60))]
    reads = []
    for start, (pos, _, alt) in zip(range(500, 3000, 900), alleles, strict=True):
        reads += [
            bases[start : start + 220],
            bases[start : pos - 1] + alt + bases[pos : start + 220],
        ]
    genome = Genome(tmp_path, {"chr1": bases})
    assert genotypes(genome.call(*options, aligned_bam(genome, reads * 150))) == dict.fromkeys(
        alleles, "0/1"
    )


def test_no_cut_changes_a_record(planted, monkeypatch):
    genome = planted.genome
    profile = ("--profile", genome.run("profile", planted.bam))
    whole = lines(genome.run("call", *profile, planted.bam))
    cuts = [0, *(pos + step for pos, _, _ in planted.alleles for step in (-1, 30)), 28_000]
    regions = [f"chr1:{start + 1}-{end}" for start, end in pairwise(cuts)]
    shards = [genome.run("count", *profile, "-r", each, planted.bam) for each in regions]
    assert lines(genome.run("call", *shards)) == whole
    monkeypatch.setattr(cohort, "CountOptions", partial(CountOptions, batch_bytes=1))
    assert lines(genome.run("call", *profile, planted.bam)) == whole


@pytest.mark.parametrize("options", [(), LOW_FREQUENCY])
def test_requested_long_alleles_are_genotyped_either_way(planted, options):
    asked = (*options, "--alleles", planted.genome.sites(planted.alleles))
    for bam, expected in ((planted.bam, "0/1"), (planted.lacking, "0/0")):
        found = {each.variant: each.gt for each in planted.genome.call(*asked, bam)}
        assert found == dict.fromkeys(planted.alleles, expected)


def test_a_cohort_shares_them(planted):
    found = planted.genome.call(planted.bam, planted.lacking)
    assert [each.variant for each in found] == planted.alleles
    assert {(each.gt, each.samples[1]["GT"]) for each in found} == {("0/1", "0/0")}


def test_a_prior_holds_them(planted):
    genome = planted.genome
    rows = [
        ("chr1", *each[:1], ".", *each[1:], ".", ".", "AC=300;AN=1000") for each in planted.alleles
    ]
    prior = genome.run("prior", write_vcf(genome.path(""), vcf_text(genome.lengths, rows)))
    merged = genome.run("prior", prior)
    found = genome.call("--prior", merged, planted.bam)
    assert [each.variant for each in found] == planted.alleles
    assert max(float(each.info["PRIOR"]) for each in found) < 10
    assert not genome.call("--prior", prior, planted.lacking)


def test_they_are_explained_and_evaluated(planted, capsys):
    genome, (pos, _, alt) = planted.genome, planted.alleles[6]
    assert main(["explain", "-f", str(genome.fasta), f"chr1:{pos}", str(planted.bam)]) == 0
    shown = capsys.readouterr().out
    assert "assembled" in shown
    assert f"\t{alt}\t" in shown
    calls, scores = genome.run("call", planted.bam), genome.path("")
    arguments = ("evaluate", "-f", genome.fasta, "-o", scores, "--truth", calls, calls)
    assert main([*map(str, arguments)]) == 0
    assert json.loads((scores / "summary.json").read_text())["indel"]["tp"] == len(planted.alleles)


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    """Repeats of 19 CAGs with a longer allele each, one of 80, and structural variants."""
    bases, alleles = random_bases(30_000, 3), {}
    for at, copies in zip(range(1000, 12_000, 1500), (22, 30, 50, 70, 100, 200), strict=False):
        bases = bases[: at - 3] + "TTT" + "CAG" * 19 + "TTT" + bases[at + 60 :]
        alleles[copies] = at, "T", "T" + "CAG" * (copies - 19)
    bases = bases[:14_000] + "CAG" * 80 + bases[14_240:]
    structural = [deletion(bases, 17_000, 4000), insertion(bases, 25_000, 2000)]
    genome = Genome(tmp_path_factory.mktemp("repeats"), {"chr1": bases})
    reads = sheared(bases, [*alleles.values(), *structural], 20, 1) + sheared(bases, [], 20, 2)
    return SimpleNamespace(genome=genome, alleles=alleles, bam=aligned_bam(genome, reads))


@pytest.mark.parametrize("options", [(), LOW_FREQUENCY])
def test_a_repeat_gets_no_length_that_reads_do_not_show(repeats, options):
    found = repeats.genome.call(*options, repeats.bam)
    assert set(genotypes(found)) == {repeats.alleles[22], repeats.alleles[30]}
    assert "UnknownLength" in {each.filter for each in found}


def test_the_gvcf_is_not_sure_of_what_reads_cannot_show(repeats):
    gvcf = repeats.genome.path(".g.vcf.gz")
    repeats.genome.run("call", "--gvcf", gvcf, repeats.bam)

    def least_quality(start, end):
        there = [
            r for r in records(gvcf) if r.pos <= end and start <= int(r.info.get("END", r.pos))
        ]
        return min(int(each.call["GQ"]) for each in there)

    expansions = [repeats.alleles[copies][0] for copies in (70, 100, 200)]
    assert all(least_quality(at - 10, at + 67) < 20 for at in expansions)
    assert all(least_quality(at - 10, at + 10) < 20 for at in (14_120, 17_000, 21_000, 25_000))
    assert least_quality(12_000, 13_000) >= 20


def test_a_deleted_unit_of_a_minisatellite_is_not_taken_for_snps(tmp_path):
    bases, unit = random_bases(6000, 4), random_bases(44, 5)
    other = unit[:3] + "TT" + unit[5:9] + "C" + unit[10:]
    bases = bases[:3000] + unit + other + other + bases[3132:]
    genome, deleted = Genome(tmp_path, {"chr1": bases}), deletion(bases, 3000, 44)
    reads = sheared(bases, [deleted], 15, 1) + sheared(bases, [], 15, 2)
    assert genotypes(genome.call(aligned_bam(genome, reads))) == {deleted: "0/1"}


@pytest.mark.parametrize(("depth", "extra_copies"), [(20, 2), (30, 1), (30, 4), (80, 1)])
def test_a_copy_that_the_reference_lacks_is_told_from_true_variation(tmp_path, depth, extra_copies):
    """Beside a paralog lie a stretch as diverse as the MHC, and one with a third copy."""
    bases, chance = random_bases(150_000, 6), random.Random(depth)
    foreign, diverse = (
        [snp(bases, pos) for pos in sorted(chance.sample(range(start, start + 3000, 3), 45))]
        for start in (20_400, 40_400)
    )
    sparse = [snp(bases, pos) for pos in range(50_000, 149_000, 1100)]
    reads = sheared(bases, diverse + sparse, depth / 2, 1) + sheared(bases, [], depth / 2, 2)
    reads += sheared(bases, foreign, extra_copies * depth / 2, 3, 20_000, 24_000)
    reads += sheared(bases, [], depth / 2, 4, 130_000, 150_000)
    genome = Genome(tmp_path, {"chr1": bases})
    found = genome.call(aligned_bam(genome, reads))
    assert len(genotypes(found).keys() & foreign) <= 2
    assert "ExcessDepth" in {each.filter for each in found}
    assert len({*diverse, *sparse} - genotypes(found).keys()) <= 2


def test_a_satellite_is_realigned_from_some_of_its_reads(tmp_path):
    bases = random_bases(2000, 7)
    cluster = [snp(bases, pos) for pos in range(1000, 1040, 4)]
    genome = Genome(tmp_path, {"chr1": bases})
    reads = [each for own in (cluster, []) for each in sheared(bases, own, 1500, 1, 500, 1500)]
    found = genome.call(aligned_bam(genome, reads))
    assert genotypes(found) == dict.fromkeys(cluster, "0/1")
    assert all(800 < int(each.call["DP"]) <= 1600 for each in found)
