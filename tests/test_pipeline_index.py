import gzip

import pysam
import pytest

from bcaller.cli.main import main
from bcaller.formats.io import bgzf

FASTA = b">one\n" + b"ACGT" * 25 + b"\n"
FAR = 600_000_000  # past what a .bai can address


def write_reads(path, positions, length=100, mode="wb", **options):
    header = {"SQ": [{"SN": "one", "LN": length}]}
    with pysam.AlignmentFile(path, mode, header=header, **options) as file:
        for at in positions:
            line = f"r{at}\t0\tone\t{at}\t60\t4M\t*\t0\t0\tACGT\tIIII"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    return path


def index(tmp_path, *arguments):
    status = main(["index", "-o", str(tmp_path / "out"), *map(str, arguments)])
    return status, sorted(path.name for path in tmp_path.glob("out/*"))


def test_a_bgzip_fasta_is_indexed_away_from_its_folder(tmp_path):
    fasta = tmp_path / "ref.fa.gz"
    fasta.write_bytes(bgzf.compress(FASTA) + bgzf.END_OF_FILE)
    assert index(tmp_path, "-f", fasta) == (0, ["ref.fa.gz.fai", "ref.fa.gz.gzi"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "ref.fa.gz"]
    assert (tmp_path / "out" / "ref.fa.gz.fai").read_text() == "one\t100\t5\t100\t101\n"


def test_a_bam_with_a_long_contig_is_indexed(tmp_path):
    bam = write_reads(tmp_path / "a.bam", [1, FAR], FAR + 10)
    assert index(tmp_path, "--threads", 2, bam) == (0, ["a.bam.csi"])
    with pysam.AlignmentFile(bam, index_filename=str(tmp_path / "out" / "a.bam.csi")) as file:
        assert [read.query_name for read in file.fetch("one", FAR - 5)] == [f"r{FAR}"]


def test_a_cram_is_indexed_without_its_reference(tmp_path):
    fasta = tmp_path / "ref.fa"
    fasta.write_bytes(FASTA)
    cram = write_reads(tmp_path / "a.cram", [1, 5], mode="wc", reference_filename=str(fasta))
    fasta.unlink()
    assert index(tmp_path, cram) == (0, ["a.cram.crai"])
    assert gzip.decompress((tmp_path / "out" / "a.cram.crai").read_bytes()).startswith(b"0\t1\t8\t")


@pytest.mark.parametrize(("positions", "cut"), [([9, 1], None), ([1, 9], -28), ([1, 9], 0)])
def test_unsorted_or_truncated_reads_are_refused(tmp_path, capfd, positions, cut):
    bam = write_reads(tmp_path / "a.bam", positions)
    bam.write_bytes(bam.read_bytes()[:cut])
    assert index(tmp_path, bam) == (1, [])
    (line,) = capfd.readouterr().err.splitlines()
    assert "a.bam: cannot be indexed: it is unsorted, truncated" in line


@pytest.mark.parametrize("content", [gzip.compress(FASTA), b"words\n", b">a\nAC\nACGT\nA\n", b""])
def test_what_is_not_a_usable_fasta_is_refused(tmp_path, capfd, content):
    (tmp_path / "ref.fa").write_bytes(content)
    assert index(tmp_path, "-f", tmp_path / "ref.fa") == (1, [])
    (line,) = capfd.readouterr().err.splitlines()
    assert "ref.fa: cannot be indexed as a FASTA" in line
