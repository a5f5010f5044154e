"""A signal ends any tool at once, with status 128+n, one line, and no temporary file."""

import os
import signal
import subprocess
import sys
import time

import pytest
from read_files import tiled_reads, write_reads
from small_files import random_bases, write_fasta

SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
# A tool whose threads make scratch files, and never come back from a kernel.
ENDLESS = """
import itertools, sys, threading
from pathlib import Path
import numba
from bcaller.cli import main
from bcaller.formats.io.output import staged
from bcaller.parallel import Workers
from bcaller.stopping import scratch_folder

def tool(words):
    spin = numba.njit("i8(i8)", nogil=True)(loop)
    with staged(Path("out/x")), scratch_folder() as folder, Workers(int(words[0])) as workers:
        def litter():
            for number in itertools.count():
                (folder / str(number % 50)).touch()
        threading.Thread(target=litter).start()
        print(flush=True)
        list(workers.map(spin, [1, 1]))

def loop(state):
    while state:
        state = state * 5 % 1_000_003
    return state

main.main = tool
main.run()
"""


def start(folder, words, ignored=()):
    def set_signals():
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    for name in ("out", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, *words],
        cwd=folder,
        # The scripts here import numpy early, and a BLAS thread would take their signals.
        env=os.environ | {"TMPDIR": str(folder / "tmp"), "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=set_signals,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def assert_stops(process, number, folder):
    process.send_signal(number)
    try:
        errors = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 128 + number
    assert errors.endswith(f"bcaller: error: stopped by {number.name}\n")
    assert "Traceback" not in errors
    assert not [*folder.glob("out/.*"), *folder.glob("tmp/*")]


@pytest.mark.parametrize(("number", "threads"), list(zip(SIGNALS, "121", strict=True)))
def test_a_signal_does_not_wait_for_a_kernel(tmp_path, number, threads):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "x").write_text("earlier")
    process = start(tmp_path, ["-c", ENDLESS, threads])
    process.stdout.readline()
    assert list(tmp_path.glob("tmp/*"))
    assert_stops(process, number, tmp_path)
    assert (tmp_path / "out" / "x").read_text() == "earlier"


def test_a_signal_ignored_at_the_start_stays_ignored(tmp_path):
    process = start(tmp_path, ["-c", ENDLESS, "1"], ignored=[signal.SIGHUP])
    process.stdout.readline()
    process.send_signal(signal.SIGHUP)
    assert_stops(process, signal.SIGTERM, tmp_path)


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        ("simulate -o out --length 5000000 --threads 2", "out/.*/.*"),
        # With other contig names a CRAM needs a scratch index. The BED never comes.
        ("count -f renamed.fa -o out/x.parquet --primers pipe reads.cram", "tmp/*"),
    ],
)
def test_tools_leave_nothing(tmp_path, line, sign):
    bases = random_bases(1000)
    fasta = write_fasta(tmp_path / "ref.fa", {"1": bases}).path
    write_fasta(tmp_path / "renamed.fa", {"chr1": bases})
    write_reads(tmp_path / "reads.cram", {"1": bases}, tiled_reads(bases), fasta=fasta)
    os.mkfifo(tmp_path / "pipe")
    process = start(tmp_path, ["-m", "bcaller", *line.split()])
    deadline = time.monotonic() + 300
    while process.poll() is None and not list(tmp_path.glob(sign)) and time.monotonic() < deadline:
        time.sleep(0.005)
    had_begun = bool(list(tmp_path.glob(sign)))
    assert_stops(process, signal.SIGTERM, tmp_path)
    assert had_begun
    assert not list(tmp_path.glob("out/*"))
