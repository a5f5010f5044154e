"""The main job's time and memory, beside bcftools, on 20 Mb of real 32x reads (tiled)."""

from pathlib import Path

import pysam
from harness import BCALLER, Cost, bcftools_call, print_table, run, scratch
from samples import tiled


def best(*command: object) -> Cost:
    """The quickest of three runs; the first may also be compiling."""
    return min((run(*command) for _ in range(3)), key=lambda cost: cost.wall)


def call(folder: Path, *options: object, reads: str = "reads.bam") -> Cost:
    common = ("-f", folder / "ref.fa", "--prior", folder / "prior.h5", "-o", folder / "out.vcf.gz")
    return best(BCALLER, "call", *common, *options, folder / reads)


def main() -> None:
    folder, tiny = tiled(4, 25), scratch("tiny")
    fasta, bam, cram = folder / "ref.fa", folder / "reads.bam", folder / "reads.cram"
    if not cram.exists():
        pysam.view(
            "-C",
            "-T",
            str(fasta),
            "-O",
            "cram,version=3.0",
            "--write-index",
            "-o",
            str(cram),
            str(bam),
            catch_stdout=False,
        )
    run(BCALLER, "simulate", "-o", tiny, "--contigs", 1, "--length", 5000)
    (tiny / "ref.fa").write_bytes((tiny / "reference.fa").read_bytes())
    run(
        BCALLER, "prior", "-f", tiny / "ref.fa", "-o", tiny / "prior.h5", tiny / "population.vcf.gz"
    )

    peer = bcftools_call(fasta, folder / "bcftools.vcf.gz", bam)
    start_up, one, two = call(tiny, reads="sample1.bam"), call(folder), call(folder, "--threads", 2)
    counts = ("count", "-f", fasta, "--prior", folder / "prior.h5", "-o", folder / "counts.parquet")
    costs = {
        "bcftools mpileup and call": peer,
        "`call` from BAM": one,
        "the same on two threads": two,
        "the same with a gVCF": call(folder, "--gvcf", folder / "out.g.vcf.gz"),
        "`call` from CRAM": call(folder, reads=cram.name),
        "`count`": best(BCALLER, *counts, bam),
        "`call` from counts": call(folder, reads="counts.parquet"),
        "`samtools view -c`, the floor": best("samtools", "view", "-c", bam),
        "`call` on 5 kb: start-up": start_up,
        "`--help`": best(BCALLER, "--help"),
    }
    print_table(
        "20 Mb at 32x, with a prior",
        ("job", "CPU s", "wall s", "MB", "bcftools' CPU over this"),
        [
            (name, each.cpu, each.wall, round(each.megabytes), peer.cpu / each.cpu)
            for name, each in costs.items()
        ],
    )
    print(f"\nStart-up aside: {peer.cpu / (one.cpu - start_up.cpu):.1f}x less CPU than bcftools.")
    print(
        f"Two threads: {(one.wall - start_up.wall) / (two.wall - start_up.wall):.2f}x in wall time."
    )
    lengths = {tiles // 5: call(tiled(1, tiles)) for tiles in (25, 250)}
    print_table(
        "One contig, and one ten times as long",
        ("Mb", "CPU s a Mb, start-up aside", "MB"),
        [
            (size, (each.cpu - start_up.cpu) / size, round(each.megabytes))
            for size, each in lengths.items()
        ],
    )


if __name__ == "__main__":
    main()
