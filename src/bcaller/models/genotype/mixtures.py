"""The likelihood of the share of fragments that come from one haplotype and not another.

A fixed set of shares would not do: the likelihood narrows as depth grows, until the nearest point
wins whatever its prior. So the points are spaced by the likelihood's own width, around its peak,
and each stands for the prior mass of its bin. They lie evenly in arcsin(sqrt(share)), where a
binomial has one width everywhere.
"""

from typing import NamedTuple

import numpy as np

from bcaller.haplotypes.pile import FACTORS_PER_LOG, POINTS, Pile
from bcaller.native.jit import Array, Record, helper, inline, unsigned

_WIDEST_BIN = 128  # in steps; one step is fine enough for a million fragments
STEPS = POINTS * _WIDEST_BIN
_SHARES = np.sin(np.linspace(0, np.pi / 2, 2 * STEPS + 1)) ** 2  # at each half step
EDGES = _SHARES[::2].copy()
# A bin is two standard errors wide, which leaves an integral wrong by about 1%.
_BIN_OF_ONE_FRAGMENT = STEPS / (np.pi / 2)

# Sets of fragments that an artefact may be confined to.
ALL, FORWARD, REVERSE, F1R2, F2R1, NEAR_END, DOUBTFUL = range(7)
END_DISTANCE = 12
_SETS_OF_KIND = np.array(
    [
        1 << ALL | 1 << strand | 1 << orientation
        for strand, orientation in (
            (FORWARD, F1R2),
            (REVERSE, F2R1),
            (FORWARD, F2R1),
            (REVERSE, F1R2),
        )
    ]
)


class Curve(NamedTuple):
    """Where the points in `Pile.curve` lie. Each holds its likelihood over the highest one's."""

    fragments: int  # of the set, that tell the two haplotypes apart
    first_step: int
    bin_steps: int
    over_first: float  # the log of the highest likelihood over that of the first haplotype alone
    over_second: float


def beta_masses(alpha: float, beta: float, low: float = 0.0, high: float = 1.0) -> Array:
    """The mass below each of EDGES, of a Beta distribution stretched over [low, high]."""
    within = np.clip((_SHARES[1::2] - low) / (high - low), 0, 1)
    masses = within ** (alpha - 1) * (1 - within) ** (beta - 1) * np.diff(EDGES)
    return np.r_[0, np.cumsum(masses)] / masses.sum()


@inline
def _is_in(fragment: Record, chosen: int) -> bool:
    near_end = fragment["edge"] < END_DISTANCE
    sets = _SETS_OF_KIND[fragment["kind"]] | near_end << NEAR_END | fragment["doubtful"] << DOUBTFUL
    return sets >> chosen & 1 != 0


@helper
def _peak_step(firsts: Array, seconds: Array) -> int:
    """The log likelihood is concave, so bisecting on its slope finds the peak."""
    low, high = 0, STEPS - 1
    while low < high:
        middle, slope = low + high >> 1, 0.0
        share = EDGES[middle + 1]
        for index in range(len(firsts)):
            gain = seconds[index] - firsts[index]
            slope += gain / (firsts[index] + share * gain)
        low, high = (middle + 1, high) if slope > 0 else (low, middle)
    return low


@helper
def share_curve(pile: Pile, fragments: int, pair: tuple[int, int], chosen: int) -> Curve:
    """Fill `pile.curve` for the second haplotype's share of one set of fragments."""
    firsts, seconds, count = pile.informative[0], pile.informative[1], 0
    for index in range(unsigned(fragments)):
        first = pile.likelihoods[unsigned(pair[0]), index]
        second = pile.likelihoods[unsigned(pair[1]), index]
        firsts[unsigned(count)], seconds[unsigned(count)] = first, second
        count += (first != second) & _is_in(pile.fragments[index], chosen)
    if not count:
        return Curve(0, 0, _WIDEST_BIN, 0.0, 0.0)
    bin_steps = min(max(int(_BIN_OF_ONE_FRAGMENT / np.sqrt(count)), 1), _WIDEST_BIN)
    first_step, span = 0, POINTS * bin_steps
    if span < STEPS:
        peak = _peak_step(firsts[:count], seconds[:count])
        first_step = min(max(peak - span // 2, 0), STEPS - span)

    curve, first_alone, second_alone = pile.curve, 0.0, 0.0
    for point in range(POINTS):
        curve[point] = 0.0
    for start in range(0, count, FACTORS_PER_LOG):
        end = min(start + FACTORS_PER_LOG, count)
        first_alone += _log_likelihood(firsts, seconds, start, end, 0.0)
        second_alone += _log_likelihood(firsts, seconds, start, end, 1.0)
        for point in range(POINTS):
            share = _SHARES[unsigned(2 * first_step + (2 * point + 1) * bin_steps)]
            curve[point] += _log_likelihood(firsts, seconds, start, end, share)
    highest = -np.inf
    for point in range(POINTS):
        highest = max(highest, curve[point])
    for point in range(POINTS):
        curve[point] = np.exp(curve[point] - highest)
    return Curve(count, first_step, bin_steps, highest - first_alone, highest - second_alone)


@inline
def _log_likelihood(firsts: Array, seconds: Array, start: int, end: int, share: float) -> float:
    product = 1.0
    for index in range(unsigned(start), unsigned(end)):
        product *= (1 - share) * firsts[index] + share * seconds[index]
    return np.log(product)


@inline
def bin_edges(curve: Curve, point: int, of_first: bool) -> tuple[int, int]:
    """A point's bin as indexes of EDGES: for the second haplotype's share, or the first's."""
    low = curve.first_step + point * curve.bin_steps
    if of_first:
        low = STEPS - low - curve.bin_steps
    return unsigned(low), unsigned(low + curve.bin_steps)
