"""What every benchmark needs: the public data, a scratch folder, timing, scoring and tables."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BCALLER = Path(sys.executable).with_name("bcaller")
# The data's scripts need a python3 with pysam, as this one has.
os.environ["PATH"] = f"{BCALLER.parent}{os.pathsep}{os.environ['PATH']}"


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, children included
    wall: float
    megabytes: float  # peak resident memory of the largest process


def shared() -> Path:
    """The folder of public data and independent scripts. Ends the benchmark if it is absent."""
    folder = Path(os.environ.get("BCALLER_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        print("skipped: needs the public test data; set BCALLER_SHARED to its folder")
        sys.exit(0)
    return folder


def scratch(name: str) -> Path:
    """A folder that outlives the run, so that inputs are built once."""
    folder = Path(os.environ.get("BCALLER_BENCH_DIR", ROOT / "build" / "bench")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run(*command: object, **environment: object) -> Cost:
    """Run a command to its end and measure it. Its messages are shown only if it fails."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    began = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=variables
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{messages.decode()}")
    return Cost(
        usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024
    )


def bcftools_command(reference: Path, output: Path, *reads_and_options: object) -> list[object]:
    """The peer: current bcftools mpileup piped into call, as its manual recommends."""
    script = 'set -o pipefail; "$0" mpileup -Ou -o - -f "$1" "${@:3}" | "$0" call -mv -Oz -o "$2" -'
    peer = shared() / "bench" / "bcftools-latest"
    return ["bash", "-c", script, peer, reference, output, *reads_and_options]


def bcftools_call(reference: Path, output: Path, *reads_and_options: object) -> Cost:
    return run(*bcftools_command(reference, output, *reads_and_options))


def haplotype_caller(reference: Path, reads: Path, confident: Path, output: Path) -> Cost:
    """GATK with its defaults. It needs a plain FASTA with a dictionary, and a read group."""
    fasta, grouped = output.with_name("ref.fa"), output.with_name("reads.bam")
    run("bash", "-c", 'gzip -dcf "$0" >"$1"', reference, fasta)
    run("samtools", "faidx", fasta)
    run("samtools", "dict", "-o", fasta.with_suffix(".dict"), fasta)
    if reads.suffix == ".cram":
        run(
            "samtools",
            "addreplacerg",
            "--reference",
            fasta,
            "-r",
            "ID:1\tSM:S",
            "-o",
            grouped,
            reads,
        )
        run("samtools", "index", grouped)
        reads = grouped
    cost = run(
        *(shared() / "bench" / "gatk", "HaplotypeCaller", "-R", fasta, "-I", reads, "-O", output),
        *("-L", confident, "--interval-padding", 200, "--native-pair-hmm-threads", 1),
        "--disable-sequence-dictionary-validation",
    )
    fasta.unlink()
    return cost


def score(calls: Path, truth: Path, confident: Path, reference: Path) -> dict[str, Any]:
    """Errors by type, from a scorer that shares no code with BCaller."""
    command = [shared() / "bench" / "score", calls, truth, confident, reference]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
