"""Joint calling of 100 simulated samples: memory, time, and what the cohort adds at 8x."""

from harness import BCALLER, bcftools_call, print_table, run, score, scratch

SAMPLES, SCORED, LENGTH = 100, 5, 1_000_000


def main() -> None:
    folder = scratch("cohort")
    fasta, names = folder / "reference.fa", [f"sample{number + 1}" for number in range(SAMPLES)]
    reads = [folder / f"{name}.bam" for name in names]
    if not reads[-1].exists():
        shape = ("--contigs", 1, "--length", LENGTH, "--samples", SAMPLES, "--depth", 8)
        run(BCALLER, "simulate", "-o", folder, *shape, "--threads", 2)
    joint = run(BCALLER, "call", "-f", fasta, "-o", folder / "joint.vcf.gz", *reads)
    peer = bcftools_call(fasta, folder / "bcftools.vcf.gz", *reads)

    def errors(calls: str | None) -> int:
        total, alone = 0, folder / "alone.vcf.gz"
        for name in names[:SCORED]:
            if calls:
                run("bcftools", "view", "-s", name, "-Oz", "-o", alone, folder / calls)
            else:
                run(BCALLER, "call", "-f", fasta, "-o", alone, folder / f"{name}.bam")
            scores = score(alone, folder / f"{name}.truth.vcf.gz", folder / "confident.bed", fasta)
            total += scores["snp"]["errors"] + scores["indel"]["errors"]
        return total

    print_table(
        f"{SAMPLES} samples, 1 Mb at 8x",
        ("calling", "CPU s", "MB", f"errors in {SCORED} samples"),
        [
            ("BCaller, jointly", joint.cpu, round(joint.megabytes), errors("joint.vcf.gz")),
            ("BCaller, each alone", "", "", errors(None)),
            ("bcftools, jointly", peer.cpu, round(peer.megabytes), errors("bcftools.vcf.gz")),
        ],
    )


if __name__ == "__main__":
    main()
