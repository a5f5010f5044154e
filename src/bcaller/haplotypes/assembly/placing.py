"""Cost parts of reads on one haplotype: placed by their k-mers, then aligned in a narrow band."""

import numpy as np

from bcaller.haplotypes import banded
from bcaller.haplotypes.assembly.kmers import NOWHERE, Kmers, last_place, place_before
from bcaller.haplotypes.assembly.parts import PROBES, UNMAPPED, Parts, probe_offset
from bcaller.haplotypes.banded import BASE, CLIP_COST, MISMATCH, START, STOP
from bcaller.haplotypes.proposals import price_gaps
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.native.lanes import LANES
from bcaller.pileup.error_model import ErrorModel
from bcaller.pileup.repeats import find_repeats

BAND = 8  # diagonals on each side
UNPLACED = 1000  # the cost of a part that has no k-mer of the haplotype
_PLACES_A_PROBE = 32  # in a repeat, any of them is as good as another
_CHEAPEST_GAP = 12
PLACEMENT = np.dtype(
    [("diagonal", np.int32), ("cost", np.int16), ("is_gapped", np.bool_)], align=True
)
_STAGGER = 96  # the furthest apart that the parts of one vector begin


@inline
def _mismatch_cost(parts: Parts, first: int, length: int, letters: Array, shift: int) -> int:
    cost = np.int32(0)
    for at in range(unsigned(first), unsigned(first + length)):
        differs = parts.bases[at] != letters[unsigned(signed(at) + shift)]
        cost = np.int32(cost + parts.costs[at] * np.uint8(differs))
    return signed(cost)


@helper
def _ungapped_cost(parts: Parts, part: Record, letters: Array, diagonal: int) -> int:
    first, length = signed(part["first"]), signed(part["length"])
    before, after, shift = part["clips"][0], part["clips"][1], diagonal - first
    cost = _mismatch_cost(parts, first + before, length - before - after, letters, shift)
    cost += min(_mismatch_cost(parts, first, before, letters, shift), CLIP_COST)
    return cost + min(
        _mismatch_cost(parts, first + length - after, after, letters, shift), CLIP_COST
    )


@helper
def _place(parts: Parts, part: Record, letters: Array, kmers: Kmers) -> tuple[int, int]:
    """The diagonal where a part fits best with no gap, and its cost there."""
    best, least, previous = NOWHERE, 1 << 30, NOWHERE
    for probe in range(PROBES):
        place = last_place(kmers, part["probes"][probe])
        for _ in range(_PLACES_A_PROBE):
            if place == NOWHERE or least == 0:
                break
            diagonal = place - probe_offset(signed(part["length"]), probe)
            is_inside = BAND <= diagonal <= len(letters) - part["length"] - BAND
            if is_inside and diagonal != best and diagonal != previous:
                cost, previous = _ungapped_cost(parts, part, letters, diagonal), diagonal
                best, least = (diagonal, cost) if cost < least else (best, least)
            place = place_before(kmers, place)
    return best, min(least, UNPLACED)


@helper
def _pack(packed: Array, lane: int, row: int, parts: Parts, part: Record) -> None:
    first, length = signed(part["first"]), signed(part["length"])
    for index in range(length):
        at = unsigned(row + index)
        packed[at, BASE, unsigned(lane)] = parts.bases[unsigned(first + index)]
        packed[at, MISMATCH, unsigned(lane)] = parts.costs[unsigned(first + index)]
    packed[row + part["clips"][0], START, lane] = CLIP_COST
    packed[row + length - 1 - part["clips"][1], STOP, lane] = CLIP_COST
    packed[row, START, lane] = packed[row + length - 1, STOP, lane] = 0


@allocating
def _align(parts: Parts, chosen: Array, placed: Array, priced: Array) -> None:
    """Lower the costs of the `chosen` parts, which are in order of their diagonals."""
    longest, diagonals = 0, placed["diagonal"]
    for index in chosen:
        longest = max(longest, parts.table[index]["length"])
    packed = np.empty((1, longest + _STAGGER, banded.PLANES, LANES), np.int16)
    scratch, found = np.empty((4 * BAND + 4) * LANES, np.int16), np.empty(LANES, np.int16)
    filled, first = np.zeros((1, 2), np.int64), 0
    while first < len(chosen):
        base, end, height = diagonals[chosen[first]], first, 0
        while end < min(first + LANES, len(chosen)) and diagonals[chosen[end]] < base + _STAGGER:
            height = max(height, diagonals[chosen[end]] - base + parts.table[chosen[end]]["length"])
            end += 1
        banded.clear(packed[0, :height])
        for lane, index in enumerate(chosen[first:end]):
            _pack(packed[0], lane, diagonals[index] - base, parts, parts.table[index])
        filled[0, 1] = height
        banded.align(packed, filled, priced, (base - BAND, 2 * BAND + 1), scratch, found)
        for lane, index in enumerate(chosen[first:end]):
            own = placed[index]
            own["is_gapped"], own["cost"] = found[lane] < own["cost"], min(own["cost"], found[lane])
        first = end


@allocating
def place_parts(parts: Parts, letters: Array, kmers: Kmers, model: ErrorModel) -> Array:
    """A PLACEMENT for each."""
    table, placed = parts.table, np.zeros(len(parts.table), PLACEMENT)
    chosen, following = np.empty((2, len(table)), np.int64)
    waiting = np.full(len(letters), NOWHERE, np.int64)  # by diagonal, lists of parts to align
    for index, part in enumerate(table):
        diagonal, cost = _place(parts, part, letters, kmers)
        placed[index]["diagonal"], placed[index]["cost"] = diagonal, cost
        if diagonal != NOWHERE and cost > _CHEAPEST_GAP and part["source"] != UNMAPPED:
            following[index], waiting[diagonal] = waiting[diagonal], index
    units, copies = np.empty((2, len(letters)), np.uint8)
    priced = np.empty((len(letters), banded.HAPLOTYPE_PLANES, LANES), np.int16)
    for gap_table in range(len(model.gap_costs)):
        count = 0
        for diagonal in range(len(waiting)):
            index = waiting[diagonal]
            while index != NOWHERE:
                chosen[count] = index
                count += model.gap_tables[table[index]["group"]] == gap_table
                index = following[index]
        if count:
            find_repeats(letters, units, copies)
            price_gaps(priced, letters, model.gap_costs[gap_table], units, copies)
            _align(parts, chosen[:count], placed, priced)
    return placed
