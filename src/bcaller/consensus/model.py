"""The consensus of one column: fgbio's likelihood model (Fennell and Homer).

A base is one bit (A 1, C 2, G 4, T 8), and N is 0. `weight` is the log of the ratio between
the chance of reading a base if it is the molecule's, 1 - e, and if it is not, e / 3.
"""

import math
from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, helper, inline, kernel

LEAST_QUALITY, MOST_QUALITY = 2, 93
MASKED = MOST_QUALITY + 1  # stands for the quality of an N, and weighs nothing
_FAR_APART = math.exp(6)  # fgbio drops the smaller of two error rates in this ratio
_TIE = 1e-9  # in log likelihood: sums of the same weights differ by their rounding
_STEPS, _CERTAIN = 256, 32  # of the table of unanimous columns: steps a unit of weight, and units


class Model(NamedTuple):
    weights: Array  # by quality
    lone: Array  # by quality: the consensus quality in a family of one read
    unanimous: Array  # by total weight: the consensus quality, or 0 where it steps
    error_pre_umi: float


@inline
def _either(one: float, other: float) -> float:
    """The chance of a wrong base after two steps; a second error undoes the first 1 time in 3."""
    if max(one, other) >= _FAR_APART * min(one, other):
        return max(one, other)
    return one + other - 4 / 3 * one * other


@inline
def _phred(error: float) -> int:
    return int(min(max(-10 * math.log10(error) + 0.001, LEAST_QUALITY), MOST_QUALITY))


@helper
def decide(a: float, c: float, g: float, t: float, error_pre_umi: float) -> tuple[int, int]:
    """The base and quality, from the total weight of the reads that show each base."""
    best, base, odds = max(a, c, g, t), 0, 0.0
    for index, total in enumerate((a, c, g, t)):
        if total < best - _TIE:
            odds += math.exp(total - best)
        elif base:
            return 0, LEAST_QUALITY
        else:
            base = 1 << index
    return base, _phred(_either(odds / (1 + odds), error_pre_umi))


@inline
def unanimous_step(total: float) -> int:
    """The place in `Model.unanimous` of a column whose reads all agree."""
    return int(min(max(total, 0.0), _CERTAIN) * _STEPS)


def make_model(error_pre_umi: int, error_post_umi: int) -> Model:
    """Both rates are Phred-scaled."""
    pre, post = 10 ** (-error_pre_umi / 10), 10 ** (-error_post_umi / 10)
    return Model(*_tables(pre, post), pre)


@kernel
def _tables(pre: float, post: float) -> tuple[Array, Array, Array]:
    weights, lone = np.zeros(MASKED + 1), np.full(MASKED + 1, LEAST_QUALITY, np.uint8)
    for quality in range(MASKED):
        sequencing = 10 ** (-quality / 10)
        error = min(_either(sequencing, post), 0.75)  # at which a base says nothing
        weights[quality] = math.log(3 * (1 - error) / error)
        lone[quality] = _phred(_either(sequencing, max(pre, post)))
    unanimous = np.zeros(_CERTAIN * _STEPS + 1, np.uint8)
    for step in range(1, len(unanimous)):
        low = decide(step / _STEPS, 0.0, 0.0, 0.0, pre)[1]
        unanimous[step] = low * (low == decide((step + 1) / _STEPS, 0.0, 0.0, 0.0, pre)[1])
    return weights, lone, unanimous
