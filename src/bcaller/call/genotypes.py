"""Posteriors over each locus's pairs of haplotypes, and the pair that is called."""

from typing import NamedTuple

import numpy as np

from bcaller.count.schema import (
    PLAIN,
    ROBUST,
    Evidence,
    carries,
    clustered,
    locus_end,
    pair_count,
    pair_index,
)
from bcaller.jit import Array, Record, helper, inline, kernel

LONE = 3  # the column of the odds for one haplotype with the allele
_NEGLIGIBLE, _NEVER_CALLED = 1e-30, 1e-6  # posteriors; most pairs of a large locus are below both
_NATURAL = -np.log(10) / 10

CALL = np.dtype(
    [
        ("dosages", np.float64, 3),  # the posterior of 0, 1 and 2 copies
        ("phase_support", np.float32),  # the called pair's share among pairs with its dosages
        ("first", np.int8),  # the locus's called haplotypes; equal if haploid
        ("second", np.int8),
        ("ploidy", np.int8),
        ("copies", np.int8),  # called
        ("rejected", np.bool_),  # would be called if there were no artefacts
    ],
    align=True,
)


class Genotypes(NamedTuple):
    evidence: Evidence
    calls: Array  # CALL, one a row
    posteriors: Array  # beside the likelihoods


def genotype(evidence: Evidence, odds: Array, ploidies: Array) -> Genotypes:
    """`odds` is from `Frequencies.odds`. A locus has the ploidy of its first row."""
    calls, posteriors = np.zeros(len(evidence.rows), CALL), np.empty(len(evidence.likelihoods))
    _genotype(evidence.rows, evidence.likelihoods, odds, ploidies, calls, posteriors)
    return Genotypes(evidence, calls, posteriors)


@inline
def _copies(row: Record, first: int, second: int, ploidy: int) -> int:
    return carries(row, first) + carries(row, second) * (ploidy == 2)


@helper
def _weigh(rows: Array, costs: Array, odds: Array, ploidy: int, posteriors: Array) -> None:
    total, least = 0.0, np.inf
    for second in range(rows[0]["haplotypes"]):
        for first in range(0 if ploidy == 2 else second, second + 1):
            least = min(least, costs[pair_index(first, second)])
    for second in range(rows[0]["haplotypes"]):
        for first in range(second + 1):
            prior, patterns = 1.0 if first == second else 2.0 * (ploidy == 2), 0
            for allele in range(len(rows)):
                pattern = carries(rows[allele], first) + 2 * carries(rows[allele], second)
                if pattern:
                    factor = odds[allele, 1 + (pattern == 3) if ploidy == 2 else LONE]
                    prior *= clustered(factor) if patterns >> pattern & 1 else factor
                    patterns |= 1 << pattern
            pair = pair_index(first, second)
            posteriors[pair] = prior * np.exp(_NATURAL * (costs[pair] - least)) if prior else 0.0
            total += posteriors[pair]
    for pair in range(pair_count(rows[0]["haplotypes"])):
        posteriors[pair] /= total


@helper
def _choose(rows: Array, posteriors: Array, ploidy: int, calls: Array) -> tuple[int, int]:
    """Fill in the dosages, and return the pair that is expected to get most of them right."""
    for call in calls:
        call["dosages"][:] = 0.0
    for second in range(rows[0]["haplotypes"]):
        for first in range(second + 1):
            posterior = posteriors[pair_index(first, second)]
            for allele in range(len(rows) if posterior > _NEGLIGIBLE else 0):
                calls[allele]["dosages"][_copies(rows[allele], first, second, ploidy)] += posterior
    best, highest = (0, 0), -1.0
    for second in range(rows[0]["haplotypes"]):
        for first in range(0 if ploidy == 2 else second, second + 1):
            if posteriors[pair_index(first, second)] < _NEVER_CALLED:
                continue
            score = 1e-3 * posteriors[pair_index(first, second)]  # decides among phasings
            for allele in range(len(rows)):
                score += calls[allele]["dosages"][_copies(rows[allele], first, second, ploidy)]
            if score > highest:
                best, highest = (first, second), score
    return best


@helper
def _phase_support(rows: Array, posteriors: Array, ploidy: int, calls: Array) -> float:
    total = 1e-300
    for second in range(rows[0]["haplotypes"]):
        for first in range(second + 1):
            alike = posteriors[pair_index(first, second)] > _NEGLIGIBLE
            for allele in range(len(rows) if alike else 0):
                alike &= _copies(rows[allele], first, second, ploidy) == calls[allele]["copies"]
            total += posteriors[pair_index(first, second)] * alike
    return posteriors[pair_index(calls[0]["first"], calls[0]["second"])] / total


@kernel
def _genotype(
    rows: Array, likelihoods: Array, odds: Array, ploidies: Array, calls: Array, posteriors: Array
) -> None:
    start = 0
    while start < len(rows):
        end = locus_end(rows, start)
        locus, own, ploidy, at = (
            rows[start:end],
            calls[start:end],
            ploidies[start],
            rows[start]["pairs"],
        )
        for column in (PLAIN, ROBUST):
            _weigh(locus, likelihoods[at:, column], odds[start:end], ploidy, posteriors[at:])
            first, second = _choose(locus, posteriors[at:], ploidy, own)
            for allele in range(len(locus)):
                call, copies = (
                    own[allele],
                    _copies(locus[allele], first, second, ploidy) * (ploidy > 0),
                )
                call["rejected"] = call["copies"] > 0 and copies == 0
                call["first"], call["second"], call["ploidy"], call["copies"] = (
                    first,
                    second,
                    ploidy,
                    copies,
                )
        support = _phase_support(locus, posteriors[at:], ploidy, own) if len(locus) > 1 else 1.0
        for call in own:
            call["phase_support"] = support
        start = end
