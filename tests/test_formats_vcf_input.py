"""The VCF reader against splitting lines in Python."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_files import VCF_FORMS, vcf_text, write_vcf

from bcaller.errors import InputError
from bcaller.formats.io import bgzf
from bcaller.formats.vcf import reader as vcf_input
from bcaller.formats.vcf.reader import VcfReader

LENGTHS = {"chr1": 90_000, "HLA-A*01:01": 90_000, "HLA-A*01": None, "unused": 5}
ROWS = [
    (name, at, "é", "AC", "A,G", 7, "low" if at % 2 else "PASS", "AN=4", "GT", "0/1", "1|2")
    for name in list(LENGTHS)[:3]
    for at in range(1, 90_000, 61)
]
TEXT = vcf_text(LENGTHS, ROWS, ["s 1", "s2"])


def lines_of(pieces):
    """Put together again from the columns."""
    lines = []
    for each in pieces:
        columns = each.ids, each.refs, each.alts, each.quals, each.filters, each.infos
        cells = [column.tolist() for column in (*columns, each.formats, each.samples)]
        for position, *rest in zip(each.positions.tolist(), *cells, strict=True):
            lines.append("\t".join([each.contig, str(position + 1), *rest]).rstrip("\t"))
    return lines


def joined(rows):
    return ["\t".join(map(str, row)) for row in rows]


@pytest.mark.parametrize("form", VCF_FORMS)
def test_every_form(tmp_path, monkeypatch, form):
    monkeypatch.setattr(vcf_input, "PIECE_BYTES", 1000)
    reader = VcfReader(write_vcf(tmp_path / "a", TEXT, form))
    assert (reader.samples, reader.contigs) == (["s 1", "s2"], LENGTHS)
    assert reader.declares("INFO", "AC") and not reader.declares("INFO", "A")
    assert lines_of(reader) == joined(ROWS)
    assert [flag for each in reader for flag in each.passing] == [row[1] % 2 == 0 for row in ROWS]


@pytest.mark.parametrize("form", VCF_FORMS)
def test_header_with_no_records(tmp_path, form):
    reader = VcfReader(write_vcf(tmp_path / "a", vcf_text(LENGTHS, []), form))
    assert (reader.samples, list(reader), list(reader.records({"chr1": (5, 9)}))) == ([], [], [])


@pytest.mark.parametrize("form", ["tbi", "csi", "indexed-bcf"])
def test_ranges_use_the_index(tmp_path, form):
    reader = VcfReader(write_vcf(tmp_path / "a", TEXT, form))
    assert reader.indexed_contigs()[:3] == list(LENGTHS)[:3]
    ranges = {"chr1": (62, 123), "HLA-A*01:01": (80_000, None), "unused": (0, None), "x": (0, 9)}
    expected = ROWS[1:3] + [row for row in ROWS if row[0] == "HLA-A*01:01" and row[1] >= 80_000]
    assert lines_of(reader.records(ranges)) == joined(expected)
    assert list(reader.records({})) == []


def test_bcf_without_genotypes(tmp_path):
    reader = VcfReader(write_vcf(tmp_path / "a", TEXT, "bcf"))
    assert lines_of(reader.records(genotypes=False)) == joined(row[:8] for row in ROWS)


@given(
    rows=st.lists(st.sampled_from(ROWS), max_size=12),
    start=st.sampled_from(["", "\ufeff", "\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "\r\n\r\n"]),
    trim=st.booleans(),
    read_size=st.integers(5, 300),
    piece_size=st.integers(1, 300),
)
def test_text_as_saved(tmp_path, monkeypatch, rows, start, ending, trim, read_size, piece_size):
    monkeypatch.setattr(bgzf, "MAX_BLOCK", read_size)
    monkeypatch.setattr(vcf_input, "PIECE_BYTES", piece_size)
    text = start + vcf_text(LENGTHS, rows, ["a", "b"]).replace("\n", ending)
    reader = VcfReader(write_vcf(tmp_path / "a", text.rstrip() if trim else text))
    assert (reader.samples, lines_of(reader)) == (["a", "b"], joined(rows))


@pytest.mark.parametrize("form", VCF_FORMS)
@pytest.mark.parametrize("cut", [5, len(bgzf.END_OF_FILE)])
def test_truncated(tmp_path, form, cut):
    path = write_vcf(tmp_path / "a", TEXT, form)
    path.write_bytes(path.read_bytes()[:-cut])
    for ranges in (None, {"chr1": (0, 100)}):
        with pytest.raises(InputError, match="truncated"):
            list(VcfReader(path).records(ranges))


def test_index_of_another_file(tmp_path):
    path = write_vcf(tmp_path / "a", TEXT, "tbi")
    write_vcf(tmp_path / "a", vcf_text(LENGTHS, ROWS[::2], ["a", "b"]), "bgzip")
    index, ranges = path.with_suffix(".gz.tbi"), {"HLA-A*01": (0, None)}
    index.touch()
    with pytest.raises(InputError, match="index"):
        list(VcfReader(path).records(ranges))
    os.utime(index, (0, 0))
    assert lines_of(VcfReader(path).records(ranges)) == joined(ROWS[::2])


@pytest.mark.parametrize("form", ["tbi", "csi", "indexed-bcf"])
@pytest.mark.parametrize(
    "rows", [ROWS, ROWS[:-50], ROWS + ROWS[-50:]], ids=["same", "less", "more"]
)
def test_an_older_index_is_used_if_it_fits(tmp_path, caplog, monkeypatch, form, rows):
    monkeypatch.setattr(vcf_input, "LEAST_WITH_OLDER_INDEX", 0)
    path = write_vcf(tmp_path / "a", TEXT, form)
    if rows is not ROWS:
        text = vcf_text(LENGTHS, rows, ["s 1", "s2"])
        write_vcf(tmp_path / "a", text, "bcf" if "bcf" in form else "bgzip")
    (index,) = tmp_path.glob(f"{path.name}.*")
    os.utime(index, (0, 0))
    assert (VcfReader(path).indexed_contigs() is not None) == (rows is ROWS)
    assert ("index it again" in caplog.text) == (rows is not ROWS)


@pytest.mark.parametrize(
    "line", ["c 1 . A C . . .", "c\tx\t.\tA\tC\t.\t.\t.", "c\t1.5\t.\tA\tC\t.\t.\t.", "c\t1\t.\tA"]
)
def test_malformed_record(tmp_path, line):
    with pytest.raises(InputError, match="malformed record"):
        list(VcfReader(write_vcf(tmp_path / "a", vcf_text({}, [[line]]))))


@pytest.mark.parametrize("text", ["", ">c\nACGT\n", "##fileformat=VCFv4.2\n"])
def test_not_a_vcf(tmp_path, text):
    with pytest.raises(InputError, match="#CHROM"):
        VcfReader(write_vcf(tmp_path / "a", text))
