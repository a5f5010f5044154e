"""The simulator's statistics, within numeric limits, and its kernels against slow versions."""

import re

import numpy as np
import pysam
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bcaller.formats.bam import building as bam_output
from bcaller.formats.bam import writer as bam_writer
from bcaller.formats.genome.alleles import ALLELE
from bcaller.formats.genome.reference import Reference, encode
from bcaller.formats.genome.regions import Span
from bcaller.formats.tables.text import Text
from bcaller.simulate.alignment import align
from bcaller.simulate.genealogy import inherit, random_tree
from bcaller.simulate.genome import write_reference
from bcaller.simulate.molecules import INSERTED, make_haplotype
from bcaller.simulate.options import SimulationOptions
from bcaller.simulate.population import stretches
from bcaller.simulate.repeats import find_repeats
from bcaller.simulate.sequencer import sequence

OPTIONS = SimulationOptions(contigs=1, length=1_000_000, panel_size=100, samples=4)
FLANK = "GATCCTAGGCATTCGAACTGGTACGCTTAAGCGTCATGAC"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The reference's letters, the alleles, and their carriers in the panel and among donors."""
    path = tmp_path_factory.mktemp("world") / "reference.fa"
    write_reference(path, OPTIONS)
    parts = [part for _, part in stretches(Reference(path), Span(0, 0, OPTIONS.length), OPTIONS)]
    alleles, carriers = map(np.concatenate, zip(*parts, strict=True))
    return pysam.FastaFile(str(path)).fetch("chr1"), alleles, carriers[:, :200], carriers[:, 200:]


def test_the_reference_looks_human(world):
    letters = world[0]
    assert 0.39e6 < letters.count("C") + letters.count("G") < 0.43e6
    assert 7000 < letters.count("CG") < 11_000
    assert 200 < len(re.findall(r"(.)\1{9,}", letters)) < 500
    assert 20 < len(re.findall(r"(.)(?!\1)(.)(?:\1\2){9,}", letters)) < 80


def test_mutations_look_human(world):
    letters, alleles, _, _ = world
    bases = encode(letters)
    is_snp = alleles["deleted"] == alleles["inserted"]
    snps, indels = alleles[is_snp], alleles[~is_snp]
    transitions = bases[snps["position"]] ^ snps["low_bases"] == 2
    assert 1.8 < transitions.sum() / (~transitions).sum() < 2.4
    at_cpg = sum("CG" in letters[position - 1 : position + 2] for position in snps["position"])
    assert 6 < (at_cpg / len(snps)) / (2 * letters.count("CG") / len(letters)) < 10
    assert 0.1 < len(indels) / len(snps) < 0.25
    assert (find_repeats(bases)[0][indels["position"]] > 0).mean() > 0.5
    assert 30 < max(indels["deleted"].max(), indels["inserted"].max()) <= 50


def test_most_alleles_are_rare_and_a_few_of_a_donors_are_private(world):
    _, _, panel, donors = world
    counts = panel.sum(axis=1)
    assert 0.2 < (counts == 1).sum() / (counts > 0).sum() < 0.4
    assert 0.02 < (counts > 100).mean() < 0.2
    for first, second in donors.T.reshape(-1, 2, len(donors)):
        assert 800 < (first != second).sum() < 1400
        assert 0.01 < (counts[(first | second) > 0] == 0).mean() < 0.1


