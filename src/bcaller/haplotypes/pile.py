"""The working state of one locus: its reads, their costs on each haplotype, and its fragments."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import MAX_HAPLOTYPES, pair_index
from bcaller.native.jit import Array, Record, allocating, helper, inline, unsigned
from bcaller.pileup.alignments import Alignments
from bcaller.pileup.columns import Columns
from bcaller.pileup.error_model import MAPPING_CAPS, MIN_VOTE, PROBABILITIES, ErrorModel

PHRED = -10 / np.log(10)
FACTORS_PER_LOG = 48  # a product of this many fragments' likelihoods cannot underflow
POINTS = 15  # at which a likelihood of shares is taken; odd, so that one can be a half

_MISFIT = 120  # a read that costs this much on its best haplotype is probably from elsewhere
_MISFIT_CAP = 10

MEMBER = np.dtype(
    [
        ("read", np.int32),
        ("start", np.int32),  # of its aligned bases
        ("end", np.int32),
        ("edge", np.int32),  # bases from the locus to the nearer end of the read
        ("cap", np.int16),  # the most that it can say, for its mapping quality and fit
        ("quality", np.uint8),
        ("mapping_quality", np.uint8),
        ("kind", np.uint8),
        ("doubtful", np.bool_),
        ("shown", np.uint32),  # bit a: as aligned, it has allele a
    ],
    align=True,
)


class Window(NamedTuple):
    """Everything known about a stretch of the genome."""

    alignments: Alignments
    columns: Columns
    events: Array
    model: ErrorModel


class Pile(NamedTuple):
    """Buffers that every locus of a window reuses."""

    masks: Array  # for each haplotype, bit a: it has allele a
    conflicts: Array  # for each allele, bit b: no haplotype has both
    members: Array  # MEMBER, one a read
    member_costs: Array  # [member, haplotype]
    fragments: Array  # MEMBER, overlapping mates merged
    costs: Array  # [fragment, haplotype], 0 for the best, not capped
    likelihoods: Array  # [haplotype, fragment], capped
    fragment_of: Array  # for each read, where it last went in `fragments`
    pair_costs: Array  # Phred, 0 for the best
    informative: Array  # [2, fragment]: the likelihoods of those that tell two haplotypes apart
    curve: Array  # see `models.genotype.mixtures`


@allocating
def new_pile(reads: int) -> Pile:
    return Pile(
        np.zeros(MAX_HAPLOTYPES, np.int64),
        np.zeros(MAX_HAPLOTYPES, np.int64),
        np.empty(reads, MEMBER),
        np.empty((reads, MAX_HAPLOTYPES), np.int16),
        np.empty(reads, MEMBER),
        np.empty((reads, MAX_HAPLOTYPES), np.int16),
        np.empty((MAX_HAPLOTYPES, reads), np.float32),
        np.zeros(reads, np.int32),
        np.empty(MAX_HAPLOTYPES * (MAX_HAPLOTYPES + 1) // 2, np.float64),
        np.empty((2, reads + 1), np.float64),
        np.empty(POINTS, np.float64),
    )


@inline
def enlist(member: Record, reads: Array, index: int, edge: int) -> None:
    read = reads[index]
    member["read"], member["start"], member["end"] = index, read["inner_start"], read["inner_end"]
    member["edge"], member["kind"], member["doubtful"] = edge, read["kind"], read["doubtful"]
    member["mapping_quality"], member["shown"], member["quality"] = read["mapping_quality"], 0, 0


@inline
def _least_cost(costs: Array, row: int, haplotypes: int) -> int:
    least = costs[row, 0]
    for haplotype in range(1, haplotypes):
        least = min(least, costs[row, haplotype])
    return least


@helper
def merge_mates(pile: Pile, reads: Array, members: int, haplotypes: int) -> int:
    """Turn members into fragments, and return how many.

    Mates share their PCR errors, so each haplotype gets the higher of their two costs: if they
    agree the better read counts once, and if not the difference of their qualities is left.
    """
    fragments, costs, count = pile.fragments, pile.costs, 0
    for index in range(unsigned(members)):
        member = pile.members[index]
        misfit = _least_cost(pile.member_costs, index, haplotypes)
        member["cap"] = min(
            MAPPING_CAPS[member["mapping_quality"]], max(_MISFIT - misfit, _MISFIT_CAP)
        )
        mate = reads[member["read"]]["earlier_mate"]
        slot = pile.fragment_of[mate] if mate >= 0 else count
        if slot < count and fragments[slot]["read"] == mate:
            fragment = fragments[slot]
            fragment["end"] = max(fragment["end"], member["end"])
            fragment["edge"] = max(fragment["edge"], member["edge"])
            fragment["cap"] = max(fragment["cap"], member["cap"])
            fragment["quality"] = max(fragment["quality"], member["quality"])
            fragment["shown"] |= member["shown"]
            for haplotype in range(haplotypes):
                costs[slot, haplotype] = max(
                    costs[slot, haplotype], pile.member_costs[index, haplotype] - misfit
                )
            least = _least_cost(costs, slot, haplotypes)
            for haplotype in range(haplotypes):
                costs[slot, haplotype] -= least
        else:
            fragments[count] = member
            pile.fragment_of[member["read"]] = count
            for haplotype in range(unsigned(haplotypes)):
                costs[unsigned(count), haplotype] = pile.member_costs[index, haplotype] - misfit
            count += 1
    for haplotype in range(unsigned(haplotypes)):
        for index in range(unsigned(count)):
            cost = min(costs[index, haplotype], fragments[index]["cap"])
            pile.likelihoods[haplotype, index] = PROBABILITIES[unsigned(cost)]
    return count


@inline
def _pair_cost(pile: Pile, fragments: int, first: int, second: int) -> float:
    """The Phred cost of the fragments, if each is as likely from one haplotype as the other."""
    likelihoods, total = pile.likelihoods, 0.0
    one, other = unsigned(first), unsigned(second)
    for start in range(0, fragments, FACTORS_PER_LOG):
        product = 1.0
        for index in range(unsigned(start), unsigned(min(start + FACTORS_PER_LOG, fragments))):
            product *= 0.5 * likelihoods[one, index] + 0.5 * likelihoods[other, index]
        total += np.log(product)
    return PHRED * total


@helper
def weigh_pairs(pile: Pile, fragments: int, haplotypes: int) -> tuple[int, int]:
    """Fill in the cost of each pair of haplotypes, and return the best (the earliest, if tied)."""
    least, best = np.inf, (0, 0)
    for second in range(haplotypes):
        for first in range(second + 1):
            cost = _pair_cost(pile, fragments, first, second)
            pile.pair_costs[pair_index(first, second)] = cost
            if cost < least - 1e-6:
                least, best = cost, (first, second)
    for pair in range(pair_index(0, haplotypes)):
        pile.pair_costs[pair] = max(pile.pair_costs[pair] - least, 0.0)
    return best


@helper
def count_votes(pile: Pile, fragments: int, haplotypes: int, row: Record, allele: int) -> None:
    """Fill in a row's counts.

    Fragments choose among the reference and the haplotypes of the best pairs with and without the
    allele, so that unlikely haplotypes do not blur the vote.
    """
    masks, bit = pile.masks, 1 << allele
    cost_with = cost_without = np.inf
    best_with = best_without = (0, 0)
    for second in range(haplotypes):
        for first in range(second + 1):
            cost = pile.pair_costs[pair_index(first, second)]
            if (masks[first] | masks[second]) & bit:
                if cost < cost_with:
                    cost_with, best_with = cost, (first, second)
            elif cost < cost_without:
                cost_without, best_without = cost, (first, second)
    position, votes, quality, mapping_quality = row["position"], 0, 0, 0
    for index in range(unsigned(fragments)):
        fragment = pile.fragments[index]
        ref = alt = other = 1 << 15
        for haplotype in (0, best_with[0], best_with[1], best_without[0], best_without[1]):
            cost, mask = pile.costs[index, unsigned(haplotype)], masks[unsigned(haplotype)]
            alt = min(alt, cost) if mask & bit else alt
            other = min(other, cost) if mask & pile.conflicts[allele] and not mask & bit else other
            ref = ref if mask & (bit | pile.conflicts[allele]) else min(ref, cost)
        for_alt, for_ref = alt + MIN_VOTE <= min(ref, other), ref + MIN_VOTE <= min(alt, other)
        covers = fragment["start"] < position + row["deleted"] and position < fragment["end"]
        row["depth"] += covers or for_alt or for_ref or other + MIN_VOTE <= min(ref, alt)
        row["ref_counts"][fragment["kind"]] += for_ref
        row["aligned_count"] += fragment["shown"] >> allele & 1
        if for_alt:
            row["alt_counts"][fragment["kind"]] += 1
            votes, quality = votes + 1, quality + fragment["quality"]
            mapping_quality += fragment["mapping_quality"]
    row["alt_quality"] = quality // max(votes, 1)
    row["alt_mapping_quality"] = mapping_quality // max(votes, 1)
