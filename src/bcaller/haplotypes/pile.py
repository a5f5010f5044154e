"""The working state of one locus: its reads, their costs on each haplotype, and its fragments."""

from typing import NamedTuple

import numpy as np

from bcaller.haplotypes import rows as traits
from bcaller.haplotypes.classes import Classes, add_leaders, bit, cost_pairs, pair_count
from bcaller.haplotypes.rows import CLASS, MAX_HAPLOTYPES, QUALITY_BITS, QUALITY_SHIFT
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.pileup.alignments import fits_badly
from bcaller.pileup.error_model import MAPPING_CAPS
from bcaller.pileup.tallies import QUALITY_CLASS, TIP_DISTANCE, class_of_mates

END_DISTANCE = 12  # bases from a read's end, within which aligners misplace bases
_MISFIT = 120  # a read that costs this much on its best haplotype is probably from elsewhere
_MISFIT_CAP = 10
_GOOD_BASE_COST = 25
_QUALITY_TRAITS = np.maximum(QUALITY_CLASS, 0) << QUALITY_SHIFT
_EITHER_MATE = traits.NEAR_TIP | traits.MISFIT | traits.CROSSES_START | traits.CROSSES_END
_MIXER = 0x9E3779B1

MEMBER = np.dtype(
    [
        ("read", np.int32),
        ("start", np.int32),  # of its aligned bases
        ("end", np.int32),
        ("origin", np.int32),  # of all its bases, were the locus's alleles the only ones
        ("length", np.int32),
        ("traits", np.uint32),
        ("shown", np.uint32),  # bit a: as aligned, it has allele a
        ("cap", np.int16),  # the most that it can say, for its mapping quality and fit
        ("allowance", np.int16),  # what its poor bases may cost on its own haplotype
        ("misfit", np.int16),  # its cost on its best haplotype, less that
        ("quality", np.uint8),
        ("mapping_quality", np.uint8),
    ],
    align=True,
)


class Pile(NamedTuple):
    """Buffers that every locus of a window reuses."""

    masks: Array  # for each haplotype, bit a: it has allele a
    conflicts: Array  # for each allele, bit b: no haplotype has both
    members: Array  # MEMBER, one a read
    member_costs: Array  # [member, haplotype]
    fragments: Array  # MEMBER, overlapping mates merged
    costs: Array  # [fragment, haplotype], 0 for the best, not capped
    fragment_of: Array  # for each read, where it last went in `fragments`
    classes: Array  # CLASS
    class_costs: Array  # capped
    class_slots: Array  # a hash table of class numbers
    explained: Array  # see `add_leaders`
    pair_costs: Array  # Phred, 0 for the best


class Fit(NamedTuple):
    """How much of the pile a locus fills, and which haplotypes explain it."""

    fragments: int
    classes: int
    haplotypes: int
    pair: tuple[int, int]  # the likeliest
    leaders: int  # as bits: that pair, and any more that the reads need


@allocating
def new_pile(reads: int) -> Pile:
    return Pile(
        np.zeros(MAX_HAPLOTYPES, np.int64),
        np.zeros(MAX_HAPLOTYPES, np.int64),
        np.empty(reads, MEMBER),
        np.empty((reads, MAX_HAPLOTYPES), np.int16),
        np.empty(reads, MEMBER),
        np.empty((reads, MAX_HAPLOTYPES), np.int16),
        np.zeros(reads, np.int32),
        np.empty(reads, CLASS),
        np.empty(reads * MAX_HAPLOTYPES, np.uint8),
        np.empty(4 * reads + 2, np.int32),
        np.empty(reads, np.int64),
        np.empty(pair_count(MAX_HAPLOTYPES), np.float64),
    )


@inline
def enlist(member: Record, reads: Array, index: int, quality: int, explained: int) -> None:
    """`explained` of the read's mismatches lie at the locus, whose haplotypes may explain them."""
    read = reads[unsigned(index)]
    member["read"], member["start"], member["end"] = index, read["inner_start"], read["inner_end"]
    member["mapping_quality"], member["quality"] = read["mapping_quality"], quality
    member["allowance"] = 0
    member["traits"] = (
        read["kind"]
        | _QUALITY_TRAITS[unsigned(quality)]
        | traits.DOUBTFUL * read["doubtful"]
        | traits.MISFIT * fits_badly(read, explained)
        | signed(read["group"]) << traits.GROUP_SHIFT
    )


@inline
def allowance(cost: int) -> int:
    """Of a poor base. Where a read falters, as after a homopolymer, half of them are wrong."""
    return cost // 2 * (cost < _GOOD_BASE_COST)


