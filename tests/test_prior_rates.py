"""Rates for new alleles: planted ones come back, and little data gives sound ones."""

import gzip
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prior_files import Workbench, row
from small_files import random_bases

from bcaller.formats.genome.annotation import read_coding
from bcaller.prior import rates, survey

BASES = random_bases(300_000, 7, "AACGTT")
GAP, HOT, CODING = range(100_000, 150_000), range(20_000, 40_000), range(200_000, 240_000)


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys, {"chr1": BASES, "bare": "ACGT"})


def planted():
    """CpG transitions are ten times as likely as any other change."""
    chance, rows = random.Random(0), []
    for at in (at for at in range(1, len(BASES) - 1) if at not in GAP):
        rate = 0.008 * (2 if at in HOT else 0.3 if at in CODING else 1)
        for alt in sorted(set("ACGT") - {BASES[at]}):
            is_cpg = {"T": BASES[at : at + 2], "A": BASES[at - 1 : at + 1]}.get(alt) == "CG"
            if chance.random() < rate * (10 if is_cpg else 1):
                rows.append(row(at + 1, BASES[at], alt, f"AC={chance.choice([1, 20])};AN=100"))
    return rows


def test_planted_rates_come_back(bench):
    rows = planted()
    (genes := bench.folder / "genes.bed").write_text(f"chr1\t{CODING.start}\t{CODING.stop}\n")
    prior = bench.prior("--genes", genes, bench.vcf(rows, lengths={}))
    counts = np.array([1 if "AC=1;" in each[7] else 20 for each in rows])
    heterozygous = 2 * counts * (100 - counts) / (100 * 99)
    assert prior.heterozygosity == pytest.approx(heterozygous.sum() / 250_000, rel=0.02)
    assert prior.novelty == pytest.approx(2 * (counts == 1).sum() / 100 / heterozygous.sum(), 0.01)

    triplets = prior.triplets
    assert triplets[4, 1, 2, 3] / triplets[4, 0, 4, 1] == pytest.approx(10, rel=0.15)
    assert triplets[4, 1, 0, 3] / triplets[4, 0, 4, 1] == pytest.approx(1, rel=0.25)
    np.testing.assert_allclose(triplets[:4, :4, :4], np.flip(triplets[:4, :4, :4]).swapaxes(0, 2))
    codes = bench.reference.fetch(0, 0, len(BASES))
    assert triplets[codes[:-2], codes[1:-1], codes[2:]].sum(1).mean() == pytest.approx(1, 0.01)

    plain, hot, coding, gap = (
        prior.local(0, np.array(each)) for each in (range(50_000, 100_000), HOT, CODING, GAP)
    )
    assert hot.snp_factor.mean() / plain.snp_factor.mean() == pytest.approx(2, rel=0.12)
    assert coding.snp_factor.mean() / plain.snp_factor.mean() == pytest.approx(0.3, rel=0.15)
    everywhere = prior.local(0, np.arange(len(BASES)))
    assert everywhere.snp_factor[everywhere.totals > 0].mean() == pytest.approx(1, 0.02)
    assert (set(hot.totals), set(coding.totals), set(gap.totals)) == ({100}, {100}, {0})
    assert set(gap.snp_factor) == set(prior.local(1, np.arange(4)).snp_factor)


@pytest.mark.parametrize("info", [".", "AC=1;AN=2", "AC=0;AN=2", "AC=1;AN=1"])
def test_a_tiny_source_gives_sound_rates(bench, info):
    prior = bench.prior(bench.vcf([row(9000, BASES[8999], BASES[8999] + "C", info)], lengths={}))
    assert prior.heterozygosity == pytest.approx(1e-3, rel=0.01)
    assert prior.novelty == pytest.approx(0.05)
    np.testing.assert_allclose(prior.triplets[:, :4].sum(axis=3), 1, rtol=0.2)
    assert all((prior.triplets[:, base, :, base] == 0).all() for base in range(4))
    local = prior.local(0, np.array([0, 8999, 200_000, len(BASES)]))
    np.testing.assert_allclose([local.snp_factor, local.indel_factor], 1, rtol=1e-3)
    assert (local.totals > 0).tolist() == [False, True, False, False]


