"""`bcaller simulate` beside ART, and its memory as the contig, panel and donors grow."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import BCALLER, Cost, print_table, run, scratch

DEPTH = 30
# ART's SAM is unsorted, so two more steps make the indexed BAM that simulate writes.
ART_TO_BAM = 'samtools sort -l 1 -o "$0.bam" "$0.sam" && samtools index "$0.bam"'


def simulate(folder: Path, *options: object) -> Cost:
    return run(BCALLER, "simulate", "-o", folder, "--contigs", 1, "--seed", 7, *options)


def beside_art(folder: Path, length: int) -> list[object]:
    ours = simulate(folder, "--length", length, "--depth", DEPTH)
    art = ["art_illumina", "-ss", "HS25", "-i", folder / "reference.fa", "-o", folder / "art"]
    art += ["-p", "-l", 150, "-f", DEPTH, "-m", 400, "-s", 100, "-rs", 7, "-na"]
    art += ["-k", 0]  # with indel errors, it writes CIGARs that samtools refuses
    fastq = run(*art).cpu
    bam = run(*art, "-sam").cpu + run("bash", "-c", ART_TO_BAM, folder / "art").cpu
    return [f"{length:,}", ours.cpu, fastq, fastq / ours.cpu, bam, bam / ours.cpu]


def main() -> None:
    with TemporaryDirectory(dir=scratch("simulate")) as name:
        folder = Path(name)
        simulate(folder, "--length", 1000)  # compiles
        if shutil.which("art_illumina") and shutil.which("samtools"):
            print_table(
                f"CPU seconds for {DEPTH}x pairs of 150 bases",
                ["bases", "simulate", "ART to FASTQ", "ratio", "ART to indexed BAM", "ratio"],
                (beside_art(folder, length) for length in (200_000, 4_000_000)),
            )
        else:
            print("skipped the comparison: needs art_illumina and samtools")
        rows = []
        for options in (
            "--length 2000000",
            "--length 20000000",
            "--length 2000000 --panel-size 3000",
            "--length 2000000 --samples 100 --depth 1",
            "--length 20000 --depth 3000",
            "--length 20000 --depth 5000 --umi duplex --spikes 50",
        ):
            cost = simulate(folder, *options.split())
            rows.append([f"`{options}`", cost.cpu, round(cost.megabytes)])
        print_table("One contig", ["options", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
