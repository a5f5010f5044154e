"""Fit error rates to tallies, shrunk towards what is expected where there are few."""

from collections.abc import Sequence

import numpy as np

from bcaller.count.error_counts import TRACT, cluster_bounds
from bcaller.evidence.artefacts import DEVIATIONS, DUPLICATED, TYPICAL_FACTOR, expected_clusters
from bcaller.formats.tables.records import joined
from bcaller.native.jit import Array
from bcaller.pileup.alignments import MAX_BASE_QUALITY
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT, indel_heterozygosity

MIN_ERROR = 2e-5  # of any base, whatever its quality: library preparation errs too
STATED_ERRORS = np.clip(10.0 ** (-np.arange(MAX_BASE_QUALITY + 1) / 10), MIN_ERROR, 0.75)

_PRIOR_MISMATCHES = 20  # the stated quality weighs as much as seeing this many errors
_GOOD_QUALITY = 20
_PLAIN_INDEL_ERROR, _MAX_INDEL_ERROR = 3e-5, 0.3
_PRIOR_STUTTERS = 2
_SLIPPERY, _PRIOR_READS = 8, 1000  # from so many copies, a class may well be unlike the one before
_ARTEFACT_RANGE = (0.01, 5.0)
_SURE, _MATERIAL = 5, 2  # standard errors, and a ratio of rates
_UNEVEN = 1.7  # the ratio of the depth's quartiles, above which it says nothing of copy number


def fit_base_errors(counts: Array) -> tuple[Array, Array]:
    """Errors by quality, and further errors by [kind, base read], from [quality, kind, ref, read].

    The second catches damage such as oxidation, which turns G into T in one pair orientation only.
    """
    counts = counts[..., :4]
    wrong = counts * (1 - np.eye(4))
    errors = (wrong.sum((1, 2, 3)) + _PRIOR_MISMATCHES) / (
        counts.sum((1, 2, 3)) + _PRIOR_MISMATCHES / STATED_ERRORS
    )
    errors = np.clip(errors, MIN_ERROR, 0.75)
    seen = counts[_GOOD_QUALITY:].sum(3)
    expected = np.einsum("qkr,q->kr", seen, errors[_GOOD_QUALITY:] / 3)[:, :, None]
    excess = wrong[_GOOD_QUALITY:].sum(0) - expected - 3 * np.sqrt(expected + 1)
    return errors, np.clip(excess / (seen.sum(0)[:, :, None] + 1), 0, 0.2).max(1)


def _differ(seen: Array, expected: Array) -> bool:
    """Whether any count is off by more than chance, and by enough to matter."""
    is_sure = np.abs(seen - expected) > _SURE * np.sqrt(np.maximum(seen, expected) + 1)
    return bool(
        (is_sure & (np.maximum(seen, expected) > _MATERIAL * np.minimum(seen, expected))).any()
    )


def base_errors_differ(own: Array, pooled: Array) -> bool:
    """Whether some reads err otherwise than the whole sample, at a quality or by a change."""
    own, pooled, wrong = own[..., :4], pooled[..., :4], 1 - np.eye(4)
    expected = (
        wrong * pooled * own.sum(3, keepdims=True) / np.maximum(pooled.sum(3, keepdims=True), 1)
    )
    seen, good = wrong * own, slice(_GOOD_QUALITY, None)
    by_quality = _differ(seen.sum((1, 2, 3)), expected.sum((1, 2, 3)))
    return by_quality or _differ(seen[good].sum(0), expected[good].sum(0))


def indel_errors_differ(tallies: Sequence[Array], own: Array, pooled: Array) -> bool:
    """Whether a library's own rates give its reads other stutter than the whole sample's do."""
    tracts, weights = _distinct(tallies)
    places, reads = (tracts["unit"], tracts["copies"]), weights * tracts["reads"]
    kinds = 1 * (tracts["copies"] >= _SLIPPERY)
    return _differ(*(np.bincount(kinds, reads * rates[places]) for rates in (own, pooled)))


def _distinct(tallies: Sequence[Array]) -> tuple[Array, Array]:
    """The tracts, and how often each was seen."""
    words, weights = np.unique(joined(tallies, TRACT).view(np.uint64), return_counts=True)
    return words.view(TRACT), weights


def fit_indel_errors(tallies: Sequence[Array]) -> Array:
    """A read's chance of an indel error by [unit, copies], from `tally_repeats`.

    Each repeat is homozygous reference, heterozygous or homozygous; EM tells errors from those.
    Each class is shrunk towards the one with a copy fewer.
    """
    tracts, weights = _distinct(tallies)
    reads, stutters = (tracts[name].astype(np.int64) for name in ("reads", "stutters"))
    rates = np.full((MAX_UNIT + 1, MAX_COPIES + 1), _PLAIN_INDEL_ERROR)
    for unit in range(1, MAX_UNIT + 1):
        rates[unit, :2] = rates[1, 1]
        for copies in range(1 if unit == 1 else 2, MAX_COPIES + 1):
            here = np.flatnonzero((tracts["unit"] == unit) & (tracts["copies"] == copies))
            variants = indel_heterozygosity(unit, unit * copies)
            expected = rates[unit, copies - 1] * (1 + 0.2 * min(unit, 3) * (copies > 1))
            rate = _stutter_rate(
                reads[here], stutters[here], weights[here], variants, expected, copies
            )
            rates[unit, copies] = min(
                max(rate, rates[unit, copies - 1] * (copies > 1), 1e-6), _MAX_INDEL_ERROR
            )
    return rates


def _stutter_rate(
    reads: Array, stutters: Array, weights: Array, variants: float, expected: float, copies: int
) -> float:
    def log_likelihood(rate: float) -> Array:
        return stutters * np.log(rate) + (reads - stutters) * np.log1p(-rate)

    # Aligners miss some of a true indel's reads.
    variant = np.logaddexp.reduce([log_likelihood(share) for share in (0.3, 0.5, 0.9)]) + np.log(
        variants / 2
    )
    rate = expected = min(expected, _MAX_INDEL_ERROR)
    prior_reads = min(_PRIOR_STUTTERS / expected, _PRIOR_READS if copies >= _SLIPPERY else np.inf)
    for _ in range(8 if len(reads) else 0):
        error = log_likelihood(min(rate, _MAX_INDEL_ERROR)) + np.log1p(-1.5 * variants)
        share = weights * np.exp(error - np.logaddexp(error, variant))
        rate = (share @ stutters + prior_reads * expected) / (share @ reads + prior_reads)
    return rate


def fit_artefacts(clusters: int, depths: Array) -> float:
    """How common artefacts are, from the columns that `count_clusters` found."""
    depths = depths[: depths.nonzero()[0].max(initial=0) + 1]
    expected = expected_clusters(depths, *cluster_bounds(np.arange(len(depths))))
    return round(
        float(np.clip((clusters + 1) / (expected + 1 / TYPICAL_FACTOR), *_ARTEFACT_RANGE)), 3
    )


def fit_depth(histogram: Array) -> tuple[float, float] | tuple[None, None]:
    """The median, and where a collapsed duplication is as likely as chance, if that can be told."""
    bases = np.cumsum(histogram * np.arange(len(histogram)))
    low, median, high = np.searchsorted(bases, bases[-1] * np.array([0.25, 0.5, 0.75]))
    if histogram[1:].sum() < 20_000 or high > _UNEVEN * low or high == len(histogram) - 1:
        return None, None
    deviation = max((high - low) / 1.35, np.sqrt(median))
    return float(median), round(float(DUPLICATED * median + DEVIATIONS * deviation), 1)
