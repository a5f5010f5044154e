"""The cost of a haplotype prior at 4x: beside bcftools, and with a panel ten times as large."""

from pathlib import Path

from call_speed import best
from harness import BCALLER, bcftools_call, print_table, run, scratch, shared
from samples import made


def row(name: str, fasta: Path, panel: Path, reads: Path, start_up: float) -> tuple:
    prior, calls = (scratch("haplotypes") / each for each in ("prior.h5", "calls.vcf.gz"))
    run(BCALLER, "prior", "-f", fasta, "--haplotypes", "-o", prior, panel)
    ours = best(BCALLER, "call", "-f", fasta, "--prior", prior, "-o", calls, reads)
    peer = min(bcftools_call(fasta, calls, reads).cpu for _ in range(3))
    return name, ours.cpu - start_up, peer, (ours.cpu - start_up) / peer, round(ours.megabytes)


def simulated(people: int, length: int) -> tuple[Path, Path, Path]:
    folder = scratch(f"panel-{people}-{length}")
    if not (folder / "samples.csv").exists():
        shape = ("--contigs", 1, "--length", length, "--panel-size", people, "--depth", 4)
        run(BCALLER, "simulate", "-o", folder, *shape)
    return folder / "reference.fa", folder / "population.vcf.gz", folder / "sample1.bam"


if __name__ == "__main__":
    donor = made("NA11829", 30, 100).subsampled(1, 4 / 30)
    start_up = row("", *simulated(300, 5000), 0)[1]
    print_table(
        f"4x with haplotypes; start-up ({start_up:.2f} s) is taken off BCaller's time",
        ("input", "CPU s", "bcftools, CPU s", "ratio", "MB"),
        [
            row(
                "chr20, 3 Mb, 300 people",
                donor.reference,
                shared() / "data/chr20/panel.vcf.gz",
                donor.reads,
                start_up,
            ),
            *(
                row(f"simulated, 5 Mb, {people:,} people", *simulated(people, 5_000_000), start_up)
                for people in (300, 3000)
            ),
        ],
    )
