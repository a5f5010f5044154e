"""Align a read whose origin is known, treating its ends as a local aligner would.

An indel is kept only if the bases beyond it pay for the gap, under BWA-MEM's default scores.
Otherwise the read runs straight on, with mismatches, or is soft-clipped.
"""

import numpy as np

from bcaller.formats.bam.records import DELETION, INSERTION, MATCH, SOFT_CLIP
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, helper, inline
from bcaller.simulate.molecules import INSERTED

MATCH_SCORE, MISMATCH_PENALTY, GAP_PENALTY, CLIP_PENALTY = 1, 4, 6, 5  # a gap also costs 1 a base


@helper
def align(bases: Array, places: Array, window: Array, cigar: Array) -> tuple[int, int, int, int]:
    """Write BAM operations to `cigar`, and move `places` to where the bases are put.

    Returns their number (0 if no base is from the reference), the start, the end and the edits.
    """
    seed, longest, run = 0, 0, 0
    for index in range(len(places)):
        follows = index > 0 and places[index] == places[index - 1] + 1
        run = 0 if places[index] == INSERTED else run + 1 if follows else 1
        if run > longest:
            seed, longest = index - run // 2, run
    if longest == 0:
        return 0, 0, 0, 0
    first = _extend(bases, places, window, seed, -1)
    last = _extend(bases, places, window, seed, 1)

    count = _add(cigar, 0, SOFT_CLIP, first)
    edits, matched, expected = 0, 0, places[first]
    for index in range(first, last + 1):
        place = places[np.uint64(index)]
        if place != expected:
            count, matched = _add(cigar, count, MATCH, matched), 0
            if place == INSERTED:
                count, edits = _add(cigar, count, INSERTION, 1), edits + 1
                continue
            count, edits = _add(cigar, count, DELETION, place - expected), edits + place - expected
        edits += bases[np.uint64(index)] != window[np.uint64(place)]
        matched, expected = matched + 1, place + 1
    count = _add(cigar, count, MATCH, matched)
    return _add(cigar, count, SOFT_CLIP, len(bases) - 1 - last), places[first], expected, edits


@inline
def _add(cigar: Array, count: int, operation: int, length: int) -> int:
    if count and cigar[count - 1] & 15 == operation:
        cigar[count - 1] += length << 4
    elif length:
        cigar[count] = length << 4 | operation
        return count + 1
    return count


@helper
def _extend(bases: Array, places: Array, window: Array, seed: int, step: int) -> int:
    """The last base to align, going from `seed` in the direction `step`.

    Follows the true alignment, and tries running straight on from the start of each gapless block.
    """
    beyond = len(bases) if step > 0 else -1
    best, turn, stop = -np.inf, seed, seed
    block, score = seed, 0
    while block != beyond:
        index, place = block, places[block]
        gap, score_at_gap = beyond, 0
        while index != beyond and window[np.uint64(place)] != N:
            if gap == beyond and places[np.uint64(index)] != place:
                gap, score_at_gap = index, score
            same = bases[np.uint64(index)] == window[np.uint64(place)]
            score += MATCH_SCORE if same else -MISMATCH_PENALTY
            total = score if index + step == beyond else score - CLIP_PENALTY
            if total > best:
                best, turn, stop = total, block, index
            index, place = index + step, place + step
        block = gap
        while block != beyond and places[block] == INSERTED:
            block += step
        if block != beyond:
            size = abs(block - gap) + abs(places[block] - places[gap - step]) - 1
            score = score_at_gap - GAP_PENALTY - size
    for distance in range(1, abs(stop - turn) + 1):
        places[np.uint64(turn + step * distance)] = places[turn] + step * distance
    return stop
