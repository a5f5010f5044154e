"""Errors against depth, as each part of the prior is added. `--figure PNG` also plots them."""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from calibration import HEADER, calibration, genotypes
from harness import BCALLER, print_table, run, scratch, shared
from samples import Sample, made, real

HELD_OUT_DONORS = ("NA11829", "NA10851", "NA10847")  # development used NA06989, NA06994, NA07000
LEVELS = ("windows", "triplets", "frequencies", "haplotypes")
CALLERS = ("bcftools", "no prior", *LEVELS)
FREQUENCY_BINS = {"absent": 0.0, "under 1%": 0.01, "1-5%": 0.05, "over 5%": 1.0}


def build_prior(sample: Sample, panel: Path) -> Path:
    prior = scratch("priors") / f"{panel.parent.name}.h5"
    run(BCALLER, "prior", "-f", sample.reference, "--haplotypes", "-o", prior, panel)
    return prior


def call(sample: Sample, caller: str, prior: Path) -> Path:
    if caller == "bcftools":
        return sample.peer()
    if caller == "no prior":
        return sample.call("plain")
    return sample.call(caller, "--prior", prior, "--prior-level", caller)


def ladder(title: str, rungs: dict[int, list[Sample]], prior: Path) -> dict[int, np.ndarray]:
    errors = {
        depth: np.array(
            [
                sum(sum(each.errors(call(each, caller, prior))) for each in samples)
                for caller in CALLERS
            ]
        )
        for depth, samples in rungs.items()
    }
    rows = [
        (
            f"{depth}x",
            counts[0],
            *(f"{count} ({count / max(counts[0], 1):.2f})" for count in counts[1:]),
        )
        for depth, counts in errors.items()
    ]
    print_table(f"{title}: errors (and their ratio to bcftools')", ("depth", *CALLERS), rows)
    return errors


def calls_of(sample: Sample, caller: str) -> Path:
    return scratch("calls") / f"{sample.name}.{'plain' if caller == 'no prior' else caller}.vcf.gz"


def by_frequency(rungs: dict[int, list[Sample]], panel: Path) -> None:
    sample = next(iter(rungs.values()))[0]
    script = 'bcftools norm -m- -f "$1" -Ou "$0" | bcftools query -f "%POS %REF %ALT %AF\n"'
    listing = subprocess.run(
        ["bash", "-c", script, panel, sample.reference], capture_output=True, text=True, check=True
    )
    frequencies = {
        tuple(row[:3]): float(row[3]) for row in map(str.split, listing.stdout.splitlines())
    }

    def tally(alleles: Sequence[tuple[str, ...]]) -> np.ndarray:
        bins = np.searchsorted(
            [*FREQUENCY_BINS.values()], [frequencies.get(each, 0) for each in alleles]
        )
        return np.bincount(bins.astype(int), minlength=len(FREQUENCY_BINS))

    rows = []
    for depth, samples in rungs.items():
        truths = [genotypes(each, each.truth, ".") for each in samples]
        rows.append((f"{depth}x", "true alleles", *sum(tally([*truth]) for truth in truths)))
        for caller in ("no prior", "frequencies", "haplotypes"):
            false, missed = [], []
            for each, truth in zip(samples, truths, strict=True):
                calls = genotypes(each, calls_of(each, caller), ".")
                false += [allele for allele in calls if calls[allele] != truth.get(allele)]
                missed += [allele for allele in truth if truth[allele] != calls.get(allele)]
            cells = (
                f"{one} / {other}" for one, other in zip(tally(false), tally(missed), strict=True)
            )
            rows.append((f"{depth}x", caller, *cells))
    print_table(
        "False calls / misses, by frequency in the panel", ("depth", "", *FREQUENCY_BINS), rows
    )


def plot(path: Path, ladders: dict[str, dict[int, np.ndarray]]) -> None:
    figure, panels = plt.subplots(1, len(ladders), figsize=(9, 3.6), layout="constrained")
    for axes, (title, errors) in zip(panels, ladders.items(), strict=True):
        for caller in ("bcftools", "no prior", "frequencies", "haplotypes"):
            counts = [max(each[CALLERS.index(caller)], 1) for each in errors.values()]
            axes.loglog([*errors], counts, "o-", label=caller)
        axes.set(title=title, xlabel="depth", ylabel="errors")
        axes.set_xticks([*errors], [f"{depth}x" for depth in errors])
        axes.minorticks_off()
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path)
    figure = parser.parse_args().figure
    deep = [made(donor, 30, 100 + number) for number, donor in enumerate(HELD_OUT_DONORS)]
    rungs = {
        depth: [each.subsampled(1, depth / 30) for each in deep] for depth in (2, 4, 8, 15)
    } | {30: deep}
    panel = shared() / "data/chr20/panel.vcf.gz"
    ladders = {
        "Simulated reads": ladder("Three donors, 3 Mb each", rungs, build_prior(deep[0], panel))
    }
    by_frequency({depth: rungs[depth] for depth in (4, 30)}, panel)
    rows = [
        row
        for caller in LEVELS[2:]
        for depth in (2, 4, 15)
        for row in calibration(
            f"{depth}x, {caller}", ((each, calls_of(each, caller)) for each in rungs[depth])
        )
    ]
    print_table("Calibration with a prior", HEADER, rows)

    novaseq = real("na12878-novaseq-chr21")
    rungs = {
        depth: [novaseq.subsampled(seed, depth / 32) for seed in range(1, 6)]
        for depth in (2, 4, 8, 15)
    }
    prior = build_prior(novaseq, novaseq.reads.with_name("panel.vcf.gz"))
    ladders["Real reads"] = ladder("NA12878, 200 kb, five subsamples", rungs, prior)
    if figure:
        plot(figure, ladders)


if __name__ == "__main__":
    main()
