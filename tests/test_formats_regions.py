"""Regions against sets of single bases, and the ways that people write them."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_files import write_fasta

from bcaller.errors import InputError
from bcaller.formats.genome.regions import Regions, Span, parse_region, read_bed, select_regions

span = st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 40))
spans = st.lists(span, max_size=6)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    contigs = {"chr1": "A" * 40, "chr2": "A" * 40, "HLA-A*01:01": "A" * 40, "long": "A" * 3000}
    return write_fasta(tmp_path_factory.mktemp("regions") / "ref.fa", contigs)


def bases(intervals):
    return {(contig, at) for contig, start, end in intervals for at in range(start, end)}


@given(spans, spans, span)
def test_set_operations(first, second, one):
    a, b = Regions(first), Regions(second)
    for result, expected in [
        (a, bases(first)),
        (a | b, bases(first) | bases(second)),
        (a & b, bases(first) & bases(second)),
        (a - b, bases(first) - bases(second)),
        (a.within(Span(*one)), bases(first) & bases([one])),
    ]:
        assert (bases(result), result.bases) == (expected, len(expected))
        assert len(result) == sum((contig, at - 1) not in expected for contig, at in expected)
        assert list(result) == sorted(result)
        assert result.contigs == sorted({contig for contig, _ in expected})
        inside = result.contains(1, np.arange(-2, 43, dtype=np.int32))
        assert inside.tolist() == [(1, at) in expected for at in range(-2, 43)]


@given(spans, st.integers(0, 5), st.integers(1, 9))
def test_widened_and_cells(reference, intervals, margin, grid):
    regions, cells = Regions(intervals), {}
    for contig, at in sorted(bases(intervals)):
        cells.setdefault((contig, at // grid), []).append(at)
    assert list(regions.cells(grid)) == [(c, ats[0], ats[-1] + 1) for (c, _), ats in cells.items()]
    grown = [(c, max(n * grid - margin, 0), min((n + 1) * grid + margin, 40)) for c, n in cells]
    assert bases(regions.widened(reference, margin, grid)) == bases(grown)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr2", (1, 0, 40)),
        (" 2:5 ", (1, 4, 5)),
        ("chr2:5-", (1, 4, 40)),
        ("chr2:5-900", (1, 4, 40)),
        ("long:1,001-2,000", (3, 1000, 2000)),
        ("HLA-A*01:01", (2, 0, 40)),
        ("HLA-A*01:01:1-2", (2, 0, 2)),
    ],
)
def test_region(reference, text, expected):
    assert parse_region(text, reference) == expected


@pytest.mark.parametrize("text", ["", "chr9", "chr1:0-4", "chr1:9-3", "chr1:41", "chr1:a-b"])
def test_bad_region(reference, text):
    with pytest.raises(InputError, match="region"):
        parse_region(text, reference)


CLEAN = "chr1\t5\t10\nlong\t1000\t2000\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", "\t\t\n", "\ta,b;c\n")),
        *(CLEAN.replace("\t", mark) for mark in (",", ";", "|", " ", "   ", ", ", " \t ")),
        "browser position chr1\ntrack name=x\n# note\n" + CLEAN,
        "My targets, 2024\n\nChrom\tStart\tEnd\n" + CLEAN,
        '"chr1","5","10"\n"long","1,000","2,000"\n',
        "chr1\t5.0\t10.0\nlong\t1000.00\t2000\n",
        "long\t1500\t2000\n1\t5\t10\nlong\t1000\t1600\nchr1\t7\t7\nelsewhere\t1\t2\n",
    ],
)
def test_bed_as_people_save_it(reference, tmp_path, text):
    (tmp_path / "a.bed").write_bytes(text.encode())
    (tmp_path / "a.bed.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("a.bed", "a.bed.gz"):
        assert list(read_bed(tmp_path / name, reference)) == [(0, 5, 10), (3, 1000, 2000)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no intervals"),
        (b"chr1\t9\t5\n", "line 1 is not an interval"),
        (b"chr1\t-1\t5\n", "line 1 is not an interval"),
        (b"long\t1.000\t2.000\n", "line 1 is not an interval"),
        (b"chr1\t1\t5\nchr1\t7\n", "line 2 is not an interval"),
        (b"chr1 5 10\nlong\t1\t2\n", "line 1 is not an interval"),
        (b"chr1\t50\t60\n", "past the end"),
        (b"other\t1\t5\n", r"contigs \(other\)"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_bed(reference, tmp_path, content, message):
    (tmp_path / "a.bed").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_bed(tmp_path / "a.bed", reference)


def test_region_and_bed_together_give_their_overlap(reference, tmp_path):
    (tmp_path / "a.bed").write_text(CLEAN)
    assert select_regions(reference, [], None) is None
    assert list(select_regions(reference, ["chr1:8-30"], tmp_path / "a.bed")) == [(0, 7, 10)]


PICARD_HEADER = "@HD\tVN:1.6\n@SQ\tSN:chr1\tLN:40\n@SQ\tSN:absent\tLN:9\n@PG\tID:x\tCL:a 1 2\n"
PICARD_ROWS = "chr1\t1\t10\t+\ta\nchr1\t21\t21\t-\tb\nchr1\t31\t30\t+\tempty\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.interval_list", PICARD_HEADER + PICARD_ROWS),
        ("t.interval_list.gz", PICARD_ROWS),
        ("renamed.bed.gz", PICARD_HEADER + PICARD_ROWS),
        ("t.list", "\ufeff" + (PICARD_HEADER + PICARD_ROWS).replace("\n", "\r\n")),
        ("t.intervals", "# targets\nchr1:1-10\n\n1:21\nabsent:1-5\n"),
    ],
)
def test_lists_that_count_from_one(reference, tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    assert list(read_bed(path, reference)) == [(0, 0, 10), (0, 20, 21)]


def test_a_gatk_list_has_contigs_and_open_ranges(reference, tmp_path):
    (path := tmp_path / "t.list").write_text("chr1:31+\nHLA-A*01:01\nlong:1,001-2,000\n")
    assert list(read_bed(path, reference)) == [(0, 30, 40), (2, 0, 40), (3, 1000, 2000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PICARD_HEADER.replace("LN:40", "LN:41") + PICARD_ROWS, "has 41 bases"),
        (PICARD_HEADER + "chr1\t0\t10\t+\ta\n", "line 5 is not an interval"),
        ("chr1:5-9\nchr1:0-9\n", "line 2 is not an interval"),
        ("chr1:5-9\nchr1:5..9\n", "line 2 is not an interval"),
    ],
)
def test_bad_lists(reference, tmp_path, text, message):
    (path := tmp_path / "t.list").write_text(text)
    with pytest.raises(InputError, match=message):
        read_bed(path, reference)
