"""BGZF, the reference, and outputs that appear whole or not at all."""

import errno
import gzip
import io
import random

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_files import random_bases, write_fasta

from bcaller.errors import InputError
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import staged
from bcaller.formats.vcf.writer import check_sample_name, header_text, vcf_writer
from bcaller.native.inflate import inflate_blocks

LETTERS = random_bases(300, letters="ACGTacgtNRy")
TEXT = random_bases(70_000).encode()
PACKED = bgzf.compress(TEXT) + bgzf.END_OF_FILE


def inflated(data):
    return b"".join(inflate_blocks(io.BytesIO(data), "file"))


@given(st.lists(st.sampled_from([0, 1, 0xFF00, 0xFF01, 140_000]), max_size=3), st.integers(0, 9))
def test_bgzf_round_trip_of_data_that_does_not_compress(sizes, level):
    parts = [random.Random(size).randbytes(size) for size in sizes]
    packed = b"".join(bgzf.compress(part, level) for part in parts) + bgzf.END_OF_FILE
    assert inflated(packed) == gzip.decompress(packed) == b"".join(parts)


def test_bgzf_agrees_with_htslib(tmp_path):
    (tmp_path / "ours").write_bytes(PACKED)
    with pysam.BGZFile(str(tmp_path / "ours")) as ours:
        assert ours.read() == TEXT
    with pysam.BGZFile(str(tmp_path / "theirs"), "wb") as theirs:
        theirs.write(TEXT)
    assert inflated((tmp_path / "theirs").read_bytes() * 2) == TEXT * 2


@given(st.integers(1, len(PACKED) - 1) | st.just(len(PACKED) - len(bgzf.END_OF_FILE)))
def test_truncated_bgzf(length):
    with pytest.raises(InputError, match="truncated"):
        inflated(PACKED[:length])


def test_a_changed_byte_never_changes_the_data():
    edge = PACKED.index(bgzf.END_OF_FILE[:16], 1)
    for place in [*range(40), *range(edge - 20, edge + 30), *range(-50, 0)]:
        for flip in (1, 0x80, PACKED[place]):
            changed = bytearray(PACKED)
            changed[place] ^= flip
            try:
                data = inflated(bytes(changed))
            except InputError:
                continue
            assert data == TEXT


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "ref.fa"
    plain = write_fasta(path, {"chr1": LETTERS, "2": "ACGT", "chrM": "ACGTA"})
    pysam.tabix_compress(str(path), f"{path}.gz")
    return plain, Reference(path.with_suffix(".fa.gz"))


@given(st.integers(-20, 320), st.integers(0, 340))
def test_fetch(references, start, length):
    letters = [LETTERS[at].upper() if 0 <= at < 300 else "N" for at in range(start, start + length)]
    for reference in references:
        fetched = [BASES[code] for code in reference.fetch(0, start, start + length)]
        assert fetched == [letter if letter in "ACGT" else "N" for letter in letters]


def test_contigs_match_by_name_and_length(references):
    match = references[0].match
    assert match({"1": 300, "chr2": None, "MT": 5, "x": 9}, "f") == {"1": 0, "chr2": 1, "MT": 2}
    assert match({"1": 7, "chr1": 300}, "f") == {"chr1": 0}
    assert match({"1": 300, "MT": 6}, "f") == {"1": 0}
    with pytest.raises(InputError, match="contig 1 has 301 bases, but 300"):
        match({"1": 301}, "f")
    with pytest.raises(InputError, match=r"\(x\).*\(chr1, 2, chrM\)"):
        match({"x": 300}, "f")


def test_unusable_fasta(tmp_path):
    (tmp_path / "ref.fa.gz").write_bytes(gzip.compress(b">c\nACGT\n"))
    with pytest.raises(InputError, match="not gzip"):
        Reference(tmp_path / "ref.fa.gz")
    write_fasta(tmp_path / "ref.fa", {"c": LETTERS})
    (tmp_path / "ref.fa").write_text(f">c\n{LETTERS[:100]}")
    with pytest.raises(InputError, match="truncated"):
        Reference(tmp_path / "ref.fa").fetch(0, 0, 300)


def test_output_is_replaced_only_by_a_whole_file(tmp_path):
    path = tmp_path / "new" / "out"
    with staged(path) as partial:
        partial.write_text("first")
        assert not path.exists()
    with pytest.raises(InputError, match="No space"), staged(path) as partial:
        partial.write_text("second")
        raise OSError(errno.ENOSPC, "")
    assert [(each, each.read_text()) for each in path.parent.iterdir()] == [(path, "first")]


@pytest.mark.parametrize("name", ["in.bam", "in.bam.bai", "link", "."])
def test_inputs_are_never_overwritten(tmp_path, name):
    for each in ("in.bam", "in.bam.bai"):
        (tmp_path / each).touch()
    (tmp_path / "link").symlink_to(tmp_path / "in.bam")
    refused = pytest.raises(InputError, match=r"also an input|not a regular file")
    with refused, staged(tmp_path / name, [None, tmp_path / "in.bam"]):
        pass


@pytest.mark.parametrize(
    ("length", "kind", "stale"), [(2**29 - 1, "tbi", "csi"), (2**31 - 1, "csi", "tbi")]
)
def test_vcf_is_indexed_to_its_last_base(tmp_path, length, kind, stale):
    reference = write_fasta(tmp_path / "ref.fa", {"c": "A"})
    reference.lengths = [length]  # only the lengths are read, so the bases need not exist
    path = tmp_path / "out" / "calls.vcf.gz"
    path.parent.mkdir()
    path.with_suffix(f".gz.{stale}").touch()
    with vcf_writer(path, reference, header_text(reference, [], [])) as write:
        for position in (1, length):
            write(bgzf.compress(f"c\t{position}\t.\tA\tC\t.\tPASS\t.\n".encode()))
    assert {each.name for each in path.parent.iterdir()} == {path.name, f"{path.name}.{kind}"}
    with pysam.VariantFile(str(path)) as vcf:
        assert [record.pos for record in vcf.fetch("c", length - 10)] == [length]


def test_vcf_with_no_records(references, tmp_path):
    path, name = tmp_path / "calls.vcf.gz", 'a "b" $(c) é'
    with vcf_writer(path, references[0], header_text(references[0], [], [name])):
        pass
    with pysam.VariantFile(str(path)) as vcf:
        assert (list(vcf.header.samples), list(vcf.fetch("chr1"))) == ([name], [])


def test_failed_vcf_leaves_nothing(references, tmp_path):
    with pytest.raises(KeyError), vcf_writer(tmp_path / "calls.vcf.gz", references[0], ""):
        raise KeyError
    with pytest.raises(InputError, match=r"\.vcf\.gz"):
        vcf_writer(tmp_path / "calls.txt", references[0], "").__enter__()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "a\tb", "a\nb"])
def test_sample_name_must_fit_a_column(name):
    with pytest.raises(InputError, match="sample name"):
        check_sample_name(name, "reads")
