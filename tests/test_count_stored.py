"""Profiles and counts that are newer, corrupt or another sample's."""

import json
import random
from pathlib import Path

import pyarrow.parquet as pq
import pysam
import pytest
from read_files import other_base, tiled_reads, write_reads
from small_files import random_bases, write_fasta

from bcaller.cli.main import main

CONTIGS = {"chr1": random_bases(2000, 1)}
READS = tiled_reads(CONTIGS["chr1"], [(900, 1, other_base(CONTIGS["chr1"][900]))])
PROFILE, COUNTS, VCF = Path("p.json"), Path("s.parquet"), Path("out.vcf.gz")


def run(tool, output, *arguments):
    return main([tool, "-f", "ref.fa", "-o", *map(str, [output, *arguments])])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fasta(Path("ref.fa"), CONTIGS)
    write_reads("s.bam", CONTIGS, READS, {"a": "A"})
    assert run("profile", PROFILE, "s.bam") == run("count", COUNTS, "s.bam") == 0


@pytest.fixture
def refused(capfd):
    def check(words, *arguments):
        capfd.readouterr()
        assert run("call", VCF, *arguments) == 1
        (line,) = (each for each in capfd.readouterr().err.splitlines() if "compiling" not in each)
        assert words in line
        assert not VCF.exists()

    return check


@pytest.mark.parametrize(
    "change",
    [
        {"format": "other"},
        {"version": "1"},
        {"extra": 1},
        {"sample": 5},
        {"mean_depth": "deep"},
        {"mean_depth": float("nan")},
        {"duplicated_depth": -1},
        {"artefacts": None},
        {"base_errors": [0.1]},
        {"damage": [[2] * 4] * 4},
        {"read_groups": [{"name": "a"}]},
        {"filters": []},
        {"filters": {"min_mapping_quality": 5.5}},
        {"filters": {"keep_duplicates": "no"}},
        {"filters": {"default_base_quality": 300}},
        {"filters": {"primers": []}},
        {"filters": {"primers": {"chr1": [[1, 2, 3]]}}},
        {"filters": {"primers": {"chr1": [[50, 70], [10, 30]]}}},
    ],
    ids=str,
)
def test_altered_profile(change, refused):
    PROFILE.write_text(json.dumps(json.loads(PROFILE.read_text()) | change))
    refused("p.json: is not a BCaller profile", "--profile", PROFILE, "s.bam")


@pytest.mark.parametrize("content", [b"", b"[1]", b"null", b"\xff\0\x80", b'{"format": "bcal'])
def test_not_a_profile(content, refused):
    PROFILE.write_bytes(content)
    refused("p.json: is not a BCaller profile", "--profile", PROFILE, "s.bam")


def test_newer_profile(refused):
    PROFILE.write_text(json.dumps({"format": "bcaller-profile", "version": 3}))
    refused("newer BCaller", "--profile", PROFILE, "s.bam")


def test_profile_of_another_sample_or_filter(refused):
    write_reads("b.bam", CONTIGS, READS, {"b": "B"})
    refused("is of sample A, which b.bam does not name", "--profile", PROFILE, "b.bam")
    refused("another --sample", "--profile", PROFILE, "--sample", "B", "b.bam")
    refused("another --keep-duplicates", "--profile", PROFILE, "--keep-duplicates", "s.bam")
    assert run("call", VCF, "--profile", PROFILE, "--sample", "A", "b.bam") == 0


@pytest.mark.parametrize(
    ("metadata", "words"),
    [('{"version": 3}', "newer BCaller"), ("{", "is corrupt"), ("[]", "is corrupt"), (None, "not")],
)
def test_counts_with_other_metadata(metadata, words, refused):
    table = pq.read_table(COUNTS).replace_schema_metadata(metadata and {"bcaller": metadata})
    pq.write_table(table, COUNTS)
    refused(words, COUNTS)


def test_truncated_counts(refused):
    COUNTS.write_bytes(COUNTS.read_bytes()[:-100])
    refused("s.parquet: is not a BCaller counts file, or is corrupt", COUNTS)


def test_counts_with_a_damaged_page_give_the_right_calls_or_an_error():
    def calls():
        with pysam.VariantFile(str(VCF)) as file:
            return [str(record) for record in file]

    assert run("call", VCF, COUNTS) == 0
    raw, rng, expected, failures = COUNTS.read_bytes(), random.Random(1), calls(), 0
    footer = len(raw) - 8 - int.from_bytes(raw[-8:-4], "little")
    for _ in range(60):
        changed = bytearray(raw)
        changed[rng.randrange(footer)] ^= 1 << rng.randrange(8)
        COUNTS.write_bytes(changed)
        VCF.unlink(missing_ok=True)
        if run("call", VCF, COUNTS) == 0:
            assert calls() == expected
        else:
            failures += not VCF.exists()
    assert len(expected) == 1
    assert failures > 20
