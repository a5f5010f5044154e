"""Posteriors over each locus's pairs of haplotypes, and the pair that is called."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import (
    MAX_HAPLOTYPES,
    PLAIN,
    ROBUST,
    Evidence,
    carries,
    clustered,
    locus_end,
    pair_count,
    pair_index,
)
from bcaller.native.jit import Array, Record, helper, inline, kernel

LONE = 3  # the column of the odds for one haplotype with the allele
_NEGLIGIBLE, _NEVER_CALLED = 1e-30, 1e-6  # posteriors; most pairs of a large locus are below both
MIXTURE = 3e-3  # how often a haploid holds two haplotypes, over how often it has the rarer alone
_FEW, _MANY = 3, 7  # supporting fragments; set on the real reads of benchmarks/prior_ladder.py
_NATURAL = -np.log(10) / 10

CALL = np.dtype(
    [
        ("dosages", np.float64, 3),  # the posterior of 0, 1 and 2 copies
        ("mixed", np.float64),  # in a haploid, the posterior that only some molecules have it
        ("phase_support", np.float32),  # the called pair's share among pairs with its dosages
        ("first", np.int8),  # the locus's called haplotypes; equal if haploid
        ("second", np.int8),
        ("ploidy", np.int8),
        ("copies", np.int8),  # called
        ("rejected", np.bool_),  # would be called if there were no artefacts, or is in a mixture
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
def _discount_artefacts(rows: Array, likelihoods: Array, odds: Array, costs: Array) -> None:
    """Fill in the ROBUST costs, with artefacts made as much rarer as a prior makes an allele.

    An artefact that fills many reads would have shown in the population too, so an allele's absence
    there is no evidence for one. It stays evidence against a few reads, and against a cluster.
    """
    haplotypes, best, least = rows[0]["haplotypes"], (0, 0), np.inf
    for second in range(haplotypes):
        for first in range(second + 1):
            pair = pair_index(first, second)
            costs[pair] = likelihoods[pair, ROBUST]
            if likelihoods[pair, PLAIN] < least:
                best, least = (first, second), likelihoods[pair, PLAIN]
    for true in range(haplotypes):
        pair, rarity = pair_index(true, true), 1.0
        plain, robust = likelihoods[pair, PLAIN], likelihoods[pair, ROBUST]
        for allele in range(len(rows) if robust < plain else 0):
            row = rows[allele]
            if (carries(row, best[0]) or carries(row, best[1])) and not carries(row, true):
                counts = row["alt_counts"]
                shown = counts[0] + counts[1] + counts[2] + counts[3]
                weight = min(max(shown - _FEW, 0) / (_MANY - _FEW), 1)
                rarity = min(rarity, (2 * odds[allele, 1] / row["rate"]) ** weight)
        if rarity < 1:
            without = np.exp(_NATURAL * (plain - robust))
            costs[pair] = robust + np.log(without + rarity * (1 - without)) / _NATURAL


@inline
def _haploid_prior(rows: Array, odds: Array, haplotype: int) -> float:
    prior, carried = 1.0, False
    for allele in range(len(rows)):
        if carries(rows[allele], haplotype):
            prior *= clustered(odds[allele, LONE]) if carried else odds[allele, LONE]
            carried = True
    return prior


@helper
def _find_mixtures(rows: Array, costs: Array, odds: Array, calls: Array) -> None:
    """A haploid's reads may show two haplotypes: heteroplasmy, or two strains. Fill in `mixed`."""
    total, least = 0.0, np.inf
    for pair in range(pair_count(rows[0]["haplotypes"])):
        least = min(least, costs[pair])
    for call in calls:
        call["mixed"] = 0.0
    for second in range(rows[0]["haplotypes"]):
        for first in range(second + 1):
            prior = min(_haploid_prior(rows, odds, first), _haploid_prior(rows, odds, second))
            prior *= 1.0 if first == second else MIXTURE
            weight = prior * np.exp(_NATURAL * (costs[pair_index(first, second)] - least))
            total += weight
            for allele in range(len(rows)):
                row = rows[allele]
                calls[allele]["mixed"] += weight * (carries(row, first) != carries(row, second))
    for call in calls:
        call["mixed"] /= total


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
    start, costs = 0, np.empty(pair_count(MAX_HAPLOTYPES))
    while start < len(rows):
        end = locus_end(rows, start)
        locus, own, own_odds = rows[start:end], calls[start:end], odds[start:end]
        ploidy, at = ploidies[start], rows[start]["pairs"]
        for pair in range(pair_count(locus[0]["haplotypes"])):
            costs[pair] = likelihoods[at + pair, PLAIN]
        for column in (PLAIN, ROBUST):
            if column == ROBUST:
                _discount_artefacts(locus, likelihoods[at:], own_odds, costs)
            _weigh(locus, costs, own_odds, ploidy, posteriors[at:])
            first, second = _choose(locus, posteriors[at:], ploidy, own)
            for allele in range(len(locus)):
                call = own[allele]
                copies = _copies(locus[allele], first, second, ploidy) * (ploidy > 0)
                call["rejected"] = (call["copies"] > 0 or call["mixed"] > 0.5) and copies == 0
                call["first"], call["second"] = first, second
                call["ploidy"], call["copies"] = ploidy, copies
            if ploidy == 1:
                _find_mixtures(locus, costs, own_odds, own)
        support = _phase_support(locus, posteriors[at:], ploidy, own) if len(locus) > 1 else 1.0
        for call in own:
            call["phase_support"] = support
        start = end