@helper
def thin_members(pile: Pile, members: int, most: int) -> int:
    """Keep up to `most`, evenly spaced. Returns how many."""
    for index in range(most if members > most else 0):
        pile.members[index] = pile.members[index * members // most]
    return min(members, most)


@inline
def note_end(member: Record, read: Record, start: int, end: int) -> None:
    """Mark a member whose read ends near the alleles of [start, end)."""
    is_near = min(start - read["start"], read["end"] - end) < END_DISTANCE
    member["traits"] |= traits.NEAR_END * is_near


@inline
def note_tip(member: Record, read: Record, start: int, end: int) -> None:
    """The same for its molecule."""
    is_near = min(start - read["fragment_start"], read["fragment_end"] - end) < TIP_DISTANCE
    member["traits"] |= traits.NEAR_TIP * is_near


@inline
def _joined_traits(first: int, second: int) -> int:
    quality = class_of_mates(
        first >> QUALITY_SHIFT & QUALITY_BITS, second >> QUALITY_SHIFT & QUALITY_BITS
    )
    kept = first & ~(QUALITY_BITS << QUALITY_SHIFT) & (second | ~traits.NEAR_END)
    both_strands = traits.BOTH_STRANDS * ((first ^ second) & 1)
    return kept | quality << QUALITY_SHIFT | second & _EITHER_MATE | both_strands


@inline
def best_haplotype(costs: Array, row: int, haplotypes: int) -> int:
    best = 0
    for haplotype in range(1, haplotypes):
        if costs[unsigned(row), unsigned(haplotype)] < costs[unsigned(row), unsigned(best)]:
            best = haplotype
    return best


@inline
def _least_cost(costs: Array, row: int, haplotypes: int) -> int:
    least = costs[row, 0]
    for haplotype in range(unsigned(1), unsigned(haplotypes)):
        least = min(least, costs[row, haplotype])
    return least


@inline
def _add_mate(pile: Pile, slot: int, index: int, haplotypes: int, misfit: int) -> None:
    """Mates share their PCR errors, so each haplotype gets the higher of their two costs.

    If they agree the better read counts once, and if not the difference of their qualities is left.
    """
    fragment, member, costs = pile.fragments[slot], pile.members[index], pile.costs
    fragment["end"] = max(fragment["end"], member["end"])
    fragment["cap"] = max(fragment["cap"], member["cap"])
    fragment["misfit"] = max(fragment["misfit"], member["misfit"])
    fragment["quality"] = max(fragment["quality"], member["quality"])
    fragment["shown"] |= member["shown"]
    fragment["traits"] = _joined_traits(signed(fragment["traits"]), signed(member["traits"]))
    for haplotype in range(haplotypes):
        own = pile.member_costs[index, haplotype] - misfit
        costs[slot, haplotype] = max(costs[slot, haplotype], own)
    least = _least_cost(costs, slot, haplotypes)
    for haplotype in range(haplotypes):
        costs[slot, haplotype] -= least


@helper
def _merge_mates(pile: Pile, reads: Array, members: int, haplotypes: int) -> int:
    """Turn members into fragments, and return how many."""
    fragments, count = pile.fragments, 0
    for index in range(unsigned(members)):
        member = pile.members[index]
        misfit = _least_cost(pile.member_costs, index, haplotypes)
        fit_cap = max(_MISFIT - misfit, _MISFIT_CAP)
        member["misfit"] = misfit - member["allowance"]
        member["cap"] = min(MAPPING_CAPS[member["mapping_quality"]], fit_cap)
        mate = reads[unsigned(member["read"])]["earlier_mate"]
        slot = pile.fragment_of[mate] if mate >= 0 else count
        if slot < count and fragments[slot]["read"] == mate:
            _add_mate(pile, slot, index, haplotypes, misfit)
            continue
        fragments[unsigned(count)] = member
        pile.fragment_of[unsigned(member["read"])] = count
        for haplotype in range(unsigned(haplotypes)):
            pile.costs[unsigned(count), haplotype] = pile.member_costs[index, haplotype] - misfit
        count += 1
    return count


@inline
def _is_alike(pile: Pile, one: int, other: int, other_traits: int, haplotypes: int) -> bool:
    """Whether two classes have the same traits and costs."""
    costs, differing = (
        pile.class_costs,
        signed(pile.classes[unsigned(one)]["traits"]) ^ other_traits,
    )
    for haplotype in range(haplotypes):
        own = costs[unsigned(one * haplotypes + haplotype)]
        differing |= own ^ costs[unsigned(other * haplotypes + haplotype)]
    return differing == 0


@helper
def _group_fragments(pile: Pile, fragments: int, haplotypes: int) -> int:
    """Fill in the classes, in the order of their first fragments, and return how many."""
    classes, costs, slots, size = pile.classes, pile.class_costs, pile.class_slots, 2
    while size < 2 * fragments:
        size *= 2
    for slot in range(unsigned(size)):
        slots[slot] = -1
    count = 0
    for index in range(unsigned(fragments)):
        own_traits, cap = signed(pile.fragments[index]["traits"]), pile.fragments[index]["cap"]
        mixed = own_traits
        for haplotype in range(haplotypes):  # written as a new class, in case it is one
            cost = min(pile.costs[index, unsigned(haplotype)], cap)
            costs[unsigned(count * haplotypes + haplotype)] = cost
            mixed = (mixed + cost) * _MIXER
        slot = unsigned(mixed >> 20 & size - 1)
        found = signed(slots[slot])
        while found >= 0 and not _is_alike(pile, found, count, own_traits, haplotypes):
            slot = unsigned(signed(slot) + 1 & size - 1)
            found = signed(slots[slot])
        if found < 0:
            slots[slot] = found = count
            classes[unsigned(count)]["count"], classes[unsigned(count)]["traits"] = 0, own_traits
            count += 1
        classes[unsigned(found)]["count"] += 1
    return count


@helper
def fit_members(
    pile: Pile, reads: Array, members: int, haplotypes: int, leaders: tuple[int, float]
) -> Fit:
    """From members with their costs. `leaders` is the most to take, and what each must gain."""
    fragments = _merge_mates(pile, reads, members, haplotypes)
    count = _group_fragments(pile, fragments, haplotypes)
    classes = Classes(pile.classes[:count], pile.class_costs, haplotypes)
    first, second = cost_pairs(classes, pile.pair_costs)
    most, least_gain = leaders
    chosen = add_leaders(classes, bit(first) | bit(second), most, least_gain, pile.explained)
    return Fit(fragments, count, haplotypes, (first, second), chosen)
