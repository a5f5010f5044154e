"""Nearby changes on one haplotype become one record, and every haplotype stays the same."""

import random

import pysam.bcftools
import pytest
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.merging import FLANK, MAX_SPAN, merge_nearby

BASES = "ACGTACGTTTTGCANGCA"


def line(position, ref, alt, *cells, filters="PASS", quality=30, info=".", keys="GT:PS"):
    columns = "c", position, ".", ref, alt, quality, filters, info, keys, *(cells or ["1/1"])
    return "\t".join(map(str, columns)) + "\n"


def merged(reference, lines, distance):
    positions, result = merge_nearby(Text.of(lines), reference, 0, distance)
    written = [int(each.split("\t")[1]) - 1 for each in result.tolist()]
    assert positions.tolist() == written == sorted(written)
    return result.tolist()


def sites(lines):
    return [(int(row[1]), row[3], row[4]) for row in (each.split("\t") for each in lines)]


@pytest.fixture
def reference(tmp_path):
    return write_fasta(tmp_path / "ref.fa", {"c": BASES})


@pytest.mark.parametrize(
    ("given", "distance", "expected"),
    [
        ([], 0, None),
        ([(2, "C", "T"), (3, "G", "A")], 0, [(2, "CG", "TA")]),
        ([(2, "C", "T"), (4, "T", "A")], 0, None),
        ([(2, "C", "T"), (4, "T", "A")], 1, [(2, "CGT", "TGA")]),
        ([(2, "C", "T"), (3, "GT", "G")], 0, None),
        ([(2, "C", "A"), (2, "CGT", "C")], 0, [(2, "CGT", "A")]),
        ([(2, "C", "CTT"), (2, "C", "A")], 0, [(2, "C", "ATT")]),
        ([(1, "ACG", "A"), (4, "T", "A")], 0, [(2, "CGT", "A")]),
        ([(1, "AC", "C"), (2, "C", "T")], 0, [(1, "AC", "T")]),
        ([(1, "A", "C"), (1, "AC", "A")], 0, [(1, "AC", "C")]),
        ([(10, "TT", "T"), (12, "G", "T")], 0, [(11, "TG", "T")]),
        ([(11, "TG", "T"), (12, "G", "GGT")], 0, [(12, "G", "GT")]),
        ([(7, "GT", "G"), (9, "TT", "T")], 1, [(7, "GTT", "G")]),
        ([(7, "GT", "G"), (9, "T", "TT")], 1, None),  # they cancel
        ([(1, "ACG", "A"), (3, "G", "T")], 5, None),
        ([(2, "C", "CA"), (2, "C", "CT")], 5, None),
        ([(14, "A", "T"), (16, "G", "T")], 5, None),  # across an N
        ([(2, "C", "T"), (3, "G", "<DEL>")], 5, None),
    ],
)
def test_alleles(reference, given, distance, expected):
    assert sites(merged(reference, [line(*each) for each in given], distance)) == (
        expected or given
    )


@pytest.mark.parametrize(
    ("first", "second", "joins"),
    [
        ("1", "1", True),
        ("1/1", "1|1:2", True),
        ("0|1:2 ./. 0/0", "0|1:2 ./. 0/0", True),
        ("0|1|1|0:2", "0|1|1|0:2", True),
        ("0|1", "0|1:.", True),
        ("0/1", "0/1", False),
        ("./1", "./1", False),
        ("0|1:2", "0/1:2", False),
        ("0|1:2", "1|0:2", False),
        ("0|1:2", "0|1:3", False),
        ("0/1|1:2", "0/1|1:2", False),
        ("1/1 0/0", "1/1 ./.", False),
        ("0/0", "0/0", False),
    ],
)
def test_genotypes(reference, first, second, joins):
    lines = [line(2, "C", "T", *first.split()), line(3, "G", "A", *second.split())]
    assert len(merged(reference, lines, 0)) == 2 - joins


@pytest.mark.parametrize(
    ("other", "joins"),
    [
        (line(3, "G", "A", filters="low"), True),
        (line(3, "G", "A,C", "0/0"), True),
        (line(4, "TA", "T,TAA", "1/2"), True),
        (line(3, "G", "A,C", "1/2"), False),
        (line(3, "G", "A", "0/1"), False),
        (line(1, "ACGTA", "A", "0/1"), False),
    ],
)
def test_only_a_carried_pass_record_between_them_keeps_two_apart(reference, other, joins):
    lines = sorted([line(2, "C", "T"), line(4, "T", "A"), other])
    assert merged(reference, lines, 3) == ([line(2, "CGT", "TGA"), other] if joins else lines)


