"""Errors by haplotype beside GATK's HaplotypeCaller: plain, hard and real regions, and low pass.

The regions and seeds are not those that the caller was developed on, but for the real reads, of
which there are no others. Name parts to run only those: simulated, hard, real, low-pass, satellite.
"""

import sys
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pysam
from harness import BCALLER, print_table, run, scratch
from samples import NOVASEQ, REAL_DEPTHS, Sample, Verdict, hard, made, panel_prior, real

OTHER_SETS = (
    "na12878-lowdepth-chr20",
    "na12878-exome-garvan-chr20",
    "hg002-trio-abo",
    "ceu-trio-chr20",
)
QUALITY_BINS = (0, 5, 10, 20, 30, 100)


def compare(title: str, samples: Iterable[Sample]) -> list[Verdict]:
    rows, verdicts = [], []
    for sample in samples:
        calls = scratch("calls") / f"{sample.name}.plain.vcf.gz"
        theirs, their_seconds = sample.gatk()
        seconds = run(BCALLER, "call", "-f", sample.reference, "-o", calls, sample.reads).cpu
        verdicts += (own := sample.evaluated(calls))
        errors = sum(each.errors for each in own), sample.haplotype_errors(theirs)
        rows.append([sample.name, *errors, seconds, their_seconds])
    rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    header = ("reads", "BCaller", "HaplotypeCaller", "CPU s", "HaplotypeCaller, CPU s")
    print_table(title, header, rows)
    return verdicts


def print_calibration(title: str, verdicts: list[Verdict]) -> None:
    judged = [(each.quality, each.is_wrong) for each in verdicts if each.is_wrong is not None]
    qualities, is_wrong = np.array(judged).T
    rows = []
    for low, high in pairwise(QUALITY_BINS):
        chosen = (low <= qualities) & (qualities < high)
        expected, wrong = (10 ** (qualities[chosen] / -10)).sum(), int(is_wrong[chosen].sum())
        rows.append(
            [f"{low}-{high - 1}", chosen.sum(), expected, wrong, wrong / max(expected, 1e-9)]
        )
    print_table(title, ("GQ", "calls", "expected wrong", "wrong", "ratio"), rows)


def real_samples() -> Iterable[Sample]:
    for name, depth in REAL_DEPTHS.items():
        yield from (real(name), *(real(name).subsampled(41, low / depth) for low in (15, 10)))
    yield from map(real, OTHER_SETS)


def low_pass() -> None:
    whole, prior, rows = real(NOVASEQ), panel_prior(), []
    for share in (64, 32, 16):
        samples = [whole.subsampled(seed, 1 / share) for seed in range(1, 21)]
        errors = [each.errors(each.call("haplotypes", "--prior", prior)) for each in samples]
        rows.append([f"{32 / share:g}x", *np.sum(errors, axis=0), np.sum(errors)])
    rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    print_table("Low pass, 20 seeds each", ("depth", "SNP errors", "indel errors", "both"), rows)


def satellite() -> None:
    """3 kb at 20,000x, from 100 copies of a repeat that differ every 30 bases or so."""
    rng, folder = np.random.default_rng(5), scratch("satellite")
    letters = np.frombuffer(b"ACGT", np.uint8)
    bases = rng.integers(0, 4, 10_000)
    bases[3500:6500] = np.resize(bases[:171], 3000) ^ (rng.random(3000) < 0.15) * 2
    (folder / "ref.fa").write_text(f">c\n{letters[bases].tobytes().decode()}\n")
    pysam.faidx(str(folder / "ref.fa"))
    with (folder / "reads.fq").open("w") as fastq:
        for copy in range(100):
            if copy % 5 == 0:  # a new family of copies
                differences = rng.random(3000) < 0.05
            own = differences & (rng.random(3000) < 0.6)
            text = (
                letters[(bases[3500:6500] ^ own * 2)[~own | (np.arange(3000) % 19 > 0)]]
                .tobytes()
                .decode()
            )
            for start in rng.integers(0, len(text) - 150, 4000).tolist():
                fastq.write(f"@r\n{text[start : start + 150]}\n+\n{'F' * 150}\n")
    script = (
        'cd "$0" && bwa index ref.fa && bwa mem -t 2 ref.fa reads.fq | samtools sort -o reads.bam'
    )
    run("bash", "-c", f"{script} && samtools index reads.bam", folder)
    calls = folder / "calls.vcf.gz"
    cost = run(BCALLER, "call", "-f", folder / "ref.fa", "-o", calls, folder / "reads.bam")
    print_table("A satellite", ("CPU s", "MB"), [(cost.cpu, cost.megabytes)])


if __name__ == "__main__":
    parts = sys.argv[1:] or ["simulated", "hard", "real", "low-pass", "satellite"]
    if "simulated" in parts:
        compare("HG001 at 30x", [made("HG001", 30, at, at) for at in (5, 11, 37, 40, 56)])
    if "hard" in parts:
        samples = [hard("mhc", 2), hard("repeats", 2), hard("repeats", 3, FROM=100_001, TO=10**6)]
        print_calibration("GQ in the hard sets", compare("HG002's haplotypes at 30x", samples))
    if "real" in parts:
        print_calibration("GQ on real reads", compare("Real reads", real_samples()))
    if "low-pass" in parts:
        low_pass()
    if "satellite" in parts:
        satellite()