def test_donors_are_mosaics_of_the_panel(world):
    """The panel's nearest haplotype predicts held-out sites: nearby, but not from far away."""
    _, _, panel, donors = world
    polymorphic = panel.any(axis=1)
    differs = panel[polymorphic] != donors[polymorphic, :1]
    blocks = differs[: len(differs) // 100 * 100].reshape(-1, 100, 200)
    nearest, held_out = blocks[:, ::2].sum(axis=1).argmin(axis=1), blocks[:, 1::2].sum(axis=1)
    rows = np.arange(len(blocks))
    assert held_out[rows, nearest].mean() < 0.25 * held_out.mean()
    assert held_out[rows, np.roll(nearest, 30)].mean() > 0.7 * held_out.mean()


def test_recombination_keeps_the_coalescent_distribution():
    """Kingman's tree of n leaves has mean height 2 - 2/n, and mean length 2(1 + ... + 1/(n-1))."""
    tree = random_tree(np.random.default_rng(1), np.zeros(6))
    heights, lengths = [], []
    far = np.array([20_000])
    for _ in range(4000):
        inherit(tree, 0, far, far, np.array([np.inf]))
        children = np.flatnonzero(tree.parents >= 0)
        branches = tree.times[tree.parents[children]] - tree.times[children]
        assert branches.min() > 0 and list(np.bincount(tree.parents[children])[6:]) == [2] * 5
        heights.append(tree.times.max())
        lengths.append(branches.sum())
    assert np.mean(heights) == pytest.approx(2 - 2 / 6, rel=0.05)
    assert np.mean(lengths) == pytest.approx(2 * sum(1 / k for k in range(1, 6)), rel=0.05)


@given(st.lists(st.tuples(st.text("ACN", min_size=1, max_size=6), st.integers(1, 7)), max_size=5))
def test_repeats_equal_a_slow_search(pieces):
    letters = "".join(unit * copies for unit, copies in pieces)
    expected = [(0, 0)] * len(letters)
    for start in range(len(letters)):
        for period in range(6, 0, -1):
            end = start + period
            while end < len(letters) and letters[end] == letters[end - period]:
                end += 1
            long = letters[start] != "N" and end - start >= max(3 * period, 5)
            if long and (start == 0 or letters[start - 1] != letters[start + period - 1]):
                expected[start] = (period, (end - start) // period)
    assert list(zip(*find_repeats(encode(letters)), strict=True)) == expected


def test_fragments_slip_in_long_repeats_and_both_mates_show_it():
    window = encode(f"N{FLANK}{'A' * 20}C{FLANK[::-1]}N")
    haplotype = make_haplotype(window, 0, np.empty(0, ALLELE))
    starts, lengths = np.full(3000, 1), np.full(3000, 100)
    pairs = sequence(np.random.default_rng(1), window, haplotype, starts, lengths, 100)
    slipped = (pairs.cigars[:, :, 0] == 40 << 4) & (pairs.operations > 1)
    assert 0.06 < slipped[:, 0].mean() < 0.1
    assert slipped[slipped[:, 0], 1].mean() > 0.9


def aligned(before, inserted, deleted, after):
    """The CIGAR of a read with one indel, at offset 40 of a window without repeats."""
    window = encode(f"N{FLANK}{FLANK[::-1]}N")
    places = [*range(41 - before, 41), *[INSERTED] * len(inserted)]
    places = np.array([*places, *range(41 + deleted, 41 + deleted + after)])
    bases = window[places]
    bases[places == INSERTED] = encode(inserted)
    cigar = np.zeros(len(bases), int)
    count, *_ = align(bases, places, window, cigar)
    return "".join(f"{each >> 4}{'MIDNS'[each & 15]}" for each in cigar[:count])


@pytest.mark.parametrize(
    ("read", "cigar"),
    [
        ((30, "", 3, 30), "30M3D30M"),
        ((30, "TT", 0, 30), "30M2I30M"),
        ((30, "", 3, 1), "31M"),  # a mismatch costs less than a clip
        ((30, "", 10, 8), "30M8S"),
        ((30, "", 10, 20), "30M10D20M"),
        ((30, "GGGGGGG", 0, 0), "30M7S"),
        ((0, "ATATTAA", 0, 30), "7S30M"),
        ((0, "ACGT", 0, 0), ""),
    ],
)
def test_an_indel_near_a_reads_end_is_missed(read, cigar):
    assert aligned(*read) == cigar


@given(
    st.lists(
        st.tuples(st.integers(0, 2**29 - 99), st.text("ACGTN", min_size=1, max_size=40)), max_size=6
    )
)
@example([(2**14 - 1, "AC"), (2**26 - 1, "ACG")])
def test_records_read_back_as_htslib_would_make_them(tmp_path_factory, reads):
    header = pysam.AlignmentHeader.from_references(["x"], [2**29 - 1])
    lengths = np.array([len(letters) for _, letters in reads], np.int64)
    heads = np.zeros(len(reads), bam_output.RECORD_HEAD)
    heads["position"], heads["operations"] = [position for position, _ in reads], 1
    heads["mate_contig"] = heads["mate_position"] = -1
    bases = Text.packed(encode("".join(letters for _, letters in reads)), lengths)
    names = Text.of(letters for _, letters in reads)
    tags = [*bam_output.integer_tag("XI", -lengths), *bam_output.string_tag("XS", "é")]
    ends = heads["position"] + lengths
    records = bam_output.encode_records(heads, ends, names, lengths << 4, bases, bases, tags)
    path = tmp_path_factory.mktemp("bam") / "unsorted.bam"
    with bam_writer.bam_writer(path, header) as write:
        write(bam_writer.pack_records(records.tobytes()))
    with pysam.AlignmentFile(str(path)) as bam:
        for read, head, (position, letters) in zip(bam, heads, reads, strict=True):
            qualities = "".join(chr(33 + "ACGTN".index(letter)) for letter in letters)
            line = f"{letters} 0 x {position + 1} 0 {len(letters)}M * 0 0 {letters} {qualities}"
            line = f"{line} XI:i:{-len(letters)} XS:Z:é".replace(" ", "\t")
            assert read.to_string() == line
            assert head["bin"] == pysam.AlignedSegment.fromstring(line, header).bin
    assert [each.name for each in path.parent.iterdir()] == ["unsorted.bam"]
