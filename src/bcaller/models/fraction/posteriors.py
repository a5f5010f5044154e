"""The posterior of each allele: whether it is real, whether it is germline, and its fraction."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import SNP_RATE
from bcaller.models.fraction.hypotheses import Curves, is_indel, log_sum
from bcaller.models.fraction.likelihoods import Errors, screen
from bcaller.models.fraction.noise import Noise
from bcaller.native.jit import Array

_TAIL = 0.025
_LEAST_PRIOR = 3e-5  # that some molecules have an allele; at most it is a SNP's heterozygosity
# (shape, weight): capture, alignment and changes of copy number move germline fractions a little.
_HETEROZYGOUS = ((50, 0.9), (6, 0.1))  # Beta(shape, shape)
_HOMOZYGOUS = ((100, 0.9), (10, 0.1))  # Beta(shape, 1)
_EDGE_GAIN = 1.92  # an interval reaches 1 if that is within this log likelihood of the best


class Posteriors(NamedTuple):
    log_wrong: Array  # of the probability that the allele is in no molecule of the sample
    germline: Array  # the probability that it is inherited
    rivals: Array  # the likeliest other account: 0 for errors, then those of RIVALS
    expected: Array  # fragments that errors would give it
    fractions: Array  # [low, median, high]


def posteriors(rows: Array, noise: Noise, errors: Errors, germline_odds: Array) -> Posteriors:
    """`germline_odds` is [allele, heterozygous or homozygous], each over the reference."""
    curves = Curves.of(rows, errors)
    expected = screen(rows, errors)[0] * np.exp(errors.means + errors.variances / 2)
    expected = np.minimum(expected, rows["depth"])
    with np.errstate(divide="ignore"):
        inherited = log_sum(np.log(germline_odds) + _germline_gains(curves))
    priors = np.clip(rows["rate"].astype(np.float64), _LEAST_PRIOR, SNP_RATE)
    real = np.logaddexp(inherited, np.log(priors) + curves.slab())
    artefacts = np.log(noise.rivals[is_indel(rows)] * priors[:, None]) + curves.rivals(
        rows, noise.cell_rates, expected
    )
    false = np.column_stack([np.zeros(len(rows)), artefacts])
    total = np.logaddexp(real, log_sum(false))
    return Posteriors(
        log_sum(false) - total,
        np.exp(inherited - total),
        false.argmax(1),
        expected,
        _quantiles(curves),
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
