"""Damaged files, full disks, kills and too little memory: a right answer, or one line and no file.

benchmarks/robustness.py tries many more damaged files in the same way.
"""

import gzip
import re
import resource
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import mutations
import pysam
import pytest
from consensus_files import records, single, write_bam
from gene_tables import simulate, write_table
from mutations import COMMANDS, KINDS, READ_TOOLS, is_refusal, outputs, run

from bcaller.cli.main import main
from bcaller.formats.io import bgzf

WRITERS = {
    **{tool: "reads.bam" if tool in READ_TOOLS else "calls.vcf.gz" for tool in COMMANDS},
    "profile -f ref.fa -o out/x.json": "reads.bam",
    "count -f ref.fa -o out/x.parquet": "reads.bam",
    "tumor spectrum -f ref.fa -o out/x.tsv": "calls.vcf.gz",
    "context predict --model context.json -o out/x.tsv": "contexts.tsv",
    "genes -o out/x --model gamma-poisson --total_iterations 1 y.tsv": "x.tsv",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = mutations.build(tmp_path_factory.mktemp("inputs"))
    for name, columns in zip("yx", simulate("gamma-poisson", 300)[1:], strict=True):
        write_table(folder / f"{name}.tsv", columns)
    return folder


@pytest.fixture
def folder(built, monkeypatch):
    monkeypatch.chdir(built)
    return built


def refusal(tool, *words):
    result = run(tool, *words)
    assert is_refusal(*result), result[1]
    return result[1].splitlines()[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_the_right_answer_or_one_line(folder, kind):
    tools = KINDS[kind][0]
    seeds = range(2 if kind == "BCF" else 24 // len(tools))  # a BCF is read by a second process
    found = {mutations.verdict(folder, kind, tool, seed) for tool in tools for seed in seeds}
    assert "refused" in found
    assert found <= {"refused", "same", "accepted"}


@pytest.mark.parametrize("number", [0xFF001249, 4700])  # htslib loops for ever; it loses reads
@pytest.mark.parametrize("tool", ["call", "consensus group"])
def test_a_bai_with_a_wrong_bin(folder, tmp_path, tool, number):
    (tmp_path / "r.bam").symlink_to(folder / "reads.bam")
    index = Path("reads.bam.bai").read_bytes()
    (tmp_path / "r.bai").write_bytes(index.replace(*(struct.pack("<I", n) for n in (4681, number))))
    assert "r.bai: is a corrupt index" in refusal(tool, tmp_path / "r.bam")


def test_a_fasta_edited_after_it_was_indexed(folder, tmp_path):
    (tmp_path / "r.fa").write_text(Path("ref.fa").read_text().replace(">one", ">one v2"))
    (tmp_path / "r.fa.fai").write_bytes(Path("ref.fa.fai").read_bytes())
    assert "samtools faidx" in refusal("call", "-f", tmp_path / "r.fa", "reads.bam")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            b"SN:one\tLN:40000\n@SQ\tSN:two\tLN:3000",
            b"SN:two\tLN:3000\n@SQ\tSN:one\tLN:40000",
            "@SQ",
        ),
        (b"@RG\tID", b"@RG\tXD", "no ID"),
        (b"@PG", b"@:G", "malformed header"),
    ],
)
def test_a_header_that_would_mislead(folder, tmp_path, old, new, message):
    data = gzip.decompress(Path("reads.bam").read_bytes()).replace(old, new)
    (tmp_path / "r.bam").write_bytes(bgzf.compress(data) + bgzf.END_OF_FILE)
    assert message in refusal("consensus call", tmp_path / "r.bam")


def test_grouping_replaces_an_mi_tag_of_any_type(tmp_path):
    tags = ["MI:i:70000", "MI:Z:old", "MI:B:s,1,2"]
    rows = [single(tag, "AC", [30, 30], tag, "RX:Z:AC") for tag in tags]
    reads, output = write_bam(tmp_path / "r.bam", rows), tmp_path / "out.bam"
    assert main(["consensus", "group", "-o", str(output), str(reads)]) == 0
    assert [[name for name, _ in read.get_tags()] for read in records(output)] == [["RX", "MI"]] * 3


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("tool", WRITERS)
def test_a_full_disk_leaves_none_of_the_outputs(folder, tool):
    assert run(tool, WRITERS[tool])[0] == 0
    sizes = [path.stat().st_size for path in outputs()]
    for size in {min(sizes) - 1, max(sizes) // 2, max(sizes) - 1}:
        with files_of_at_most(size):
            assert re.search("error: (out/|a temporary file)", refusal(tool, WRITERS[tool]))


@pytest.mark.parametrize("tool", WRITERS)
def test_a_failed_rerun_leaves_the_earlier_outputs(folder, tool):
    assert run(tool, WRITERS[tool])[0] == 0
    for path in outputs():
        path.write_bytes(path.read_bytes()[::-1])  # unlike what the rerun writes
    earlier = {path: path.read_bytes() for path in outputs()}
    for size in {len(content) - 1 for content in earlier.values()}:
        with files_of_at_most(size):
            assert main([*COMMANDS.get(tool, tool).split(), WRITERS[tool]]) == 1
        assert {path: path.read_bytes() for path in outputs()} == earlier


@pytest.mark.parametrize(("number", "is_tidy"), [(signal.SIGTERM, True), (signal.SIGKILL, False)])
def test_a_kill_leaves_no_output(folder, tmp_path, number, is_tidy):
    pysam.cat("-o", f"{tmp_path}/r.bam", *["grouped.bam"] * 1000, catch_stdout=False)
    out = tmp_path / "out"
    words = ["consensus", "call", "-o", out / "x.bam", "--metrics", out / "x.json"]
    with subprocess.Popen([sys.executable, "-m", "bcaller", *words, tmp_path / "r.bam"]) as process:
        while process.poll() is None and not any(out.glob("*/.near.bam.*")):
            time.sleep(0.002)
        process.send_signal(number)
    assert process.returncode in (-number, 128 + number)
    left = [path.name for path in out.iterdir()]
    assert all(name.startswith(".") for name in left)
    assert is_tidy == (not left)


def test_too_little_memory_gives_one_line(folder, tmp_path):
    """The cap is set once the tool is loaded, so that it falls on the data."""
    pysam.cat("-o", f"{tmp_path}/r.bam", *["grouped.bam"] * 1000, catch_stdout=False)
    script = """
import resource, sys
from bcaller.cli.main import main
main(["consensus", "call", "-o", sys.argv[1] + "/small.bam", "grouped.bam"])
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (16 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
words = ["--strategy", "paired", "-o", sys.argv[1] + "/out/x.bam", sys.argv[1] + "/r.bam"]
sys.exit(main(["consensus", "call", *words]))
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 71
    assert done.stderr.splitlines()[-1].startswith("bcaller: error: ran out of memory")
    assert not list((tmp_path / "out").iterdir())
