"""Counting mutations by channel, from VCFs and MAFs."""

import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.formats.genome.alleles import USABLE, normalize
from bcaller.formats.genome.channels import CHANNELS, find_channels
from bcaller.formats.tables.frames import Table
from bcaller.formats.tables.text import Text

BASES = "GACGTTCCAGTTTTTTGACACACGGATCAGCATCGNAC" + random_bases(60)
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def capped(number):
    return "5+" if number >= 5 else str(number)


def slow_substitution(bases, at, new):
    context = f"N{bases}N"[at : at + 3]
    if "N" in context or context[1] == new:
        return []
    if context[1] in "AG":
        context, new = context.translate(COMPLEMENT)[::-1], new.translate(COMPLEMENT)
    return [f"{context[0]}[{context[1]}>{new}]{context[2]}"]


def slow_indel(kind, left, unit, right):
    """From the bases on both sides of the indel, wherever in its repeat it is written."""
    while left.endswith(unit[-1]):
        left, unit, right = left[:-1], unit[-1] + unit[:-1], unit[-1] + right
    copies = max(n for n in range(6) if right.startswith(unit * n))
    if len(unit) == 1:
        return f"{kind}:{'C' if unit in 'CG' else 'T'}:1:{capped(copies)}"
    shared = max(n for n in range(len(unit)) if right.startswith(unit[:n]))
    if kind == "DEL" and shared and not copies:
        return f"DEL:MH:{capped(len(unit))}:{capped(shared)}"
    return f"{kind}:repeats:{capped(len(unit))}:{capped(copies)}"


