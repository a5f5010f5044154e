"""Headers, indexes and names as other tools leave them. Each gives the tidy file's calls."""

import gzip
import struct
from array import array
from pathlib import Path

import pysam
import pytest
from planted import Genome, genotypes, plain_bases, reads_from, sequence, snp

from bcaller.formats.bam.whole_reads import WholeReads
from bcaller.formats.io import bgzf

BASES = plain_bases(1000)
SNP = snp(BASES, 500)
CALLS = {SNP: "1/1"}


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, {"chr1": BASES})


@pytest.fixture
def bam(genome):
    return genome.bam(reads_from(BASES, [[SNP]]))


def edit_header(bam, old, new):
    data = gzip.decompress(bam.read_bytes())
    end = 8 + struct.unpack_from("<i", data, 4)[0]
    assert old in data[8:end]
    text = data[8:end].replace(old, new)
    edited = data[:4] + struct.pack("<i", len(text)) + text + data[end:]
    bam.write_bytes(bgzf.compress(edited) + bgzf.END_OF_FILE)
    pysam.index(str(bam))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"SM:s\n", b"SM:s\tDS:5 \xb5g\n"),
        (b"\n", b"\t\n"),
        (b"\n", b"\r\n"),
        (b"\tSM", b"\t\tstray words\tSM"),
        (b"SM:s\n", b"SM:s\n@CO\n@CO\tM\xfcller\n@HD\tVN:1.0\n@XY\tAB:1\n\0\0"),
        (b"SM:s\n", b"SM:s\n@PG\tID:bwa\tCL:bwa mem -R @RG\tID:g\tSM:s\n"),
        (b"@SQ\tSN:chr1\tLN:1000\n", b""),
    ],
)
def test_untidy_headers(genome, bam, old, new):
    edit_header(bam, old, new)
    assert genotypes(genome.call(bam)) == CALLS
    assert WholeReads(bam).fields["RG"][0]["SM"] == "s"


def test_a_read_group_that_no_read_could_name(genome, bam, capsys):
    edit_header(bam, b"ID:g", b"ID:\xb5")
    assert "not UTF-8" in genome.refusal(capsys, bam)


@pytest.mark.parametrize("suffix", [".bai", ".BAI", ".bam.BAI"])
def test_a_bam_s_index_under_another_name_or_behind_a_link(genome, bam, suffix):
    Path(f"{bam}.bai").rename(bam.with_suffix(suffix))
    (link := genome.path(".bam")).symlink_to(bam)
    assert genotypes(genome.call(bam)) == genotypes(genome.call(link)) == CALLS


@pytest.mark.parametrize(
    ("suffix", "is_bai"), [(".crai", False), (".cram.bai", False), (".cram.bai", True)]
)
def test_a_cram_s_index_under_another_name(genome, bam, suffix, is_bai):
    cram = genome.path(".cram")
    pysam.view("-C", "-T", str(genome.fasta), "-o", str(cram), str(bam), catch_stdout=False)
    pysam.index(str(cram))
    crai = Path(f"{cram}.crai")
    cram.with_suffix(suffix).write_bytes((Path(f"{bam}.bai") if is_bai else crai).read_bytes())
    crai.unlink()
    assert genotypes(genome.call(cram)) == CALLS
    assert not crai.exists()


def test_a_sample_named_otherwise_than_in_its_file(genome, bam, capsys):
    assert genotypes(genome.call(bam, "--sample", "s")) == CALLS
    assert "warning" not in capsys.readouterr().err
    assert genotypes(genome.call(bam, "--sample", "child")) == CALLS
    assert capsys.readouterr().err.count("are of sample s, but are named child") == 1


@pytest.mark.parametrize("kind", "Ii")
def test_a_cigar_in_a_tag_of_either_sign(genome, kind):
    header = pysam.AlignmentHeader.from_text("@SQ\tSN:chr1\tLN:1000\n")
    with pysam.AlignmentFile(str(path := genome.path(".bam")), "wb", header=header) as file:
        for start in range(410, 490, 10):
            read = pysam.AlignedSegment(header)
            read.query_name, read.reference_id, read.reference_start = f"r{start}", 0, start
            read.mapping_quality, read.is_reverse = 60, start % 20 == 0
            read.query_sequence = sequence(BASES, [SNP])[start : start + 150]
            read.query_qualities, read.cigarstring = [35] * 150, "150S150N"
            read.set_tag("CG", array(kind, [1 << 4 | pysam.CMATCH] * 150))
            file.write(read)
    pysam.index(str(path))
    assert genotypes(genome.call(path)) == CALLS
