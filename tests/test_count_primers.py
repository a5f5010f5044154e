"""A variant under a primer is seen only by the amplicon that reads through it."""

from pathlib import Path

import pysam
import pytest
from read_files import REVERSE, as_pair, other_base, read_from, write_reads
from small_files import random_bases, write_fasta

from bcaller.cli.main import main

SEQUENCE = random_bases(1000, 1)
AMPLICONS, PRIMER = [(200, 440), (340, 580)], 24


def run(tool, output, *arguments):
    assert main([tool, "-f", "ref.fa", "-o", output, *arguments]) == 0


def calls(*arguments):
    run("call", "out.vcf.gz", *arguments)
    with pysam.VariantFile("out.vcf.gz") as file:
        return [tuple(record.samples[0][key] for key in ("GT", "AD", "DP")) for record in file]


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("kind", ["snp", "deletion", "insertion"])
@pytest.mark.parametrize("at", [350, 428], ids=["left primer", "right primer"])
def test_variant_under_a_primer(at, kind, copies, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = {"snp": (1, other_base(SEQUENCE[at])), "deletion": (3, ""), "insertion": (0, "GAT")}
    reads, primers = [], ""
    for start, end in AMPLICONS:
        primers += f"chr1\t{start}\t{start + PRIMER}\nchr1\t{end - PRIMER}\t{end}\n"
        for number in range(40):
            shown = number % 2 < copies and start + PRIMER <= at < end - PRIMER
            edits = [(at, *changes[kind])] * shown
            one = read_from(SEQUENCE, start, 150, edits)
            other = read_from(SEQUENCE, end - 150, 150, edits, flag=REVERSE)
            reads += as_pair(one, other, f"{start}.{number}")
    reads.append(read_from(SEQUENCE, 200, PRIMER))
    write_fasta(Path("ref.fa"), {"chr1": SEQUENCE})
    write_reads("s.bam", {"chr1": SEQUENCE}, reads)
    Path("primers.bed").write_text(primers)

    expected = [((copies - 1, 1), (40 - 20 * copies, 20 * copies), 40)]
    assert calls("--primers", "primers.bed", "s.bam") == expected
    assert calls("s.bam") != expected
    run("profile", "p.json", "--primers", "primers.bed", "s.bam")
    run("count", "s.parquet", "--profile", "p.json", "s.bam")
    assert calls("s.parquet") == expected
