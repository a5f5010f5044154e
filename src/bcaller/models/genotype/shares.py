"""The likelihood of the share of fragments that come from one haplotype and not another.

A fixed set of shares would not do: the likelihood narrows as depth grows, until the nearest point
wins whatever its prior. So the points are spaced by the likelihood's own width, around its peak,
and each stands for the prior mass of its bin. They lie evenly in arcsin(sqrt(share)), where a
binomial has one width everywhere.
"""

import numpy as np

from bcaller.evidence import artefacts as sets
from bcaller.haplotypes import rows as traits
from bcaller.haplotypes.classes import Classes, cost_on
from bcaller.native.jit import Array, Record, helper, inline, unsigned
from bcaller.native.memory import trailing_zeros
from bcaller.pileup.error_model import PROBABILITIES

SETS = sets.DOUBTFUL + 1
POINTS = 15  # odd, so that one can be a half
_WIDEST_BIN = 128  # in steps; one step is fine enough for a million fragments
STEPS = POINTS * _WIDEST_BIN
_SHARES = np.sin(np.linspace(0, np.pi / 2, 2 * STEPS + 1)) ** 2  # at each half step
EDGES = _SHARES[::2].copy()
# A share of 0 follows the points, which makes a number that suits vector instructions.
_WIDE_SHARES = np.r_[_SHARES[_WIDEST_BIN :: 2 * _WIDEST_BIN], 0.0]
# A bin is two standard errors wide, which leaves an integral wrong by about 1%.
_BIN_OF_ONE_FRAGMENT = STEPS / (np.pi / 2)
_SAFE_FACTORS = 48  # a product of this many fragments' likelihoods cannot underflow
_STRANDS = (sets.FORWARD, sets.REVERSE, sets.FORWARD, sets.REVERSE)
_ORIENTATIONS = (sets.F1R2, sets.F2R1, sets.F2R1, sets.F1R2)
_SETS_OF_KIND = 1 << sets.ALL | 1 << np.array(_STRANDS) | 1 << np.array(_ORIENTATIONS)

# A class that tells two haplotypes apart, with its likelihood on each.
TELLING = np.dtype(
    [("first", np.float64), ("second", np.float64), ("count", np.int64), ("sets", np.int64)]
)
CURVE = np.dtype(
    [
        ("points", np.float64, POINTS + 1),  # each one's likelihood, over a common scale
        ("over_first", np.float64),  # the log of that scale over that of the first haplotype alone
        ("over_second", np.float64),
        ("fragments", np.int64),  # of the set, that tell the two haplotypes apart
        ("first_step", np.int64),  # where the points lie
        ("bin_steps", np.int64),
    ]
)


def beta_masses(alpha: float, beta: float, low: float = 0.0, high: float = 1.0) -> Array:
    """The mass below each of EDGES, of a Beta distribution stretched over [low, high]."""
    within = np.clip((_SHARES[1::2] - low) / (high - low), 0, 1)
    masses = within ** (alpha - 1) * (1 - within) ** (beta - 1) * np.diff(EDGES)
    return np.r_[0, np.cumsum(masses)] / masses.sum()


@helper
def list_telling(classes: Classes, genotype: Array, haplotype: int, telling: Array) -> int:
    """Fill in the classes that tell a genotype, first, from a haplotype. Returns how many."""
    count = 0
    for index in range(len(classes.table)):
        first, second, is_telling = 0.0, cost_on(classes, index, haplotype), False
        for member in genotype:
            first += PROBABILITIES[unsigned(cost_on(classes, index, member))]
            is_telling |= cost_on(classes, index, member) != second
        if is_telling:
            own, listed = classes.table[index]["traits"], telling[count]
            listed["first"], listed["second"] = (
                first / len(genotype),
                PROBABILITIES[unsigned(second)],
            )
            listed["count"] = classes.table[index]["count"]
            listed["sets"] = (
                _SETS_OF_KIND[own & traits.KIND_BITS]
                | (own & traits.NEAR_END != 0) << sets.NEAR_END
                | (own & traits.DOUBTFUL != 0) << sets.DOUBTFUL
            )
            count += 1
    return count


