"""A source lowers an allele's prior only if it would have had the allele, were it common."""

import numpy as np
import pytest
from prior_files import Workbench, row
from small_files import random_bases

from bcaller.formats.genome.alleles import ALLELE_FIELDS
from bcaller.formats.genome.regions import Span
from bcaller.haplotypes.rows import ROW
from bcaller.models.frequencies import Population
from bcaller.pileup.repeats import SNP_RATE

BASES = random_bases(60_000, 7)
WHOLE = Span(0, 0, len(BASES))
RARE, COMMON = range(100, 59_900, 30), range(105, 59_900, 390)
EXON, INTRON = 20_072, 21_502  # novel alleles; exons are the first 600 bases of each 2,500


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys, {"chr1": BASES})


def snps(positions, info="."):
    return [row(at, BASES[at - 1], "T" if BASES[at - 1] == "A" else "A", info) for at in positions]


def panel(keep=lambda at: True):
    return snps(filter(keep, RARE), "AC=1;AN=6000") + snps(filter(keep, COMMON), "AC=1500;AN=6000")


def in_exon(at):
    return at % 2500 < 600


def gains(bench, sources, asked, span=WHOLE):
    """[allele, (heterozygous, homozygous)]: the prior odds, over those with no prior."""
    alleles = bench.prior(bench.vcf(asked, lengths={})).known(WHOLE).alleles
    rows = np.zeros(len(alleles), ROW)
    for name, _ in ALLELE_FIELDS:
        rows[name] = alleles[name]
    rows["rate"] = SNP_RATE
    files = [bench.vcf(each, lengths={}, infos=[f"S{at}"]) for at, each in enumerate(sources)]
    informed, plain = (
        Population(bench.reference, prior, span)
        .frequencies(rows)
        .odds(np.full(len(rows), 2))[:, 1:3]
        for prior in (bench.prior(*files), None)
    )
    return informed / plain


def test_a_whole_panel_lowers_novel_alleles_but_not_indels_if_it_has_none(bench):
    assert gains(bench, [panel()], snps([EXON, INTRON])).max() < 0.4
    deletion = row(EXON, BASES[EXON - 1 : EXON + 2], BASES[EXON - 1])
    assert gains(bench, [panel()], [deletion]).min() > 0.8


def test_a_panel_that_lists_no_fixed_allele_may_have_dropped_them(bench):
    (dropped,) = gains(bench, [panel()], snps([EXON]))
    (listed,) = gains(bench, [[*panel(), *snps([59_950], "AC=6000;AN=6000")]], snps([EXON]))
    assert dropped[0] == pytest.approx(listed[0], rel=0.01)
    assert dropped[1] > 2 * listed[1]


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(snps([*RARE, *COMMON]), id="list"),
        pytest.param(snps(COMMON[::20]), id="short list"),
        pytest.param(snps(RARE, "AC=1;AN=6000"), id="rare alleles"),
        pytest.param(snps(RARE, "AF=0.001"), id="rare alleles, AF alone"),
        pytest.param(snps(COMMON[::20], "AC=1500;AN=6000"), id="a few common alleles"),
    ],
)
def test_a_partial_source_leaves_other_alleles_as_they_were(bench, source):
    np.testing.assert_allclose(gains(bench, [source], snps([EXON, INTRON])), 1)


def test_a_listed_allele_gains_in_both_genotypes_unless_everything_is_listed(bench):
    found = gains(bench, [snps([*RARE, *COMMON])], snps(COMMON))
    assert found.min() > 2
    np.testing.assert_allclose(found[:, 0], found[:, 1], rtol=0.01)
    places = range(1000, 3000)
    every = [row(at, BASES[at - 1], ",".join(set("ACGT") - {BASES[at - 1]})) for at in places]
    assert gains(bench, [every], snps(places)).max() < 2.1


def test_an_exome_says_nothing_of_introns_however_the_genome_is_cut(bench):
    exome, asked = panel(in_exon) + snps(range(7, 59_900, 2500), "AC=3000;AN=6000"), [EXON, INTRON]
    exon, intron = found = gains(bench, [exome], snps(asked))
    assert exon.max() < 0.3 < 0.6 < intron.min()
    np.testing.assert_array_equal(gains(bench, [exome], snps(asked), Span(0, EXON, INTRON)), found)


@pytest.mark.parametrize("partial", [panel(in_exon), snps(RARE, "AC=1;AN=6000")])
def test_a_partial_source_does_not_dilute_a_few_people(bench, partial):
    people = snps([INTRON], "AC=1;AN=8")
    assert gains(bench, [people, partial], people).min() > 100


def test_the_frequencies_of_one_person_leave_room_for_the_reference(bench):
    person = snps(COMMON, "AF=0.5") + snps([EXON], "AF=1")
    alleles = bench.prior(bench.vcf(snps([EXON]), lengths={})).known(WHOLE).alleles
    support = bench.prior(bench.vcf(person, lengths={})).support(0, alleles)
    assert (support.counts[0], support.totals[0]) == pytest.approx((2, 2))
