"""The likelihood of a locus's classes of fragments under mixtures of its haplotypes."""

from typing import Any, NamedTuple

import numpy as np

from bcaller.native.jit import Array, helper, inline, signed, unsigned
from bcaller.native.memory import trailing_zeros
from bcaller.pileup.error_model import MAX_FRAGMENT_COST, MIN_VOTE, PROBABILITIES

PHRED = -10 / np.log(10)  # times a natural logarithm
# The cost of a fragment that is as likely from one haplotype as another, by its cost on each.
PAIR_COSTS = PHRED * np.log(np.add.outer(PROBABILITIES, PROBABILITIES) / 2)
_TIE = 1e-6


class Classes(NamedTuple):
    """Those of one locus."""

    table: Array  # CLASS
    costs: Array  # [class, haplotype], flattened
    haplotypes: int


@inline
def cost_on(classes: Classes, index: int, haplotype: int) -> int:
    return signed(classes.costs[unsigned(signed(index) * classes.haplotypes + haplotype)])


@inline
def least_cost(classes: Classes, index: int, haplotypes: int) -> int:
    """Among a set of haplotypes, given as bits."""
    least, left = MAX_FRAGMENT_COST, unsigned(haplotypes)
    while left:
        least = min(least, cost_on(classes, index, trailing_zeros(left)))
        left &= left - unsigned(1)
    return least


@inline
def bit(haplotype: int) -> int:
    return unsigned(1) << unsigned(haplotype)


@inline
def pair_index(first: int, second: int) -> int:
    """In VCF order: 0/0, 0/1, 1/1, 0/2, ..."""
    low, high = min(first, second), max(first, second)
    return high * (high + 1) // 2 + low


@inline
def pair_count(haplotypes: Any) -> Any:
    return haplotypes * (haplotypes + 1) // 2


@helper
def cost_pairs(classes: Classes, costs: Array) -> tuple[int, int]:
    """Fill in each pair's Phred cost over the best pair's. Returns that (the earliest, if tied)."""
    least, best, pair = np.inf, (0, 0), 0
    for second in range(classes.haplotypes):
        for first in range(second + 1):
            cost = 0.0
            for index in range(len(classes.table)):
                one, other = cost_on(classes, index, first), cost_on(classes, index, second)
                cost += classes.table[index]["count"] * PAIR_COSTS[unsigned(one), unsigned(other)]
            costs[pair], pair = cost, pair + 1
            if cost < least - _TIE:
                least, best = cost, (first, second)
    for index in range(pair):
        costs[index] = max(costs[index] - least, 0.0)
    return best


@helper
def _gain(classes: Classes, explained: Array, haplotype: int, fragments: int) -> float:
    """About what a haplotype adds to a mixture, at the share of the fragments that prefer it."""
    preferring = 0
    for index in range(len(classes.table)):
        if explained[index] - cost_on(classes, index, haplotype) >= MIN_VOTE:
            preferring += classes.table[index]["count"]
    if not preferring:
        return 0.0
    # Each such fragment pays for the haplotype's rarity, and for what the others lose by it.
    price, gain = PHRED * (np.log(preferring / fragments) - 1), 0.0
    for index in range(len(classes.table)):
        margin = explained[index] - cost_on(classes, index, haplotype)
        gain += classes.table[index]["count"] * max(margin - price, 0.0)
    return gain


@helper
def add_leaders(
    classes: Classes, leaders: int, most: int, least_gain: float, explained: Array
) -> int:
    """Add to a set of haplotypes, one at a time, those that explain the fragments best.

    `explained` is room for a cost of each class.
    """
    size = 0
    for haplotype in range(classes.haplotypes):
        size += leaders & bit(haplotype) != 0
    for _ in range(size, min(most, classes.haplotypes)):
        fragments = unexplained = 0
        for index in range(len(classes.table)):
            explained[index] = least_cost(classes, index, leaders)
            fragments += classes.table[index]["count"]
            unexplained += classes.table[index]["count"] * explained[index]
        best, highest = -1, least_gain
        for haplotype in range(classes.haplotypes if unexplained > least_gain else 0):
            gain = _gain(classes, explained, haplotype, fragments)
            if gain > highest:
                best, highest = haplotype, gain
        if best < 0:
            break
        leaders |= bit(best)
    return leaders
