"""Refit the germline model's constants on training regions, and report on the others.

Every sample is cut into stripes of 25 kb. The even ones train, and the odd ones are held out. A
constant is doubled or halved for as long as that saves at least LEAST_GAIN training errors. Copy a
result into src/bcaller/models/genotype/constants.py, or INDEL_CURVE, if the held-out errors agree.

Name groups to fit only those: indels, paralogs, artefacts, copying.
"""

import gzip
import logging
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from harness import BCALLER, print_table, run, scratch, shared
from samples import NOVASEQ, REAL_DEPTHS, Sample, chr20, hard, made, panel_prior, real
from scipy.optimize import minimize

from bcaller.call.run import CallJob, call_variants
from bcaller.models.genotype import constants
from bcaller.pileup.repeats import INDEL_CURVE, MAX_UNIT, indel_heterozygosity

STRIPE = 25_000
LEAST_GAIN = 4
ROUNDS = 2


class Case(NamedTuple):
    sample: Sample
    counts: Path
    prior: Path | None


def counted(sample: Sample, prior: Path | None = None) -> Case:
    counts = scratch("fit") / f"{sample.name}.{bool(prior)}.parquet"
    options = ("--prior", prior) if prior else ()
    run(BCALLER, "count", "-f", sample.reference, "-o", counts, *options, sample.reads)
    return Case(sample, counts, prior)


def unaided_samples() -> list[Sample]:
    samples = [real("na12878-lowdepth-chr20"), hard("mhc", 1), made("HG001", 30, 17, 17)]
    for name, depth in REAL_DEPTHS.items():
        samples += [
            real(name).subsampled(seed, low / depth) for seed, low in enumerate((8, 12, 25))
        ]
    return samples


def low_pass_samples() -> list[tuple[Sample, Path]]:
    panel, prior = shared() / "data/chr20/panel.vcf.gz", scratch("priors") / "chr20.haplotypes.h5"
    run(BCALLER, "prior", "-f", chr20(), "-o", prior, "--haplotypes", panel)
    novaseq, its_prior = real(NOVASEQ), panel_prior()
    return [
        (made("NA11829", 30, 100).subsampled(1, 1 / 30), prior),
        *((novaseq.subsampled(100 + seed, 2.0 ** -(4 + seed % 3)), its_prior) for seed in range(9)),
    ]


def case_errors(task: tuple[Case, constants.Constants]) -> np.ndarray:
    """In training stripes, and in held-out ones."""
    (sample, counts, prior), constants.FITTED = task
    calls = scratch("fit") / f"{os.getpid()}.vcf.gz"
    call_variants([counts], CallJob(sample.reference, calls, bed=sample.confident, prior=prior))
    verdicts = sample.evaluated(calls)
    stripes = [each.position // STRIPE % 2 for each in verdicts]
    return np.bincount(stripes, [each.errors for each in verdicts], 2)


def fit_group(group: str, cases: list[Case], pool: ProcessPoolExecutor) -> None:
    def errors(values: tuple[float, ...]) -> np.ndarray:
        tried = constants.FITTED._replace(**{group: values})
        return sum(pool.map(case_errors, [(case, tried) for case in cases]))

    current = best = getattr(constants.FITTED, group)
    before = fewest = errors(current)
    for _ in range(ROUNDS):
        started = best
        for name in current._fields:
            for factor in (2, 0.5):
                is_gaining, kept = True, best
                while is_gaining:
                    tried = best._replace(**{name: getattr(best, name) * factor})
                    found = errors(tried)
                    if is_gaining := found[0] <= fewest[0] - LEAST_GAIN:
                        best, fewest = tried, found
                if best != kept:
                    break
        if best == started:
            break
    totals = zip(("training errors", "held-out errors"), *np.int64([before, fewest]), strict=True)
    rows = [*zip(current._fields, current, best, strict=True), *totals]
    print_table(group, ("", "current", "refitted"), rows)


def list_repeats(bases: np.ndarray) -> np.ndarray:
    """[repeat, (start, unit, length)] for those of two copies or more, and each lone base."""
    found = []
    for unit in range(1, MAX_UNIT + 1):
        recurs = np.r_[False, bases[unit:] == bases[:-unit], False]
        starts, ends = np.flatnonzero(np.diff(recurs)).reshape(-1, 2).T
        is_kept = (ends - starts >= unit) & (bases[starts] != ord("N"))
        for shorter in (each for each in range(1, unit) if unit % each == 0):
            places = starts[:, None] + np.arange(unit - shorter)
            is_kept &= (bases[places] != bases[places + shorter]).any(axis=1)
        found.append(
            np.column_stack([starts, np.full_like(starts, unit), ends - starts + unit])[is_kept]
        )
    return np.concatenate(found)


def fit_indel_curve() -> None:
    """By maximum likelihood, on the indels between HG002's two assembled haplotypes."""
    folder = shared() / "data/hard/repeats"
    left_aligned = scratch("fit") / "indels.vcf.gz"
    reference, variants = folder / "ref.fa.gz", folder / "variants.vcf.gz"
    run("bcftools", "norm", "-m-", "-c", "x", "-f", reference, "-Oz", "-o", left_aligned, variants)
    with gzip.open(left_aligned, "rt") as lines:
        records = [line.split("\t") for line in lines if line[0] != "#"]
    heterozygous = {
        (int(each[1]), abs(len(each[3]) - len(each[4])))
        for each in records
        if len(each[3]) != len(each[4]) and each[9][0] != each[9][2]
    }
    bases = pysam.FastaFile(str(reference)).fetch("chr20", 0, max(heterozygous)[0]).upper()
    starts, units, lengths = list_repeats(np.frombuffer(bases.encode(), np.uint8)).T
    is_variable = np.zeros(len(starts), np.bool_)
    for unit in range(1, MAX_UNIT + 1):
        places = [position for position, size in heterozygous if size % unit == 0]
        is_variable |= (units == unit) & np.isin(starts, places)
    table = np.column_stack([starts // STRIPE % 2, units, lengths, is_variable])
    (stripes, units, lengths, is_variable), counts = (
        each.T for each in np.unique(table, axis=0, return_counts=True)
    )

    def bits(curve: tuple[float, ...], stripe: int) -> float:
        rates = indel_heterozygosity(units.astype(float), lengths, curve).clip(1e-12, 0.99)
        return -np.log2(np.where(is_variable, rates, 1 - rates)) @ (counts * (stripes == stripe))

    found = minimize(lambda logs: bits(np.exp(logs), 0), np.log(INDEL_CURVE), method="Nelder-Mead")
    curves = INDEL_CURVE, tuple(np.exp(found.x))
    rows = [
        *zip(("outside repeats", "growth", "slowing", "ceiling"), *curves, strict=True),
        ("training bits", *(round(bits(curve, 0)) for curve in curves)),
        ("held-out bits", *(round(bits(curve, 1)) for curve in curves)),
    ]
    print_table("indels", ("", "current", "refitted"), rows)


def main() -> None:
    logging.disable(logging.WARNING)
    groups = sys.argv[1:] or ["indels", *constants.Constants._fields]
    if "indels" in groups:
        fit_indel_curve()
    with ProcessPoolExecutor() as pool:
        unaided = [group for group in ("paralogs", "artefacts") if group in groups]
        cases = list(pool.map(counted, unaided_samples())) if unaided else []
        for group in unaided:
            fit_group(group, cases, pool)
        if "copying" in groups:
            fit_group(
                "copying", list(pool.map(counted, *zip(*low_pass_samples(), strict=True))), pool
            )


if __name__ == "__main__":
    main()
