"""Whether GQ means what it says: the share of wrong genotypes among calls that state each GQ."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from harness import print_table
from samples import Sample, made

BINS = {10: (8, 12), 20: (18, 22), 30: (27, 33)}
HEADER = ("depth", "GQ near", "calls", "expected wrong", "wrong", "ratio", "95% interval")


def genotypes(sample: Sample, vcf: Path, value: str) -> dict[tuple[str, ...], tuple[int, str]]:
    """(POS, REF, ALT): (copies, `value`) for each passing allele, normalized by bcftools."""
    script = (
        'bcftools view -f PASS,. -Ou "$0"'
        " | bcftools annotate -x INFO,^FORMAT/GT,FORMAT/GQ --force -Ou"
        ' | bcftools norm -m- -f "$1" -Ou | bcftools query -T "$2" -f "%POS %REF %ALT [%GT $3]\n"'
    )
    command = ["bash", "-c", script, vcf, sample.reference, sample.confident, value]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = (line.split() for line in lines)
    return {
        tuple(row[:3]): (row[3].count("1"), row[4])
        for row in rows
        if "1" in row[3] and row[2] != "*"
    }


def calibration(label: str, calls: Iterable[tuple[Sample, Path]]) -> list[list[object]]:
    outcomes = []
    for sample, vcf in calls:
        truth = genotypes(sample, sample.truth, ".")
        outcomes += [
            (int(quality), truth.get(allele, (0,))[0] != copies)
            for allele, (copies, quality) in genotypes(sample, vcf, "%GQ").items()
        ]
    qualities, wrong = np.array(outcomes).T
    table = []
    for centre, (low, high) in BINS.items():
        chosen = (low <= qualities) & (qualities <= high)
        expected, seen = max((10 ** (-qualities[chosen] / 10)).sum(), 1e-9), wrong[chosen].sum()
        least, most = (max(seen + 1.92 + sign * 1.96 * np.sqrt(seen + 0.96), 0) for sign in (-1, 1))
        interval = f"{least / expected:.2f}-{most / expected:.2f}"  # Wilson's, for rare events
        table.append([label, centre, chosen.sum(), expected, seen, seen / expected, interval])
    return table


if __name__ == "__main__":
    rows = []
    for depth in (4, 15):
        deep = [made("HG001", 30, megabase, megabase) for megabase in (17, 34, 47)]
        samples = [each.subsampled(seed, depth / 30) for each in deep for seed in range(1, 7)]
        rows += calibration(f"{depth}x", ((each, each.call("plain")) for each in samples))
    print_table("Calibration with no prior, on simulated HG001", HEADER, rows)
