"""The posterior of each allele: whether it is real, whether it is germline, and its fraction."""

from collections.abc import Sequence
from math import lgamma
from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.records import take
from bcaller.models.fraction.hypotheses import LEAST_FRAGMENTS, Curves, Shared, is_indel, log_sum
from bcaller.models.fraction.likelihoods import Errors, screen
from bcaller.models.fraction.noise import Noise
from bcaller.native.jit import Array
from bcaller.pileup.repeats import SNP_RATE

_TAIL = 0.025
_LEAST_PRIOR = 3e-5  # that some molecules have an allele; at most it is a SNP's heterozygosity
# (shape, weight): capture, alignment and changes of copy number move germline fractions a little.
_HETEROZYGOUS = ((50, 0.9), (6, 0.1))  # Beta(shape, shape)
_HOMOZYGOUS = ((100, 0.9), (10, 0.1))  # Beta(shape, 1)
_EDGE_GAIN = 1.92  # an interval reaches 1 if that is within this log likelihood of the best


class Posteriors(NamedTuple):
    log_wrong: Array  # of the probability that the allele is in no molecule of the sample
    germline: Array  # the probability that it is inherited
    causes: Array  # the likeliest other hypothesis: 0 for errors, then those of ARTEFACTS
    expected: Array  # fragments that errors would give it
    fractions: Array  # [low, median, high]


def posteriors(
    rows: Array, noise: Noise, errors: Errors, germline_odds: Array, shared: Sequence[Shared] = ()
) -> Posteriors:
    """`germline_odds` is [allele, heterozygous or homozygous], each over the reference."""
    count, covered = len(rows), np.flatnonzero(rows["depth"] > 0)
    log_wrong, germline, expected = np.zeros((3, count))
    found = Posteriors(log_wrong, germline, np.zeros(count, int), expected, np.zeros((3, count)))
    shared = [Shared(*(each[covered] for each in normal)) for normal in shared]
    known = _posteriors(
        take(rows, covered), noise, errors.of(covered), germline_odds[covered], shared
    )
    for whole, part in zip(found, known, strict=True):
        whole[..., covered] = part
    for values in (found.log_wrong, found.germline):
        values[rows["alt_count"] < LEAST_FRAGMENTS] = 0.0
    found.fractions[:2, rows["alt_count"] == 0] = 0.0
    return found


def _posteriors(
    rows: Array, noise: Noise, errors: Errors, germline_odds: Array, shared: Sequence[Shared]
) -> Posteriors:
    curves = Curves.of(rows, errors)
    expected = screen(rows, errors)[0] * np.exp(errors.means + errors.variances / 2)
    expected = np.minimum(expected, rows["depth"])
    with np.errstate(divide="ignore"):
        inherited = log_sum(np.log(germline_odds) + _germline_gains(curves))
    priors = np.clip(rows["rate"].astype(np.float64), _LEAST_PRIOR, SNP_RATE)
    real = np.logaddexp(inherited, np.log(priors) + curves.log_uniform())
    plain = np.zeros(len(rows))
    for normal in shared:
        gains = normal.log_chances + curves.log_normal(normal.log_fractions, normal.variances)
        plain = np.logaddexp(plain, gains)
    artefacts = np.log(noise.artefacts[is_indel(rows)] * priors[:, None])
    artefacts += curves.artefacts(rows, noise.cell_rates, expected)
    false = np.column_stack([plain, artefacts])
    total = np.logaddexp(real, log_sum(false))
    germline = np.exp(inherited - total)
    return Posteriors(
        log_sum(false) - total, germline, false.argmax(1), expected, _quantiles(curves)
    )


def _germline_gains(curves: Curves) -> Array:
    edges = curves.edges
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    densities = sum(
        weight
        * np.exp(lgamma(2 * shape) - 2 * lgamma(shape))
        * (middles * (1 - middles)) ** (shape - 1)
        for shape, weight in _HETEROZYGOUS
    )
    below = sum(weight * edges**shape for shape, weight in _HOMOZYGOUS)
    return np.column_stack([curves.gain(densities * np.diff(edges)), curves.gain(np.diff(below))])


def _quantiles(curves: Curves) -> Array:
    """Under Jeffreys' prior, which is flat over the bins and makes intervals cover as they say."""
    angles, gains = curves
    relative, alleles = gains - gains.max(1, keepdims=True), np.arange(len(gains))
    masses = np.exp(relative)
    masses /= masses.sum(1, keepdims=True)
    reached, quantiles = masses.cumsum(1), []
    for level in (_TAIL, 0.5, 1 - _TAIL):
        at = (reached < level).sum(1)
        beyond = (reached[alleles, at] - level) / masses[alleles, at]
        quantiles.append(
            np.sin(angles[alleles, at + 1] - beyond * (angles[:, 1] - angles[:, 0])) ** 2
        )
    quantiles[2][np.isclose(angles[:, -1], np.pi / 2) & (relative[:, -1] > -_EDGE_GAIN)] = 1
    return np.array(quantiles)
