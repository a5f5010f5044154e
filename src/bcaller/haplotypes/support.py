"""What a locus's fragments say of each allele: its counts, and how well they fit."""

import numpy as np

from bcaller.haplotypes.classes import bit, pair_index
from bcaller.haplotypes.pile import Fit, Pile
from bcaller.haplotypes.rows import BOTH_STRANDS, KIND_BITS
from bcaller.native.jit import Array, Record, helper, inline, unsigned
from bcaller.native.memory import trailing_zeros
from bcaller.pileup.error_model import MIN_VOTE

_NO_HAPLOTYPE = 1 << 15  # the cost on an empty set
MISFIT_COST = 55  # more than one wrong base


@helper
def _contenders(pile: Pile, fit: Fit, allele: int) -> int:
    """The reference, the leaders, and the best pairs with and without an allele, as bits.

    Fragments choose among these, so that unlikely haplotypes do not blur the vote.
    """
    cost_with = cost_without = np.inf
    best_with = best_without = bit(0)
    for second in range(fit.haplotypes):
        for first in range(second + 1):
            cost = pile.pair_costs[pair_index(first, second)]
            if (pile.masks[first] | pile.masks[second]) >> allele & 1:
                if cost < cost_with:
                    cost_with, best_with = cost, bit(first) | bit(second)
            elif cost < cost_without:
                cost_without, best_without = cost, bit(first) | bit(second)
    return bit(0) | fit.leaders | best_with | best_without


@inline
def _least_cost(pile: Pile, fragment: int, haplotypes: int) -> int:
    least = _NO_HAPLOTYPE
    while haplotypes:
        least = min(least, pile.costs[fragment, unsigned(trailing_zeros(haplotypes))])
        haplotypes &= haplotypes - unsigned(1)
    return least


@helper
def count_support(pile: Pile, fit: Fit, row: Record, allele: int) -> None:
    """Fill in a row's carriers and counts."""
    carriers = conflicting = unsigned(0)
    for haplotype in range(fit.haplotypes):
        if pile.masks[haplotype] >> allele & 1:
            carriers |= bit(haplotype)
        elif pile.masks[haplotype] & pile.conflicts[allele]:
            conflicting |= bit(haplotype)
    contenders, position = _contenders(pile, fit, allele), row["position"]
    depth = supporting = shown = qualities = mapping_qualities = squares = 0
    ref_halves = alt_halves = 0  # on the forward strand
    for index in range(unsigned(fit.fragments)):
        fragment = pile.fragments[index]
        alt = _least_cost(pile, index, contenders & carriers)
        other = _least_cost(pile, index, contenders & conflicting)
        ref = _least_cost(pile, index, contenders & ~(carriers | conflicting))
        for_alt, for_ref = alt + MIN_VOTE <= min(ref, other), ref + MIN_VOTE <= min(alt, other)
        covers = (fragment["start"] < position + row["deleted"]) & (position < fragment["end"])
        depth += covers | for_alt | for_ref | (other + MIN_VOTE <= min(ref, alt))
        kind = fragment["traits"] & KIND_BITS
        halves = 1 if fragment["traits"] & BOTH_STRANDS else 2 - 2 * (kind & 1)
        row["ref_counts"][kind] += for_ref
        row["alt_counts"][kind] += for_alt
        ref_halves += halves * for_ref
        alt_halves += halves * for_alt
        supporting += for_alt
        shown += fragment["shown"] >> allele & 1
        qualities += fragment["quality"] * for_alt
        mapping_qualities += fragment["mapping_quality"] * for_alt
        squares += fragment["mapping_quality"] * fragment["mapping_quality"]
    row["carriers"], row["depth"] = carriers, depth
    row["aligned_count"] += shown
    row["ref_on_forward"], row["alt_on_forward"] = ref_halves // 2, alt_halves // 2
    row["alt_quality"] = qualities // max(supporting, 1)
    row["alt_mapping_quality"] = mapping_qualities // max(supporting, 1)
    row["mapping_quality"] = np.sqrt(squares / max(fit.fragments, 1)) + 0.5


@helper
def count_misfits(pile: Pile, fit: Fit, rows: Array) -> None:
    """The fragments that the likeliest pair of haplotypes leaves unexplained."""
    count = 0
    for index in range(unsigned(fit.fragments)):
        beyond_best = min(pile.costs[index, fit.pair[0]], pile.costs[index, fit.pair[1]])
        count += pile.fragments[index]["misfit"] + beyond_best >= MISFIT_COST
    for row in rows:
        row["misfits"] = count
