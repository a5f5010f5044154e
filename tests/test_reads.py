"""Reads files as users bring them: odd, mismatched or broken."""

import gzip
import json
import os
import random
import shutil
import struct
import zlib
from pathlib import Path

import pyarrow.parquet as pq
import pysam
import pytest
from read_files import (
    REVERSE,
    Read,
    as_pair,
    odd_reads,
    other_base,
    read_from,
    tiled_reads,
    write_reads,
)
from small_files import random_bases, write_fasta

from bcaller.cli.main import main
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io import bgzf

SEQUENCE = random_bases(3000, 1)
CONTIGS = {"chr1": SEQUENCE, "chr2": random_bases(1000, 2)}
SNP = (1500, 1, other_base(SEQUENCE[1500]))
READS = tiled_reads(SEQUENCE, [SNP]) + tiled_reads(CONTIGS["chr2"], contig=1)
FASTA, BAM, CRAM, OUTPUT = map(Path, ("ref.fa", "s.bam", "s.cram", "out"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fasta(FASTA, CONTIGS)
    write_reads(BAM, CONTIGS, READS)


def run(*arguments, tool="count"):
    return main([tool, "-f", str(FASTA), "-o", str(OUTPUT), *map(str, arguments)])


def rows(*arguments):
    assert run(*arguments) == 0
    table = pq.read_table(OUTPUT).to_pylist()
    OUTPUT.unlink()
    return table


def alleles(*arguments):
    return [(row["contig"], row["pos"]) for row in rows(*arguments) if row["kind"] == "allele"]


def metadata():
    return json.loads(pq.read_metadata(OUTPUT).metadata[b"bcaller"])


@pytest.fixture
def refused(capfd):
    def check(words, *arguments, tools=("count", "profile")):
        for tool in tools:
            capfd.readouterr()
            before = set(Path().iterdir())
            assert run(*arguments, tool=tool) == 1
            (line,) = (
                each for each in capfd.readouterr().err.splitlines() if "compiling" not in each
            )
            assert words in line
            assert set(Path().iterdir()) == before

    return check


def test_contig_of_another_length(refused):
    write_fasta(FASTA, CONTIGS | {"chr1": SEQUENCE[:-1]})
    refused("contig chr1 has 3000 bases, but 2999", BAM)


def test_no_contig_in_common(refused):
    write_fasta(FASTA, {"other": SEQUENCE})
    refused("(chr1, chr2) that are not in ref.fa (other)", BAM)


def test_another_sequence_of_the_same_length(refused):
    write_reads(BAM, {"chr1": 30_000}, tiled_reads(random_bases(30_000, 3), step=20))
    write_fasta(FASTA, {"chr1": random_bases(30_000, 4)})
    refused("differ from ref.fa", BAM)


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_fasta_may_lack_only_contigs_with_no_wanted_reads(path, refused):
    write_reads(CRAM, CONTIGS, READS, fasta=FASTA)
    write_fasta(FASTA, {"chr1": SEQUENCE})
    refused("lacks, such as chr2", path, tools=["count"])
    refused("lacks, such as chr2", "--whole-genome", path, tools=["profile"])
    assert alleles("-r", "chr1", path) == [("chr1", 1501)]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("path", [BAM, CRAM])
def test_twin_names_in_another_order_and_letter_case(path, packed, monkeypatch):
    write_reads(CRAM, CONTIGS, READS, fasta=FASTA)
    expected = [row | {"contig": row["contig"][3:]} for row in rows(BAM)]
    write_fasta(FASTA, {"2": CONTIGS["chr2"], "extra": "ACGT", "1": SEQUENCE.lower()})
    if packed:
        pysam.tabix_compress(str(FASTA), "ref.fa.gz")
        monkeypatch.setitem(globals(), "FASTA", Path("ref.fa.gz"))
    assert sorted(rows(path), key=lambda row: row["contig"]) == expected


def test_no_alleles_or_blocks_at_ambiguous_bases():
    write_fasta(FASTA, CONTIGS | {"chr1": SEQUENCE[:1499] + "NRY" + SEQUENCE[1502:]})
    table = rows("--model", "beta", BAM)
    assert {row["kind"] for row in table} == {"block"}
    assert not [row for row in table if row["pos"] <= 1502 and row["end"] >= 1500]


def test_odd_contig_names():
    contigs = {"HLA-A*01:01:1-2": SEQUENCE, "chr2": CONTIGS["chr2"]}
    write_fasta(FASTA, contigs)
    write_reads(CRAM, contigs, READS, fasta=FASTA)
    assert alleles("-r", "HLA-A*01:01:1-2", CRAM) == [("HLA-A*01:01:1-2", 1501)]


def test_csi_index():
    Path("s.bam.bai").unlink()
    assert alleles(write_reads(BAM, CONTIGS, READS, index="csi")) == [("chr1", 1501)]


def test_overlapping_unsorted_bed():
    Path("r.bed").write_text("chr1\t1400\t1600\nchr1\t100\t200\nchr1\t1450\t1501\n")
    assert alleles("-R", "r.bed", BAM) == [("chr1", 1501)]
    run("-R", "r.bed", BAM)
    assert metadata()["regions"] == [[0, 100, 200], [0, 1400, 1600]]


def test_first_and_last_base_and_reads_past_the_end():
    edits = [(at, 1, other_base(SEQUENCE[at])) for at in (0, 2999)]
    reads = [read_from(SEQUENCE, start, 100, edits) for start in (0, 2900)] * 10
    reads += [Read(2950, "60M5D40M", SEQUENCE[2950:] + "ACGTA" * 10)] * 10
    table = rows(write_reads(BAM, CONTIGS, reads))
    assert [row["pos"] for row in table if row["kind"] == "allele"] == [1, 3000]
    assert max(row["end"] or 0 for row in table) == 3000


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_no_reads(path):
    assert rows(write_reads(path, CONTIGS, [], {"a": "NA1"}, FASTA if path == CRAM else None)) == []
    run(path)
    assert metadata()["profile"]["sample"] == "NA1"


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_several_samples(path, refused):
    reads = tiled_reads(SEQUENCE, [SNP], group="a1") + tiled_reads(SEQUENCE, group="a")
    write_reads(
        path, CONTIGS, reads, {"a": "A", "a1": "B", "b": "B"}, FASTA if path == CRAM else None
    )
    refused("holds 2 samples (A, B); choose one with --sample", path)
    refused("holds 2 samples", "--sample", "C", path)
    assert alleles("--sample", "A", path) == []
    assert alleles("--sample", "B", path) == [("chr1", 1501)]


@pytest.mark.parametrize(("given", "name"), [([], "s"), (["--sample", "a $(b)"], "a $(b)")])
def test_name_without_read_groups(given, name):
    assert run(*given, BAM) == 0
    assert metadata()["profile"]["sample"] == name


def test_header_lines_that_we_do_not_need_may_be_malformed():
    text = "@SQ\tSN:chr1\tLN:3000\n@RG\tID:a\tSM:A\n@PG\tID:bwa\tCL:bwa -R @RG\tID:a\tref.fa\n"
    pysam.AlignmentFile(
        str(BAM), "wb", text=text, reference_names=["chr1"], reference_lengths=[3000]
    ).close()
    pysam.index(str(BAM))
    assert run(BAM) == 0
    assert metadata()["profile"]["sample"] == "A"


def test_dropped_reads_are_counted_by_reason(capfd):
    flags = {
        "unmapped": 4,
        "secondary": 256,
        "failed_qc": 512,
        "duplicate": 1024,
        "supplementary": 2048,
    }
    reads = [read_from(SEQUENCE, 10, 50, flag=flag) for flag in (0, *flags.values())]
    reads += [read_from(SEQUENCE, 10, 50, mapping_quality=0), Read(10, "50M", None)]
    reads += [read_from(SEQUENCE, 10, 50, qualities=None)]
    assert run(write_reads(BAM, CONTIGS, reads)) == 0
    outcomes = metadata()["reads"]
    assert outcomes == dict.fromkeys(outcomes, 1) | {"other_sample": 0, "only_primer": 0}
    assert "most reads were dropped; s: used 1 of 9" in capfd.readouterr().err
    run("--keep-duplicates", "--min-mapping-quality", 0, "--default-base-quality", 20, BAM)
    assert metadata()["reads"]["used"] == 4


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_no_qualities(path, refused):
    reads = tiled_reads(SEQUENCE, [SNP], qualities=None)
    write_reads(path, CONTIGS, reads, fasta=FASTA if path == CRAM else None)
    refused("--default-base-quality", path)
    assert alleles("--default-base-quality", 30, path) == [("chr1", 1501)]


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_cigar_of_more_than_65535_operations(path):
    contigs = {"chr1": random_bases(70_000, 5)}
    write_fasta(FASTA, contigs)
    sequence = contigs["chr1"]
    read = read_from(sequence, 0, 70_000, [(69_000, 1, other_base(sequence[69_000]))])
    fasta = FASTA if path == CRAM else None
    read.cigar = "34000M2D35998M"
    read.bases = read.bases[:34_000] + read.bases[34_002:]
    expected = rows(write_reads(path, contigs, [read] * 3, fasta=fasta))
    read.cigar = "1M1=" * 17_000 + "2D" + "1=1M" * 17_999
    assert rows(write_reads(path, contigs, [read] * 3, fasta=fasta)) == expected
    assert sum(row["kind"] == "allele" for row in expected) == 2


@pytest.mark.parametrize("lost", [1, 28, 38, 500])
def test_truncated_bam(lost, refused):
    BAM.write_bytes(BAM.read_bytes()[:-lost])
    refused("s.bam: is truncated", BAM)


@pytest.mark.parametrize("lost", [1, 38, 200])
def test_truncated_cram(lost, refused):
    write_reads(CRAM, CONTIGS, READS, fasta=FASTA)
    CRAM.write_bytes(CRAM.read_bytes()[:-lost])
    refused("s.cram: is truncated", CRAM)


@pytest.mark.parametrize("content", [b"", b"hello\n", b"@SQ\tSN:chr1\tLN:3000\n", b">a\nACGT\n"])
def test_not_a_bam(content, refused):
    BAM.write_bytes(content)
    refused("s.bam: ", BAM)


@pytest.mark.parametrize("index", [None, b"", b"BAI\1junk"])
def test_missing_or_broken_index(index, refused):
    Path("s.bam.bai").unlink()
    if index is not None:
        Path("s.bam.bai").write_bytes(index)
    refused("samtools index", BAM)


@pytest.mark.parametrize(
    ("old", "new"), [(581, None), (0, None), (100, None), (None, 100), (None, 0)]
)
def test_stale_index(old, new, refused):
    write_reads(BAM, CONTIGS, READS[:old])
    write_reads(BAM, CONTIGS, READS[:new], index=None)
    refused("index", BAM)


@pytest.mark.parametrize("version", [b"2.1", b"3.0", b"3.1"])
@pytest.mark.parametrize(("old", "new"), [(581, None), (0, None), (100, None), (None, 100)])
def test_stale_cram_index(old, new, version, refused):
    options = [b"version=" + version, b"seqs_per_slice=50", b"slices_per_container=2"]
    write_reads(CRAM, CONTIGS, READS[:old], fasta=FASTA, options=options)
    assert run(CRAM) == 0
    write_reads(CRAM, CONTIGS, READS[:new], fasta=FASTA, options=options, index=None)
    refused("does not match its index", CRAM)


@pytest.mark.parametrize(("path", "fasta"), [(BAM, None), (CRAM, FASTA)])
def test_reads_without_a_place_do_not_make_an_index_stale(path, fasta):
    unplaced = [Read(-1, "", "ACGT", flag=4, contig=-1)] * 3
    write_reads(path, CONTIGS, READS + unplaced, fasta=fasta, sort=False)
    assert alleles(path) == [("chr1", 1501)]
    assert rows(write_reads(path, CONTIGS, unplaced, fasta=fasta)) == []


def test_unsorted(refused):
    write_reads(BAM, CONTIGS, READS[::-1], index=None, sort=False)
    refused("index", BAM)
    Path("s.bam.bai").unlink()
    refused("sort", BAM)


def alter_first_block(raw, change):
    """Alter records but not the place of any block, and keep the checksums valid."""
    start = struct.unpack_from("<H", raw, 16)[0] + 1
    end = start + struct.unpack_from("<H", raw, start + 16)[0] + 1
    records = bytearray(gzip.decompress(raw[start:end]))
    change(records)
    BAM.write_bytes(raw[:start] + stored_block(records) + raw[end:])


def stored_block(records):
    packed = b"\1" + struct.pack("<HH", len(records), ~len(records) & 0xFFFF) + records
    sizes = struct.pack("<II", zlib.crc32(records), len(records))
    return bgzf.END_OF_FILE[:16] + struct.pack("<H", len(packed) + 25) + packed + sizes


def uncompressed_bam():
    """With one block of records, whose size does not depend on what they say."""
    raw = write_reads(BAM, CONTIGS, odd_reads(SEQUENCE, 1, 80)).read_bytes()
    alter_first_block(raw, lambda records: None)
    pysam.index(str(BAM))
    return BAM.read_bytes()


@pytest.mark.parametrize(
    ("offset", "value", "words"),
    [
        (0, 5, "corrupt"),
        (4, 9, "corrupt"),
        (20, 1 << 20, "corrupt"),
        (20, -1, "corrupt"),
        (8, 900, "sort"),
    ],
)
def test_corrupt_record(offset, value, words, refused):
    def change(records):
        struct.pack_into("<i", records, 4 + struct.unpack_from("<i", records)[0] + offset, value)

    alter_first_block(uncompressed_bam(), change)
    refused(words, BAM)


def test_mutated_records_give_a_result_or_an_error():
    raw, rng, statuses = uncompressed_bam(), random.Random(1), set()
    assert run(BAM, tool="profile") == 0
    OUTPUT.rename("profile.json")

    def change(records):
        for _ in range(rng.choice([1, 5, 30])):
            records[rng.randrange(len(records))] = rng.choice([0, 255, 127, rng.randrange(256)])

    for _ in range(150):
        alter_first_block(raw, change)
        statuses.add(status := run("--profile", "profile.json", "--model", "beta", BAM))
        assert OUTPUT.exists() == (status == 0)
        OUTPUT.unlink(missing_ok=True)
    assert statuses == {0, 1}


@pytest.mark.parametrize("path", [BAM, CRAM])
def test_mutated_files_give_the_right_result_or_an_error(path):
    write_reads(CRAM, CONTIGS, READS, fasta=FASTA)
    raw, rng, expected, failures = path.read_bytes(), random.Random(2), rows(path), 0
    for _ in range(40):
        changed = bytearray(raw)
        changed[rng.randrange(len(raw))] ^= 1 << rng.randrange(8)
        path.write_bytes(changed)
        if run(path) == 0:
            assert pq.read_table(OUTPUT).to_pylist() == expected
            OUTPUT.unlink()
        else:
            failures += not OUTPUT.exists()
    assert failures > 20


def test_reads_that_a_seek_passes_over_are_not_held():
    passed_over = [read_from(SEQUENCE, 0, 100)] * 30_000  # 5 MB, in the span's bin of the index
    write_reads(BAM, CONTIGS, [*passed_over, read_from(SEQUENCE, 800, 100)])
    stream = ReadsFile(BAM, Reference(FASTA)).stream(Span(0, 800, 1000), 1 << 16)
    while not stream.finished:
        stream.read_batch()
        assert stream.size < 1 << 20
    assert stream.records["start"].tolist() == [800]


def test_cram_keeps_template_lengths():
    """Without them, bases that run into the adapter would look like low-frequency variants."""
    pair = as_pair(
        read_from(SEQUENCE, 100, 94, template_length=94),
        read_from(SEQUENCE, 100, 94, flag=REVERSE, template_length=-94),
        "pair",
    )
    write_reads(CRAM, CONTIGS, pair, fasta=FASTA)
    stream = ReadsFile(CRAM, Reference(FASTA)).stream(Span(0, 0, 1000))
    stream.read_batch()
    lengths = [struct.unpack_from("<i", stream.data, at + 32)[0] for at in stream.records["offset"]]
    assert lengths == [94, -94]


@pytest.mark.parametrize("shared_slices", [0, 1])
def test_cram_with_another_fasta(shared_slices, refused):
    shutil.copy(FASTA, "right.fa")  # where its UR tags point
    options = [f"multi_seq_per_slice={shared_slices}".encode()]
    write_reads(CRAM, CONTIGS, READS, fasta=Path("right.fa").resolve(), options=options)
    write_fasta(
        FASTA, CONTIGS | {"chr1": SEQUENCE[:700] + other_base(SEQUENCE[700]) + SEQUENCE[701:]}
    )
    refused("checksums differ", CRAM)


@pytest.mark.parametrize("fasta_name", ["chr1", "1"])
@pytest.mark.parametrize("shared_slices", [0, 1])
def test_cram_needs_no_sequence_but_the_fastas(shared_slices, fasta_name, monkeypatch):
    shutil.copy(FASTA, "old.fa")
    options = [f"multi_seq_per_slice={shared_slices}".encode()]
    write_reads(CRAM, CONTIGS, READS, fasta=Path("old.fa").resolve(), options=options)
    Path("old.fa.fai").unlink()
    write_fasta(FASTA, {fasta_name: SEQUENCE})
    monkeypatch.setenv("REF_PATH", "elsewhere/%s")
    assert alleles("-r", "chr1", CRAM) == [(fasta_name, 1501)]
    assert not Path("old.fa.fai").exists()  # htslib indexes a FASTA that it opens by the UR tag
    assert os.environ["REF_PATH"] == os.devnull


@pytest.mark.parametrize("name", ["s.bam", "s.bam.bai", "s.bai", "ref.fa", "ref.fa.fai"])
def test_output_is_an_input(name, refused):
    shutil.copy("s.bam.bai", "s.bai")
    before = Path(name).read_bytes()
    refused("is also an input", "-o", name, BAM)
    assert Path(name).read_bytes() == before
