"""Contigs with no reads cost no work of their own, and change no result."""

import gzip
from pathlib import Path

import pytest
from read_files import other_base, tiled_reads, write_reads
from small_files import random_bases, vcf_text, write_fasta

from bcaller.call import run
from bcaller.cli.main import main
from bcaller.formats.bam.reads import ReadsFile

CONTIGS = {f"s{number}": random_bases(300 + 37 * number, number) for number in range(60)}
FILLED = (20, 21, 40)


@pytest.fixture(params=["bam", "cram"])
def reads(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fasta, rows = write_fasta(Path("ref.fa"), CONTIGS).path, []
    for contig in FILLED:
        bases = CONTIGS[f"s{contig}"]
        rows += tiled_reads(bases, [(500, 1, other_base(bases[500]))], step=2, contig=contig)
    name = f"reads.{request.param}"
    write_reads(Path(name), CONTIGS, rows, fasta=fasta if request.param == "cram" else None)
    return name


def bcaller(line):
    assert main([*line.split(), "-f", "ref.fa"]) == 0


def records(name):
    lines = gzip.decompress(Path(name).read_bytes()).decode().splitlines()
    return [line.split("\t") for line in lines if line[0] != "#"]


@pytest.mark.parametrize("model", ["genotype", "beta", "low-frequency"])
def test_only_contigs_with_reads_are_visited(reads, model, monkeypatch):
    visited, stream = set(), ReadsFile.stream

    def watched(self, span, *others):
        visited.add(span.contig)
        return stream(self, span, *others)

    monkeypatch.setattr(ReadsFile, "stream", watched)
    bcaller(f"count -o counts.parquet --model {model} {reads}")
    for source in (reads, "counts.parquet"):
        bcaller(f"call -o calls.vcf.gz --model {model} {source}")
        assert [row[:2] for row in records("calls.vcf.gz")] == [[f"s{n}", "501"] for n in FILLED]
    assert visited == set(FILLED)


@pytest.mark.parametrize("chunk", [run.CHUNK, 1024])
def test_the_gvcf_tiles_every_contig(reads, chunk, monkeypatch):
    monkeypatch.setattr(run, "CHUNK", chunk)
    Path("haploid.bed").write_text("s5\t100\t200\n")
    bcaller(f"call -o calls.vcf.gz --gvcf g.vcf.gz --haploid-regions haploid.bed {reads}")
    rows = records("g.vcf.gz")
    assert list(dict.fromkeys(row[0] for row in rows)) == list(CONTIGS)
    for number, (name, bases) in enumerate(CONTIGS.items()):
        own = [row for row in rows if row[0] == name]
        ends = [int(row[7][4:] if row[7].startswith("END=") else row[1]) for row in own]
        assert [0, *ends] == [*(int(row[1]) - 1 for row in own), len(bases)]
        assert all(row[3] == bases[int(row[1]) - 1] for row in own)
        assert (number in FILLED) == any(row[9][0] != "." for row in own)
    assert [row[9].split(":")[0] for row in rows if row[0] == "s5"] == ["./.", ".", "./."]


def test_callable_intervals_are_joined_across_chunks(reads, monkeypatch):
    monkeypatch.setattr(run, "CHUNK", 1024)
    bcaller(f"call -o calls.vcf.gz --callable all.bed --callable-depth 1 --threads 2 {reads}")
    ends = {number: len(CONTIGS[f"s{number}"]) // 2 * 2 for number in FILLED}
    assert Path("all.bed").read_text() == "".join(f"s{n}\t0\t{end}\n" for n, end in ends.items())


def test_given_alleles_on_a_contig_with_no_reads_get_a_record(reads):
    base = CONTIGS["s7"][99]
    row = ["s7", 100, ".", base, other_base(base), ".", ".", "."]
    Path("given.vcf").write_text(vcf_text({"s7": None}, [row]))
    bcaller(f"count -o counts.parquet --alleles given.vcf {reads}")
    for source in (f"--alleles given.vcf {reads}", "counts.parquet"):
        bcaller(f"call -o calls.vcf.gz {source}")
        assert [(*row[:2], row[9][:3]) for row in records("calls.vcf.gz")] == [("s7", "100", "./.")]
