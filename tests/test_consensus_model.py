"""Consensus reads against worked examples, and against a slow version of the model."""

from collections import defaultdict

import pytest
import slow_consensus as slow
from consensus_files import GENOME, by_family, content, noisy_library, records, single, write_bam
from hypothesis import given, settings
from hypothesis import strategies as st

from bcaller.cli.main import main


def call(folder, rows, *options, order="coordinate"):
    reads, output = write_bam(folder / "reads.bam", rows, order), folder / "consensus.bam"
    assert main(["consensus", "call", "-o", str(output), *options, str(reads)]) == 0
    return list(records(output))


def column(folder, text, *options):
    """The call at a column such as `A30 C20`, between two columns that every read has."""
    rows = [
        single(f"r{number}", f"G{word[0]}G", [30, int(word[1:]), 30], "RX:Z:ACGT")
        for number, word in enumerate(text.split())
    ]
    (read,) = call(folder, rows, *options)
    return (
        read.query_sequence[1],
        read.query_qualities[1],
        read.get_tag("cd")[1],
        read.get_tag("ce")[1],
    )


@pytest.mark.parametrize(
    ("reads", "options", "expected"),
    [
        ("A30", "", ("A", 29, 1, 0)),
        ("A10", "", ("A", 10, 1, 0)),
        ("A20 A20", "", ("A", 41, 2, 0)),
        ("A30 A30", "", ("A", 44, 2, 0)),
        ("A30 A30 A30", "", ("A", 45, 3, 0)),
        ("A30 A30 A30", "--error-pre-umi 93", ("A", 91, 3, 0)),
        ("A30 A30 C30", "", ("A", 33, 3, 1)),
        ("A30 C20", "", ("A", 10, 2, 1)),
        ("A20 A20 C35", "", ("A", 11, 3, 1)),
        ("A30 C30", "", ("N", 2, 2, 2)),
        ("A37 A9", "--min-reads 2", ("N", 0, 1, 0)),
        ("A30 A30", "--quality-shift 10", ("A", 41, 2, 0)),
        ("A30 A40", "--quality-cap 20", ("A", 41, 2, 0)),
        ("A30 C20", "--min-quality 11", ("N", 2, 2, 1)),
        ("A30 A30 C30", "--max-base-error-rate 0.3", ("N", 2, 3, 1)),
        ("A30 A30 N30", "--min-depth 3", ("N", 2, 2, 0)),
    ],
)
def test_worked_examples(tmp_path, reads, options, expected):
    assert column(tmp_path, reads, *options.split()) == expected


@pytest.mark.parametrize(
    "option",
    [
        "--max-read-error-rate 0.1",
        "--min-depth 4",
        "--min-mean-quality 44",
        "--min-quality 40 --max-no-calls 0.2",
    ],
)
def test_filters_drop_only_the_reads_that_fail(tmp_path, option):
    clean = [single(f"c{n}", "GAG", [30] * 3, "RX:Z:AAAA") for n in range(4)]
    noisy = [single(f"n{n}", f"G{base}G", [30] * 3, "RX:Z:CCCC") for n, base in enumerate("AAC")]
    assert len(call(tmp_path, clean + noisy)) == 2
    assert [read.get_tag("RX") for read in call(tmp_path, clean + noisy, *option.split())] == [
        "AAAA"
    ]


def test_strand_agreement_masks_what_one_strand_outvotes(tmp_path):
    rows = noisy_library(1, 60)
    options = ["--strategy", "paired", "--unmapped"]

    def outvoted(reads):
        columns = (
            zip(r.query_sequence, r.get_tag("ac"), r.get_tag("bc"), strict=True) for r in reads
        )
        return sum(base != "N" and a != b for each in columns for base, a, b in each)

    assert outvoted(call(tmp_path, rows, *options)) > 0
    assert outvoted(call(tmp_path, rows, *options, "--require-strand-agreement")) == 0


def slow_families(path, overlap):
    """By molecule and strand, the source reads of each pair."""
    pairs, families = defaultdict(lambda: [None, None]), defaultdict(lambda: defaultdict(list))
    for read in records(path):
        pairs[read.query_name][read.is_read2] = read
    for name, pair in pairs.items():
        molecule, strand, _ = name.split(":")
        families[molecule][strand].append((name, slow.sources(pair, overlap)))
    return families.values()


