"""Damage each kind of input, seeded, and count how each tool takes it; then try the limits.

    python benchmarks/robustness.py [FILES for each kind and tool] [FIRST SEED] [KIND or TOOL...]

The word `limits` chooses that part. Exits 1 on any fault.
With NUMBA_BOUNDSCHECK=1, an array index out of range in a kernel is a fault too.
"""

import faulthandler
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

import pysam
from harness import BCALLER, ROOT, print_table

sys.path.append(str(ROOT / "tests"))
import mutations

SOUND = ("refused", "same", "accepted")
MEMORY_CAP = 2 << 30  # of address space, of which the libraries take about half
SECONDS = 240  # room for compiling


def judge(*case):
    resource.setrlimit(resource.RLIMIT_AS, (2 * MEMORY_CAP,) * 2)  # it loads every tool
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    return mutations.verdict(*case)


def verdicts(clean, cases):
    """From one worker, which is replaced if a case kills it."""
    worker = None
    for case in cases:
        if worker is None:
            worker = ProcessPoolExecutor(1, get_context("spawn"))
            folder = shutil.copytree(clean, tempfile.mkdtemp(dir=clean.parent), dirs_exist_ok=True)
        try:
            yield case, worker.submit(judge, folder, *case).result()
        except BrokenProcessPool:
            worker = None
            yield case, "crashed or hung"


def try_damage(folder, seeds, chosen):
    cases = [
        (kind, tool, seed)
        for kind, (tools, *_) in mutations.KINDS.items()
        for tool in tools
        if not chosen or kind in chosen or tool in chosen
        for seed in seeds
    ]
    counts = {kind: Counter() for kind, _, _ in cases}
    for case, found in verdicts(folder, cases):
        counts[case[0]][found if found in SOUND else "faults"] += 1
        if found not in SOUND:
            print(f"FAULT {case}: {found}", file=sys.stderr)
    counts["all"] = sum(counts.values(), Counter())
    columns = (*SOUND, "faults")
    rows = [[kind, each.total(), *(each[c] for c in columns)] for kind, each in counts.items()]
    print_table("Damaged files", ["damage", "files", *columns], rows)
    return counts["all"]["faults"]


def write_pile(path, copies, clipped):
    """Copies of one read, with so many more bases clipped."""
    with (
        pysam.AlignmentFile(str(path.with_name("reads.bam"))) as like,
        pysam.AlignmentFile(str(path), "wb", template=like) as file,
    ):
        read = pysam.AlignedSegment(file.header)
        read.reference_id, read.reference_start, read.mapping_quality = 0, 1000, 60
        read.cigartuples = [(0, 150), (4, clipped + 1)]
        read.query_sequence = mutations.CONTIGS["one"][1000:1151] + "A" * clipped
        read.query_qualities = b"\x23" * (151 + clipped)
        read.set_tags([("RG", "a"), ("RX", "ACGT")])
        for number in range(copies):
            read.query_name = str(number)
            file.write(read)
    pysam.index(str(path))


def capped(folder, tool, name):
    """How a run ends under the cap."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    command = ["prlimit", f"--as={MEMORY_CAP}", BCALLER, *mutations.COMMANDS[tool].split(), name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    last = done.stderr.strip().rpartition("\n")[2]
    if not done.returncode:
        return "done"
    if mutations.is_refusal(done.returncode, last or " ", list(folder.glob("out/*"))):
        return last.removeprefix("bcaller: error: ").partition(";")[0]
    return f"FAULT {done.returncode}: {last}"


def try_limits(folder):
    piles = {
        "100,000x": (100_000, 0),
        "1,000,000x": (1_000_000, 0),
        "a record of 60 MB": (1, 40_000_000),
        "a record of 75 MB": (1, 50_000_000),
    }
    rows, tools = [], [tool for tool in mutations.READ_TOOLS if tool != "consensus duplex"]
    for label, shape in piles.items():
        write_pile(folder / "pile.bam", *shape)
        rows += [[label, tool, capped(folder, tool, "pile.bam")] for tool in tools]
    for size in (200, 300):
        with (folder / "long.vcf").open("w") as file:
            head, _, tail = (folder / "truth.vcf").read_text().partition("AC=3;")
            file.writelines([head, "X=", *["x" * 2**20] * size, ";AC=3;", tail])
        label = f"a VCF line of {size} MB"
        rows += [[label, tool, capped(folder, tool, "long.vcf")] for tool in mutations.VCF_TOOLS]
    print_table("Under a cap of 2 GB", ["input", "tool", "outcome"], rows)
    return sum(row[2].startswith("FAULT") for row in rows)


def main(files=100, first=0, *chosen):
    with tempfile.TemporaryDirectory() as root:
        folder = mutations.build(Path(tempfile.mkdtemp(dir=root)))
        faults = try_damage(folder, range(int(first), int(first) + int(files)), chosen)
        if not chosen or "limits" in chosen:
            faults += try_limits(folder)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
