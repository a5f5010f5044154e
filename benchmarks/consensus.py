"""`bcaller consensus` beside fgumi (if it is on PATH), and against stored results of others."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pysam
from harness import BCALLER, ROOT, Cost, print_table, run, scratch, shared

sys.path.append(str(ROOT / "tests"))
from consensus_agreement import Agreement, with_old_fgbio, with_umi_tools
from consensus_files import by_family, records

STRATEGIES = {"simplex": "adjacency", "duplex": "paired"}
SAMPLES = ("testN", "testT")


def simulated(name: str, length: int, *options: object) -> Path:
    folder = scratch(f"consensus/{name}")
    if not (folder / "sample1.bam").exists():
        options = ("--contigs", 1, "--length", length, "--seed", 11, "--umi", "duplex", *options)
        run(BCALLER, "simulate", "-o", folder, *options)
    return folder / "sample1.bam"


def ours(reads: Path, output: Path, kind: str, *options: object) -> Cost:
    options = ("--strategy", STRATEGIES[kind], *options)
    return run(BCALLER, "consensus", "call", "-o", output, *options, reads)


def fgumi(reads: Path, output: Path, kind: str, stop: str = "consensus") -> list[object]:
    """Its fused pipeline, which writes nothing between the steps."""
    options = ["--start-from", "sort", "--stop-after", stop, "--group::strategy", STRATEGIES[kind]]
    options += ["--consensus", kind, f"--{kind}::min-reads", 1] if stop == "consensus" else []
    return ["fgumi", "runall", "-i", reads, "-o", output, "--threads", 1, *options]


def beside_fgumi(reads: Path, kind: str, folder: Path) -> Agreement:
    """Reads equal in bases, qualities and tags, of those that either tool wrote."""
    results = []
    consensus, grouped = folder / "consensus.bam", folder / "grouped.bam"
    ours(reads, consensus, kind, "--unmapped")
    run(BCALLER, "consensus", "group", "-o", grouped, "--strategy", STRATEGIES[kind], reads)
    results.append(by_family(consensus, grouped))
    run(*fgumi(reads, grouped, kind, "group"))
    run("fgumi", kind, "-i", grouped, "-o", consensus, "--min-reads", 1)
    results.append(by_family(consensus, grouped))
    same = sum(read == results[1].get(key) for key, read in results[0].items())
    return Agreement(same, len(results[0].keys() | results[1].keys()))


def mismatches(reads: Path, fasta: Path) -> str:
    """Among aligned bases of quality 20 or more, away from sites where 10% of reads differ."""
    with pysam.FastaFile(str(fasta)) as file:
        reference = file.fetch(file.references[0]).upper()
    depths, wrong = np.zeros((2, len(reference)), int)
    for read in records(reads):
        if not (read.is_unmapped or read.is_secondary) and read.mapping_quality >= 20:
            bases, qualities = read.query_sequence, read.query_qualities
            for query, at in read.get_aligned_pairs(True):
                if qualities[query] >= 20:
                    depths[at] += 1
                    wrong[at] += bases[query] != reference[at]
    plain = (depths >= 20) & (wrong < 0.1 * depths)
    count, total = wrong[plain].sum(), depths[plain].sum()
    return f"{count / total:.1e} ({count:,} of {total:,})"


def agreement(data: Path, folder: Path) -> None:
    rows = [[sample, *with_old_fgbio(data, sample, folder)] for sample in SAMPLES]
    print_table("Identical to fgbio 1.x", ["sample", "families", "bases and qualities"], rows)
    rows = [[each, with_umi_tools(data, each, folder)] for each in ("directional", "adjacency")]
    print_table("Identical to UMI-tools", ["strategy", "families"], rows)
    real = {sample: data / f"{sample}_unsorted_tagged.bam" for sample in SAMPLES}
    rows = []
    for sample, reads in real.items():
        rows.append([sample, mismatches(reads, data / "ref.fa")])
        for kind, *options in (("simplex",), ("simplex", "--min-reads", 2), ("duplex",)):
            ours(reads, folder / "out.bam", kind, *options)
            rows[-1].append(mismatches(folder / "out.bam", data / "ref.fa"))
    print_table("Mismatches a base", ["sample", "raw", "simplex", "of 2 or more", "duplex"], rows)
    if shutil.which("fgumi"):
        inputs = real | {"simulated": simulated("small", 5000, "--depth", 400)}
        rows = [
            [name, *(beside_fgumi(reads, kind, folder) for kind in STRATEGIES)]
            for name, reads in inputs.items()
        ]
        print_table("Reads identical to fgumi's", ["sample", *STRATEGIES], rows)


def one_position(path: Path, reads: int, umis: int) -> Path:
    """Pairs of 150 bases that all have the same ends, with 1% errors."""
    rng, letters = np.random.default_rng(0), np.frombuffer(b"ACGT", "S1")
    header = pysam.AlignmentHeader.from_text("@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:c\tLN:999\n")
    tags = letters[rng.integers(4, size=(umis, 12))].view("S12")[:, 0].astype(str)
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        for flag, own, mate in ((99, 101, 401), (147, 401, 101)):
            errors = rng.random((reads // 2, 150)) < 0.01
            rows = letters[(rng.integers(4, size=150) + errors) % 4].view("S150")[:, 0].astype(str)
            for number, bases in enumerate(rows):
                cells = [number, flag, "c", own, 60, "150M", "=", mate, 0, bases, "F" * 150]
                line = "\t".join(map(str, [*cells, f"RX:Z:{tags[number % umis]}"]))
                file.write(pysam.AlignedSegment.fromstring(line, header))
    return path


def speed(folder: Path) -> None:
    output, rows = folder / "out.bam", []
    ours(one_position(folder / "pile.bam", 10, 1), output, "simplex")  # compiles, if need be
    for reads, umis in ((100_000, 1), (100_000, 50_000), (1_000_000, 500_000)):
        cost = ours(one_position(folder / "pile.bam", reads, umis), output, "simplex")
        rows.append([f"{reads:,}", f"{umis:,}", cost.cpu, cost.megabytes])
    print_table("All at one position", ["reads", "UMIs", "CPU s", "MB"], rows)


if __name__ == "__main__":
    if "speed" not in sys.argv:
        agreement(shared() / "data" / "umi", scratch("consensus"))
    if "agreement" not in sys.argv:
        speed(scratch("consensus"))