def test_an_indel_is_not_moved_past_another_change(reference):
    lines = [line(8, "T", "A", "0/1"), line(9, "TT", "T"), line(10, "TT", "T")]
    assert merged(reference, lines, 0) == lines


def test_values_come_from_the_weakest_member(reference):
    keys = "GT:THETA:DP:PS"
    weakest = line(3, "G", "A", "0|1:0.4:7:2", quality=9, info="DP=7;PRIOR=30", keys=keys)
    assert merged(reference, [line(2, "C", "T", "0|1:2"), weakest], 0) == [
        line(2, "CG", "TA", "0|1:.:7:2", quality=9, info="DP=7;PRIOR=.", keys=keys)
    ]


def random_lines(bases, seed, steps):
    """Normalized records that do not overlap, but for SNPs on anchors."""
    rng, lines, at = random.Random(seed), [], 1
    cells = ["0|1:1", "1|1|1:1"]
    while (at := at + rng.choice(steps)) < len(bases) - 10:
        if rng.random() < 0.2:
            cells = [rng.choice(["0|1:1", "1|0:1", "1/1"]), rng.choice(["0/0/0", "1|0|1:1"])]
        anchor, size = bases[at], rng.randint(1, 3)
        kind = rng.choice(["snp", "snp", "insertion", "deletion", "snp insertion", "snp deletion"])
        if "snp" in kind:
            lines.append(line(at + 1, anchor, rng.choice("ACGT".replace(anchor, "")), *cells))
        if rng.random() < 0.1:
            cells = cells[0], "0|1|1:1"
        inserted = anchor + "".join(rng.choices("AC", k=size))
        if "insertion" in kind and inserted[-1] != anchor:
            lines.append(line(at + 1, anchor, inserted, *cells))
        if "deletion" in kind and bases[at + size] != anchor:
            lines.append(line(at + 1, bases[at : at + size + 1], anchor, *cells))
            at += size
    return lines


def saved(stem, bases, lines):
    header = vcf_text({"c": len(bases)}, [], ["two", "three"])
    phase_set = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">\n#CHROM'
    return str(write_vcf(stem, header.replace("#CHROM", phase_set) + "".join(lines), "tbi"))


@pytest.mark.parametrize("seed", range(12))
def test_bcftools_finds_the_same_haplotypes_and_nothing_to_normalize(tmp_path, seed):
    bases = random_bases(3000, seed, ["ACGT", "AAC"][seed % 2])
    reference = write_fasta(tmp_path / "ref.fa", {"c": bases})
    lines = random_lines(bases, seed, [1, 1, 2, 3, 9])
    joined = merged(reference, lines, seed // 2)
    assert len(joined) < 0.9 * len(lines)
    before, after = saved(tmp_path / "old", bases, lines), saved(tmp_path / "new", bases, joined)
    fasta = "-f", str(reference.path)
    for sample, copy in [("two", "1"), ("two", "2"), ("three", "2"), ("three", "3")]:
        old, new = (
            pysam.bcftools.consensus(*fasta, "-s", sample, "-H", copy, path)
            for path in (before, after)
        )
        assert old == new
    normalized = pysam.bcftools.norm(*fasta, after).splitlines()
    assert sorted(sites(row for row in normalized if row[0] != "#")) == sorted(sites(joined))


@pytest.mark.parametrize(("distance", "steps"), [(3, [1, 2]), (60, [5, 50]), (9999, [9, 200])])
def test_shards_agree_with_the_whole(tmp_path, distance, steps):
    bases = random_bases(12_000, letters="AAC")
    reference = write_fasta(tmp_path / "ref.fa", {"c": bases})
    lines = [*random_lines(bases, 1, steps), line(2000, bases[1999:5000], bases[1999], "0/1", "0")]
    lines.sort(key=lambda each: sites([each])[0][0])

    def within(lines, start, end):
        return [each for each in lines if start < int(each.split("\t")[1]) <= end]

    whole, pieces = merged(reference, lines, distance), []
    for start in range(0, len(bases), 500):
        seen = within(lines, start - FLANK, start + 500 + FLANK)
        pieces += within(merged(reference, seen, distance), start, start + 500)
    assert pieces == whole
    assert 1 < max(len(ref) for _, ref, _ in sites(set(whole) - set(lines))) <= MAX_SPAN + 1