@pytest.mark.parametrize("least", [1, 2, 5])
def test_novelty_of_a_panel_without_its_rarest_alleles(least):
    copies = np.arange(4097)
    sites = np.where((copies >= least) & (copies < 1000), 1e6 / copies.clip(1), 0)
    spectrum = np.array([sites, sites * 2 * copies * (1000 - copies) / (1000 * 999)])
    assert rates.fit_diversity(spectrum, 10**9)[1] == pytest.approx(least * 2 / 1000, rel=0.02)


def test_shrinking_keeps_real_differences_and_drops_noise():
    chance, exposure, coding = np.random.default_rng(0), np.full(4000, 5.0), np.zeros(4000)

    def fitted(rare, common):
        sites = chance.poisson(np.column_stack([rare, common]) * exposure[:, None] / 2)
        return rates.fit_factors(sites, exposure, coding)[0], sites.sum(axis=1) / exposure

    flat, truth = np.ones(4000), chance.gamma(4, 1 / 4, 4000)
    assert fitted(flat, flat)[0].std() < 0.03
    assert fitted(flat, truth)[0].std() < 0.05  # common sites alone vary, as by genealogy
    shrunk, raw = fitted(truth, truth)
    assert np.std(shrunk - truth) < 0.8 * min(truth.std(), np.std(raw - truth))


@given(st.lists(st.integers(0, 4), min_size=3, max_size=40), st.data())
def test_triplet_kernels_equal_the_slow_version(bases, data):
    edges = st.lists(st.integers(0, len(bases) - 2), min_size=2, max_size=2).map(sorted)
    pieces = data.draw(st.lists(edges, min_size=1, max_size=4))
    triplets = [
        [int("".join(map(str, bases[at : at + 3])), 5) for at in range(*piece)] for piece in pieces
    ]
    arguments = np.array(bases, np.uint8), *np.array(pieces).T.copy()
    occurrences = np.zeros(125, np.int64)
    known = survey._count_triplets(*arguments, occurrences)
    assert known.tolist() == [sum(base != 4 for base in bases[a + 1 : b + 1]) for a, b in pieces]
    expected = Counter(each for piece in triplets for each in piece)
    assert occurrences.tolist() == [expected[index] for index in range(125)]
    assert survey._weigh(*arguments, np.arange(125.0)).tolist() == [*map(sum, triplets)]


def feature(kind, start, end, contig="1"):
    return f"{contig}\tsource\t{kind}\t{start}\t{end}\t.\t+\t0\t"


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    "lines",
    [
        ["##gff-version 3", feature("gene", 1, 99), feature("CDS", 11, 30) + "ID=a", "##FASTA"],
        [
            feature("CDS", 11, 25) + 'gene_id "a";',
            "",
            feature("cds", 20, 30),
            feature("CDS", 1, 2, "z"),
        ],
        ["track name=genes", "chr1\t10\t30\tCDS\t0\t+\t10\t30\t0"],
        ["1,10,30"],
    ],
)
def test_annotation_formats(bench, lines, suffix):
    text = "\r\n".join(lines).encode()
    (path := bench.folder / f"genes{suffix}").write_bytes(gzip.compress(text) if suffix else text)
    assert [*read_coding(path, bench.reference)] == [(0, 10, 30)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (feature("exon", 1, 9), "has no CDS features"),
        (feature("CDS", 9, 1), "line 1 has no start and end"),
        (feature("CDS", 400_000, 400_009), "past the end"),
        (feature("CDS", 1, 9, "z"), "that are not in"),
    ],
)
def test_bad_annotation(bench, line, message):
    (path := bench.folder / "genes.gtf").write_text(line)
    assert message in bench.refusal("--genes", path, bench.vcf([], lengths={}))