@helper
def _peak_step(telling: Array, chosen: int) -> int:
    """The log likelihood is concave, so bisecting on its slope finds the peak."""
    low, high = 0, STEPS - 1
    while low < high:
        middle, slope = low + high >> 1, 0.0
        for each in telling:
            gain, count = (
                each["second"] - each["first"],
                each["count"] * (each["sets"] >> chosen & 1),
            )
            slope += count * gain / (each["first"] + EDGES[middle + 1] * gain)
        low, high = (middle + 1, high) if slope > 0 else (low, middle)
    return low


@helper
def _log_likelihood(telling: Array, chosen: int, share: float) -> float:
    total, product, factors = 0.0, 1.0, 0
    for each in telling:
        if each["sets"] >> chosen & 1:
            likelihood = each["first"] + share * (each["second"] - each["first"])
            if each["count"] > _SAFE_FACTORS // 4:
                total += each["count"] * np.log(likelihood)
                continue
            if factors + each["count"] > _SAFE_FACTORS:
                total, product, factors = total + np.log(product), 1.0, 0
            for _ in range(each["count"]):
                product *= likelihood
            factors += each["count"]
    return total + np.log(product)


@helper
def _shallow_curves(telling: Array, curves: Array) -> None:
    """So few fragments need no logarithms, and their points span every share."""
    spare = curves[SETS]["points"]
    for each in telling:
        first, gain = each["first"], each["second"] - each["first"]
        for point in range(POINTS + 1):
            spare[point] = first + _WIDE_SHARES[point] * gain
        second_alone = each["second"]
        for _ in range(1, each["count"]):
            second_alone *= each["second"]
            for point in range(POINTS + 1):
                spare[point] *= first + _WIDE_SHARES[point] * gain
        chosen = unsigned(each["sets"])
        while chosen:
            curve = curves[unsigned(trailing_zeros(chosen))]
            curve["over_second"] *= second_alone  # its logarithm is taken below
            for point in range(POINTS + 1):
                curve["points"][point] *= spare[point]
            chosen &= chosen - unsigned(1)
    for curve in curves[:SETS]:
        if curve["fragments"]:
            curve["over_first"] = -np.log(curve["points"][POINTS])
            curve["over_second"] = -np.log(curve["over_second"])


@helper
def _deep_curve(telling: Array, chosen: int, curve: Record) -> None:
    bin_steps = min(max(int(_BIN_OF_ONE_FRAGMENT / np.sqrt(curve["fragments"])), 1), _WIDEST_BIN)
    first_step, span, highest, points = 0, POINTS * bin_steps, -np.inf, curve["points"]
    if span < STEPS:
        first_step = min(max(_peak_step(telling, chosen) - span // 2, 0), STEPS - span)
    for point in range(POINTS):
        share = _SHARES[unsigned(2 * first_step + (2 * point + 1) * bin_steps)]
        points[point] = _log_likelihood(telling, chosen, share)
        highest = max(highest, points[point])
    for point in range(POINTS):
        points[point] = np.exp(points[point] - highest)
    curve["first_step"], curve["bin_steps"] = first_step, bin_steps
    curve["over_first"] = highest - _log_likelihood(telling, chosen, 0.0)
    curve["over_second"] = highest - _log_likelihood(telling, chosen, 1.0)


@helper
def share_curves(telling: Array, curves: Array) -> None:
    """Fill a CURVE for the second haplotype's share of each set. `curves` has one to spare."""
    for chosen in range(SETS):
        curve, fragments = curves[chosen], 0
        for each in telling:
            fragments += each["count"] * (each["sets"] >> chosen & 1)
        curve["fragments"], curve["first_step"], curve["bin_steps"] = fragments, 0, _WIDEST_BIN
        curve["over_first"] = curve["over_second"] = 1.0
        for point in range(POINTS + 1):
            curve["points"][point] = 1.0
    if curves[sets.ALL]["fragments"] <= _SAFE_FACTORS:
        _shallow_curves(telling, curves)
        return
    for chosen in range(SETS):
        if curves[chosen]["fragments"]:
            _deep_curve(telling, chosen, curves[chosen])


@inline
def bin_edges(curve: Record, point: int, of_first: bool) -> tuple[int, int]:
    """A point's bin as indexes of EDGES: for the second haplotype's share, or the first's."""
    low = curve["first_step"] + point * curve["bin_steps"]
    if of_first:
        low = STEPS - low - curve["bin_steps"]
    return unsigned(low), unsigned(low + curve["bin_steps"])
