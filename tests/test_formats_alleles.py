"""Normalization against haplotypes written out in full, and against bcftools norm."""

import random

import numpy as np
import pysam.bcftools
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.formats.genome import alleles
from bcaller.formats.genome.alleles import normalize, repeat_end, spell, vcf_positions
from bcaller.formats.genome.reference import encode
from bcaller.formats.tables.text import Text


def normalized(reference, changes):
    positions, refs, alts = zip(*changes, strict=True)
    return normalize(reference, 0, np.array(positions), Text.of(refs), Text.of(alts))


def spelled(reference, found):
    refs, alts = spell(reference, 0, found)
    return [*zip(vcf_positions(found).tolist(), refs.tolist(), alts.tolist(), strict=True)]


def haplotype(bases, position, ref, alt):
    assert bases[position : position + len(ref)] == ref
    return bases[:position] + alt + bases[position + len(ref) :]


def smallest_edit(bases, changed):
    """(position, deleted, inserted), leftmost: trim the whole haplotypes from the right first."""
    while bases and changed and bases[-1] == changed[-1]:
        bases, changed = bases[:-1], changed[:-1]
    position = 0
    while position < min(len(bases), len(changed)) and bases[position] == changed[position]:
        position += 1
    return position, len(bases) - position, len(changed) - position


@st.composite
def sequence_and_changes(draw):
    bases = draw(st.text("AC", min_size=8, max_size=40))
    changes = []
    for _ in range(draw(st.integers(1, 12))):
        start = draw(st.integers(0, len(bases) - 1))
        ref = bases[start : start + draw(st.integers(1, 6))]
        alt = draw(st.text("ACT", min_size=1, max_size=6).filter(ref.__ne__))
        changes.append((start, ref, alt))
    return bases, changes


@given(sequence_and_changes())
def test_one_spelling_for_each_haplotype(tmp_path, case):
    bases, changes = case
    reference = write_fasta(tmp_path / "ref.fa", {"c": bases})
    found, status = normalized(reference, changes)
    assert (status == alleles.USABLE).all()
    haplotypes = [haplotype(bases, *change) for change in changes]
    assert [haplotype(bases, *change) for change in spelled(reference, found)] == haplotypes
    edits = found[["position", "deleted", "inserted"]].tolist()
    assert edits == [smallest_edit(bases, each) for each in haplotypes]
    keys = found["key"].tolist()
    assert len({*keys}) == len({*haplotypes}) == len({*zip(keys, haplotypes, strict=True)})
    assert (np.diff(vcf_positions(found[np.argsort(keys)])) >= 0).all()


@given(sequence_and_changes())
def test_repeat_end_is_where_the_rightmost_spelling_ends(tmp_path, case):
    bases, changes = case
    found, _ = normalized(write_fasta(tmp_path / "ref.fa", {"c": bases}), changes)
    for allele, change in zip(found, changes, strict=True):
        mirrored = smallest_edit(bases[::-1], haplotype(bases, *change)[::-1])
        assert repeat_end(allele, encode(bases), 0) == len(bases) - mirrored[0]


def test_agrees_with_bcftools_norm(tmp_path):
    bases, chance = random_bases(3000, letters="AAAACCT"), random.Random(1)
    changes = []
    for start in [0, 0, 0, 1, 1, *range(2, 2940, 3), 2999]:
        ref = bases[start : start + chance.choice([1, 1, 2, 3, 5, 50])]
        alt = chance.choice(
            [ref[0], ref * 2, ref + "A", "G", ref[:-1] + "GG", ref + random_bases(60, start)]
        )
        changes += [(start, ref, alt)] if alt != ref else []
    reference = write_fasta(tmp_path / "ref.fa", {"c": bases})
    rows = [("c", at + 1, n, ref, alt, ".", ".", ".") for n, (at, ref, alt) in enumerate(changes)]
    source = write_vcf(tmp_path / "in", vcf_text({"c": len(bases)}, rows))
    lines = pysam.bcftools.norm("-f", str(reference.path), str(source)).splitlines()
    cells = [line.split("\t") for line in lines if line[0] != "#"]
    expected = {int(n): (int(at) - 1, ref, alt) for _, at, n, ref, alt, *_ in cells}
    assert dict(enumerate(spelled(reference, normalized(reference, changes)[0]))) == expected


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ((0, "a", "c"), alleles.USABLE),
        ((0, "A", "A" + "C" * 64), alleles.USABLE),
        ((0, "A", "A" + "T" * 385), alleles.TOO_LONG),
        *(((0, "A", alt), alleles.SYMBOLIC) for alt in ("<DEL>", "*", ".", "A[c:2[", "A", "N", "")),
        ((0, "C", "G"), alleles.WRONG_REF),
        ((-1, "N", "G"), alleles.WRONG_REF),
        ((7, "TA", "T"), alleles.WRONG_REF),
        ((4, "A", "G"), alleles.AT_N),
        ((3, "TN", "T"), alleles.AT_N),
    ],
)
def test_status(tmp_path, change, status):
    reference = write_fasta(tmp_path / "ref.fa", {"c": "ACGTRCGT"})
    assert normalized(reference, [change])[1].tolist() == [status]


def test_alleles_can_share_a_ref(tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", {"c": "ACGTRCGT"})
    found, _ = normalized(reference, [(1, "C", "T"), (1, "CG", "C")])
    refs, alts = spell(reference, 0, found, np.array([5, 5]))
    assert (refs.tolist(), alts.tolist()) == (["CGTN"] * 2, ["TGTN", "CTN"])
