"""What the rest of a cohort says of each allele's frequency, as a prior for each sample.

The frequency is integrated out, not estimated. An estimate would let two samples with one wrong
read each vouch for one another, though among many samples some two always have one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import SITE_ERRORS
from bcaller.models.frequencies import INBREEDING, Frequencies
from bcaller.native.jit import Array, kernel

# Frequencies at even steps of their logit, after a first point that stands for all lower ones.
_STEP = 0.5
_GRID = 1 / (1 + np.exp(-np.arange(-16, 9.1, _STEP)))
FREQUENCIES = np.r_[0, _GRID]
_ALIKE = INBREEDING * FREQUENCIES * (1 - FREQUENCIES)
# [frequency, copies], as the columns of `Frequencies.odds` but with both orders of a heterozygote.
_DIPLOID = np.column_stack(
    [
        (1 - FREQUENCIES) ** 2 + _ALIKE,
        2 * (FREQUENCIES * (1 - FREQUENCIES) - _ALIKE),
        FREQUENCIES**2 + _ALIKE,
    ]
)
_HAPLOID = np.column_stack([1 - FREQUENCIES, FREQUENCIES, 0 * FREQUENCIES])
GENOTYPE_CHANCES = np.stack([_HAPLOID, _DIPLOID])  # by ploidy - 1
# An error that recurs at a site does so in every sample.
_RATE_EDGES = np.r_[0, np.geomspace(1e-3, 0.3, 12)]
ERROR_RATES = (_RATE_EDGES[1:] + _RATE_EDGES[:-1]) / 2
_ERROR_MASSES = SITE_ERRORS[0] * -np.diff((1 - _RATE_EDGES) ** SITE_ERRORS[2])

SUPPORT = np.dtype(
    [
        ("allele", np.int64),  # its number among the cohort's
        ("likelihoods", np.float64, 3),  # of 0, 1 and 2 copies, with artefacts allowed for
        ("ploidy", np.int64),
        ("ref_count", np.int64),
        ("alt_count", np.int64),
    ]
)


class _Beliefs(NamedTuple):
    """Log weights for each allele: of each of FREQUENCIES, and of errors at each of ERROR_RATES."""

    frequencies: Array
    errors: Array


def cohort_factors(known: Frequencies, samples: Sequence[Array], artefacts: float) -> list[Array]:
    """For each sample's SUPPORT, what the other samples multiply its `Frequencies.odds` by.

    `known` is by allele number, and `artefacts` scales how often errors recur.
    """
    log_prior = _log_prior(known)
    errors = log_prior[:, :1] + np.log(_ERROR_MASSES * artefacts)
    beliefs = _Beliefs(log_prior.copy(), errors)
    for support in samples:
        _add_sample(beliefs, support)
    alone = _odds(np.exp(log_prior) @ np.hstack(list(GENOTYPE_CHANCES)))
    return [_odds(_genotype_priors(beliefs, each)) / alone[each["allele"]] for each in samples]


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


def _odds(chances: Array) -> Array:
    """From [allele, haploid's then diploid's copies] to the columns of `Frequencies.odds`."""
    chances = chances + 1e-300
    return chances[:, [3, 4, 5, 1]] / chances[:, [3, 3, 3, 0]]


@kernel
def _add_sample(beliefs: _Beliefs, samples: Array) -> None:
    for support in samples:
        allele, likelihoods = support["allele"], support["likelihoods"]
        chances = GENOTYPE_CHANCES[support["ploidy"] - 1]
        for point in range(len(FREQUENCIES)):
            total = 0.0
            for copies in range(3):
                total += chances[point, copies] * likelihoods[copies]
            beliefs.frequencies[allele, point] += np.log(total / likelihoods[0])
        # Against a heterozygote, errors differ only in the share of fragments with the allele.
        alts, refs = support["alt_count"], support["ref_count"]
        as_half = np.log(likelihoods[1] / likelihoods[0]) + (alts + refs) * np.log(2)
        for point in range(len(ERROR_RATES)):
            gain = as_half + alts * np.log(ERROR_RATES[point]) if support["ploidy"] == 2 else 0.0
            gain = max(gain, 0.0) * (alts > 0) + refs * np.log1p(-ERROR_RATES[point])
            beliefs.errors[allele, point] += gain


@kernel
def _genotype_priors(beliefs: _Beliefs, samples: Array) -> Array:
    """[row, haploid's then diploid's copies], with the sample's own reads divided back out."""
    priors = np.zeros((len(samples), 6))
    for row in range(len(samples)):
        support = samples[row]
        allele, likelihoods = support["allele"], support["likelihoods"]
        own = GENOTYPE_CHANCES[support["ploidy"] - 1]
        highest = max(beliefs.frequencies[allele].max(), beliefs.errors[allele].max())
        for point in range(len(FREQUENCIES)):
            total = 0.0
            for copies in range(3):
                total += own[point, copies] * likelihoods[copies]
            weight = np.exp(beliefs.frequencies[allele, point] - highest) * likelihoods[0] / total
            for column in range(6):
                priors[row, column] += weight * GENOTYPE_CHANCES[column // 3, point, column % 3]
        for point in range(len(ERROR_RATES)):
            weight = np.exp(beliefs.errors[allele, point] - highest)
            priors[row, 0] += weight
            priors[row, 3] += weight
    return priors
