"""What the rest of a cohort says of each allele's frequency, as a prior for each sample.

The frequency is integrated out, not estimated. An estimate would let two samples with one wrong
read each vouch for one another, though among many samples some two always have one.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bcaller.evidence.artefacts import SITE_ERROR
from bcaller.haplotypes.rows import find_keys
from bcaller.models.combinations import ways_to_carry
from bcaller.models.frequencies import INBREEDING, Frequencies, ordered_odds
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.sample import Sample
from bcaller.native.jit import Array, inline, kernel

# Frequencies at even steps of their logit, after a first point that stands for all lower ones.
_STEP = 0.5
_GRID = 1 / (1 + np.exp(-np.arange(-16, 9.1, _STEP)))
FREQUENCIES = np.r_[0, _GRID]
# An error that recurs at a site does so in every sample.
_RATE_EDGES = np.r_[0, np.geomspace(1e-3, 0.3, 12)]
ERROR_RATES = (_RATE_EDGES[1:] + _RATE_EDGES[:-1]) / 2
_ERROR_MASSES = SITE_ERROR.frequency * -np.diff((1 - _RATE_EDGES) ** SITE_ERROR.beta)


class Support(NamedTuple):
    """What one sample says of the alleles where it has reads."""

    alleles: Array  # their numbers among the cohort's
    likelihoods: Array  # [allele, copies], with artefacts allowed for
    ploidies: Array
    ref_counts: Array
    alt_counts: Array


class _Beliefs(NamedTuple):
    """Log weights for each allele: of each of FREQUENCIES, and of errors at each of ERROR_RATES."""

    frequencies: Array
    errors: Array
    chances: Array  # from `genotype_chances`


def genotype_jointly(
    samples: Sequence[Sample], alone: Sequence[Genotypes], alleles: Array, artefacts: float
) -> list[Genotypes]:
    """Genotype each sample again, with the others' reads in its prior for these alleles."""
    keys = np.unique(alleles["key"])
    known, chosen, supports = Frequencies(*np.ones((len(Frequencies._fields), len(keys)))), [], []
    for sample, genotypes in zip(samples, alone, strict=True):
        own, ploidies = genotypes.rows, genotypes.calls["ploidy"].astype(np.int64)
        rows = find_keys(own, keys)
        numbers = np.flatnonzero(np.append((own["depth"] > 0) & (ploidies > 0), False)[rows])
        rows = rows[numbers]
        for shared, values in zip(known, sample.frequencies.of(rows), strict=True):
            shared[numbers] = values
        counts = (own[f"{side}_counts"][rows].sum(axis=1) for side in ("ref", "alt"))
        supports.append(
            Support(numbers, sample.by_copies(genotypes)[rows], ploidies[rows], *counts)
        )
        chosen.append(rows)
    jointly = []
    for sample, rows, found in zip(
        samples, chosen, cohort_factors(known, supports, artefacts), strict=True
    ):
        factors = np.ones((len(sample.ploidies), found.shape[1]))
        factors[rows] = found
        jointly.append(sample.genotype(factors))
    return jointly


@cache
def genotype_chances(width: int) -> Array:
    """[ploidy, frequency, copies], for ploidies below `width`."""
    chances = np.zeros((width, len(FREQUENCIES), width))
    for ploidy in range(1, width):
        ploidies = np.full(len(FREQUENCIES), ploidy)
        odds = ordered_odds(FREQUENCIES, INBREEDING, ploidies, ploidy + 1)
        odds *= ways_to_carry(ploidies, ploidy + 1)
        chances[ploidy, :, : ploidy + 1] = odds / odds.sum(axis=1, keepdims=True)
    return chances


def cohort_factors(known: Frequencies, samples: Sequence[Support], artefacts: float) -> list[Array]:
    """For each sample, what the other samples multiply its `Frequencies.odds` by.

    `known` is by allele number, and `artefacts` scales how often errors recur.
    """
    log_prior = _log_prior(known)
    chances = genotype_chances(max(each.likelihoods.shape[1] for each in samples))
    beliefs = _Beliefs(
        log_prior.copy(), log_prior[:, :1] + np.log(_ERROR_MASSES * artefacts), chances
    )
    for support in samples:
        _add_sample(beliefs, support)
    highests = np.maximum(beliefs.frequencies.max(axis=1), beliefs.errors.max(axis=1))
    alone, factors = np.exp(log_prior) @ chances, []
    for support in samples:
        width = support.likelihoods.shape[1]
        ratios = _genotype_priors(beliefs, highests, support) + 1e-300
        ratios /= alone[support.ploidies, support.alleles, :width] + 1e-300
        factors.append(
            np.where(np.arange(width) <= support.ploidies[:, None], ratios / ratios[:, :1], 1)
        )
    return factors


def _log_prior(known: Frequencies) -> Array:
    """The panel's Beta posterior, and the neutral spectrum for what the panel would have missed."""
    alts, refs = (known.counts + known.rates)[:, None], (known.totals - known.counts + 1)[:, None]
    logs = np.log(_STEP) + alts * np.log(_GRID) + refs * np.log1p(-_GRID)
    below = alts * (np.log(_GRID[0]) - _STEP / 2) - np.log(alts)
    logs = np.hstack([below, logs])
    masses = np.exp(logs - logs.max(axis=1, keepdims=True))
    masses /= masses.sum(axis=1, keepdims=True)
    masses[:, 1:] += (known.missed[:, None] + 1e-30) * _STEP * (1 - _GRID)
    return np.log(masses + 1e-300)


@inline
def _relative_likelihood(beliefs: _Beliefs, support: Support, row: int, point: int) -> float:
    """Of the sample's reads at one frequency, over that with no copy."""
    ploidy, total = support.ploidies[row], 0.0
    for copies in range(ploidy + 1):
        total += beliefs.chances[ploidy, point, copies] * support.likelihoods[row, copies]
    return total / support.likelihoods[row, 0]


@kernel
def _add_sample(beliefs: _Beliefs, support: Support) -> None:
    for row, allele in enumerate(support.alleles):
        for point in range(len(FREQUENCIES)):
            beliefs.frequencies[allele, point] += np.log(
                _relative_likelihood(beliefs, support, row, point)
            )
        # Against one copy, errors differ only in the share of fragments with the allele.
        alts, refs, share = (
            support.alt_counts[row],
            support.ref_counts[row],
            1 / support.ploidies[row],
        )
        at_any_share = -np.inf
        if share < 1:
            at_any_share = np.log(support.likelihoods[row, 1] / support.likelihoods[row, 0])
            at_any_share -= alts * np.log(share) + refs * np.log1p(-share)
        for point, rate in enumerate(ERROR_RATES):
            gain = max(at_any_share + alts * np.log(rate), 0.0) * (alts > 0)
            beliefs.errors[allele, point] += gain + refs * np.log1p(-rate)


@kernel
def _genotype_priors(beliefs: _Beliefs, highests: Array, support: Support) -> Array:
    """[row, copies], with the sample's own reads divided back out."""
    priors = np.zeros(support.likelihoods.shape)
    for row, allele in enumerate(support.alleles):
        ploidy = support.ploidies[row]
        highest = highests[allele]
        for point in range(len(FREQUENCIES)):
            weight = np.exp(beliefs.frequencies[allele, point] - highest)
            weight /= _relative_likelihood(beliefs, support, row, point)
            for copies in range(ploidy + 1):
                priors[row, copies] += weight * beliefs.chances[ploidy, point, copies]
        for point in range(len(ERROR_RATES)):
            priors[row, 0] += np.exp(beliefs.errors[allele, point] - highest)
    return priors