def results(folder, rows, strategy, *options):
    call(folder, rows, "--unmapped", "--strategy", strategy, *options)
    grouped = folder / "grouped.bam"
    main(["consensus", "group", "--strategy", strategy, "-o", str(grouped), f"{folder}/reads.bam"])
    return by_family(folder / "consensus.bam", grouped)


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(1, 3), st.booleans())
def test_simplex_equals_the_slow_model(tmp_path, seed, min_reads, overlap):
    options = [f"--min-reads={min_reads}", "--overlap" if overlap else "--no-overlap"]
    found = results(tmp_path, noisy_library(seed, 40, 0.1), "identity", *options)
    expected = {}
    for molecule in slow_families(tmp_path / "reads.bam", overlap):
        for family in molecule.values():
            names, pairs = zip(*family, strict=True)
            ends = [slow.strand(slow.majority(end), min_reads) for end in zip(*pairs, strict=True)]
            for end, columns in enumerate(ends if all(ends) else ()):
                expected[frozenset(names), bool(end)] = tuple(zip(*columns, strict=True))
    assert expected
    assert expected == {
        key: (tuple(read["bases"]), read["qualities"], read["cd"], read["ce"])
        for key, read in found.items()
    }


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_duplex_equals_the_slow_model(tmp_path, seed):
    found = results(tmp_path, noisy_library(seed, 50), "paired")
    expected = {}
    for molecule in slow_families(tmp_path / "reads.bam", True):
        top, bottom = molecule["A"], molecule["B"]
        ends = [
            slow.majority([pair[end] for _, pair in top] + [pair[1 - end] for _, pair in bottom])
            for end in (0, 1)
        ]
        halves = [(end[: len(top)], end[len(top) :]) for end in ends]
        for end, (a, b) in enumerate(halves if all(any(a) and any(b) for a, b in halves) else ()):
            bases, qualities, depths, errors = zip(*slow.duplex(a, b), strict=True)
            expected[frozenset(name for name, _ in top + bottom), bool(end)] = (
                "".join(bases),
                qualities,
                max(depths),
                pytest.approx(sum(errors) / sum(depths), abs=1e-6),
                tuple(each.depth for each in slow.strand(b))[: len(bases)],
                "".join(each.base for each in slow.strand(a))[: len(bases)],
            )
    assert expected
    keys = ("bases", "qualities", "cD", "cE", "bd", "ac")
    assert {key: tuple(read[tag] for tag in keys) for key, read in found.items()} == expected


@pytest.mark.parametrize("strategy", ["adjacency", "paired"])
def test_aligned_reads_are_the_unmapped_ones_in_their_place(tmp_path, strategy):
    rows = noisy_library(3, 300, 0.1)
    unmapped = call(tmp_path, rows, "--strategy", strategy, "--unmapped")
    assert {read.flag for read in unmapped} == {77, 141}
    plain = {(read.query_name, read.is_read2): content(read) for read in unmapped}
    aligned = {(r.query_name, r.is_read2): r for r in call(tmp_path, rows, "--strategy", strategy)}
    assert aligned.keys() == plain.keys()
    matches = []
    for (name, second), read in aligned.items():
        other, mate = plain[name, second], aligned[name, not second]
        assert name == f"lib:{read.get_tag('MI')}"
        assert read.get_forward_sequence() == other["bases"]
        assert tuple(read.get_forward_qualities()) == other["qualities"]
        depths = "ad" if strategy == "paired" else "cd"
        assert content(read)[depths][:: -1 if read.is_reverse else 1] == other[depths]
        assert (read.next_reference_id, read.next_reference_start, read.mate_is_reverse) == (
            mate.reference_id,
            mate.reference_start,
            mate.is_reverse,
        )
        assert read.template_length == -mate.template_length
        assert read.infer_query_length() == read.query_length
        matches += [
            read.query_sequence[query] == GENOME[read.reference_name][at]
            for query, at in read.get_aligned_pairs(True)
            if read.query_sequence[query] != "N"
        ]
    assert sum(matches) > 0.97 * len(matches)


def test_a_read_of_only_clipped_bases_is_placed_but_unmapped(tmp_path):
    rows = [single("r", "ACGTAC", [30, 30, 2, 2, 2, 2], "RX:Z:ACGT", cigar="3S3M")]
    (read,) = call(tmp_path, rows)
    assert (read.is_unmapped, read.query_sequence, read.reference_start) == (True, "AC", 100)


def test_a_family_of_many_reads_caps_its_depth_tags(tmp_path):
    rows = [single(f"r{number}", "ACG", [30] * 3, "RX:Z:ACGT") for number in range(33_000)]
    (read,) = call(tmp_path, rows)
    assert (read.query_sequence, list(read.get_tag("cd"))) == ("ACG", [32767] * 3)