def channels(reference, position, ref, alt):
    alleles, status = normalize(reference, 0, np.array([position]), Text.of([ref]), Text.of([alt]))
    return [CHANNELS[each] for each in find_channels(reference, 0, alleles[status == USABLE])[1]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spectra")


@settings(max_examples=400)
@given(
    st.text("ACGTN", max_size=5),
    st.text("ACGT", min_size=1, max_size=9),
    st.integers(0, 3),
    st.integers(0, 6),
    st.integers(0, 8),
    st.text("ACGTN", max_size=5),
)
def test_indels_match_the_slow_version(folder, start, unit, before, after, partial, end):
    left, right = start + "G" + unit * before, unit * after + unit[:partial] + end
    at, anchor = len(left) - 1, left[-1]
    reference = write_fasta(folder / "ins.fa", {"c": left + right})
    assert channels(reference, at, anchor, anchor + unit) == [slow_indel("INS", left, unit, right)]
    reference = write_fasta(folder / "del.fa", {"c": left + unit + right})
    assert channels(reference, at, anchor + unit, anchor) == [slow_indel("DEL", left, unit, right)]


@given(st.text("ACGTN", max_size=2), st.data(), st.text("ACGTN", max_size=2))
def test_substitutions_match_the_slow_version(folder, left, data, right):
    ref = data.draw(st.text("ACGT", min_size=1, max_size=4))
    alt = data.draw(st.text("ACGT", min_size=len(ref), max_size=len(ref)))
    bases = left + ref + right
    expected = [
        c for at, new in enumerate(alt, len(left)) for c in slow_substitution(bases, at, new)
    ]
    assert channels(write_fasta(folder / "s.fa", {"c": bases}), len(left), ref, alt) == expected


def test_channels_are_named_as_in_pcawg(shared):
    table = Table(shared / "data/tumor/spectra.test.tsv.gz", lambda cells: True, "")
    assert table.names == ["sample", "class", *CHANNELS]


@pytest.fixture
def spectrum(tmp_path):
    """Runs the tool, and gives each sample's channels that are not zero, or the exit status."""
    write_fasta(tmp_path / "ref.fa", {"chr1": BASES})

    def run(*words):
        output = tmp_path / "out.tsv"
        words = ["tumor", "spectrum", "-f", tmp_path / "ref.fa", "-o", output, *words]
        if status := main([*map(str, words)]):
            return status
        rows = csv.DictReader(output.read_text().splitlines(), delimiter="\t")
        return {
            row["sample"]: +Counter({name: int(row[name]) for name in CHANNELS}) for row in rows
        }

    return run


def vcf(path, records, samples=(), header=""):
    """Each record is POS, REF, ALT, FILTER, INFO, then any FORMAT and samples."""
    rows = [["chr1", at, ".", ref, alt, ".", *rest] for at, ref, alt, *rest in records]
    text = vcf_text({"chr1": len(BASES)}, rows, samples).replace("#CHROM", header + "#CHROM")
    return write_vcf(path, text)


def test_sites_only_file_counts_each_passing_somatic_allele_once(tmp_path, spectrum):
    path = vcf(
        tmp_path / "my tumour",
        [
            (3, "C", "T,A", "PASS", "."),
            (4, "G", "A", ".", "PGERM=0.1"),
            (5, "T", "A", "low", "."),
            (6, "T", "A", "PASS", "AF=0.5;GERMLINE"),
            (7, "CC", "TT", "PASS", "."),
            (9, "A", "<DEL>", "PASS", "."),
            (10, "GT", "G", "PASS", "."),
            (14, "TT", "T", "PASS", "."),  # the same deletion
            (17, "GAC", "G", "PASS", "."),
            (25, "GATCAGC", "G", "PASS", "."),
            (25, "GAT", "CC", "PASS", "."),  # complex
            (35, "G", "A", "PASS", "."),  # beside an N
        ],
    )
    once = ["A[C>A]G", "T[C>T]C", "C[C>T]A", "DEL:T:1:5+", "DEL:repeats:2:2", "DEL:MH:5+:3"]
    assert spectrum(path) == {"my tumour": {"A[C>T]G": 2, **dict.fromkeys(once, 1)}}


PAIR = [
    (3, "C", "T,A,G", "PASS", ".", "GT:DP", "0/0:9", "0/1/2:9"),
    (7, "C", "T", "PASS", ".", "GT", "0|1", "1|1"),
    (8, "C", "T", "PASS", ".", "GT", "./.", "0/0"),
]
SOMATIC = {"A[C>T]G": 1, "A[C>A]G": 1}


@pytest.mark.parametrize(
    ("samples", "header", "words", "name"),
    [
        (["NORMAL", "TUMOR"], "", [], "pair"),
        (["blood", "biopsy"], "##normal_sample=blood\n", [], "biopsy"),
        (["blood", "biopsy"], "", ["--normal", "blood"], "biopsy"),
        (["normal", "tumour"], "", ["--sample", "p1"], "p1"),
    ],
)
def test_a_pair_gives_the_tumour_less_the_normal(tmp_path, spectrum, samples, header, words, name):
    assert spectrum(*words, vcf(tmp_path / "pair", PAIR, samples, header)) == {name: SOMATIC}


def test_other_samples_get_a_row_each(tmp_path, spectrum):
    path = vcf(tmp_path / "two", PAIR, ["a", "b"])
    rows = {"a": {"T[C>T]C": 1}, "b": {**SOMATIC, "T[C>T]C": 1}}
    assert spectrum(path, vcf(tmp_path / "none", [], ["c"])) == {**rows, "c": {}}
    assert spectrum("--sample", "a", path) == {"a": rows["a"]}


def test_files_without_genotypes_join_under_one_name(tmp_path, spectrum):
    paths = [
        vcf(tmp_path / name, [(at, ref, alt, "PASS", ".", "DP", 9, 9)], ["NORMAL", "TUMOR"])
        for name, at, ref, alt in [("snvs", 3, "C", "T"), ("indels", 3, "C", "CT")]
    ]
    assert spectrum("--sample", "p", *paths) == {"p": {"A[C>T]G": 1, "INS:T:1:0": 1}}


def test_maf_gives_patients_their_class_and_a_plot(tmp_path, spectrum):
    maf = tmp_path / "skin.maf"
    maf.write_text(
        "Chromosome,Start_Position,Reference_Allele,Tumor_Seq_Allele2,Tumor_Sample_Barcode,FILTER\n"
        "1,12,T,-,$a$,PASS\n1,19,-,AC,$a$,PASS\n1,3,C,T,b,oxog\n"
    )
    expected = {"$a$": {"DEL:T:1:5+": 1, "INS:repeats:2:3": 1}, "b": {}}
    assert spectrum("--plot", tmp_path / "s.png", maf) == expected
    assert "\nb\tskin\t0\t" in (tmp_path / "out.tsv").read_text()
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("records", "words", "copies", "message"),
    [
        ([(3, "G", "T", "PASS", ".", "GT", "0/1", "0/0")], [], 1, "REF at chr1:3 is not"),
        ([(3, "C", "T", "PASS", ".", "DP", 9, 9)], [], 1, "name the tumour with --sample"),
        (PAIR, ["--sample", "c"], 1, "has no sample c"),
        (PAIR, ["--normal", "c"], 1, "has no sample c"),
        (PAIR, ["--sample", "a", "--normal", "a"], 1, "normal counted"),
        (PAIR, [], 2, "a, b: is in several files"),
    ],
)
def test_refusals(tmp_path, spectrum, capsys, records, words, copies, message):
    assert spectrum(*words, *[vcf(tmp_path / "bad", records, ["a", "b"])] * copies) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*out.tsv*"))
