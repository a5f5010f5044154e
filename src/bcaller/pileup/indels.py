"""The indels that each read shows: in its CIGAR, or hidden in a soft clip."""

import numpy as np

from bcaller.formats.genome.alleles import (
    ALLELE_FIELDS,
    SHORT_LENGTH,
    SHORT_SHIFT,
    repeat_end,
    set_allele,
)
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed
from bcaller.pileup.alignments import Alignments, base_at, quality_at
from bcaller.pileup.columns import Columns
from bcaller.pileup.primers import hidden_after, hidden_before

EVENT = np.dtype([*ALLELE_FIELDS, ("clipped", np.bool_), ("read", np.int32)], align=True)

_SEED = 10  # bases of a clip that must match the reference exactly, somewhere near
MAX_CLIP = SHORT_LENGTH + 3 * _SEED  # bases of a clip that are looked at
_OVERRUN = 12  # an aligner may run this far past an indel before it clips
GOOD_QUALITY = 15
EDGE = SHORT_SHIFT + SHORT_LENGTH + MAX_CLIP  # events this near the columns' ends are not found


@inline
def _add(
    event: Record,
    columns: Columns,
    data: Array,
    read: Record,
    at: tuple[int, int],
    change: int,
    scratch: Array,
) -> bool:
    """Fill `event` with an insertion (change > 0) or deletion at (position, query)."""
    position, query = at
    for index in range(change):
        scratch[index] = base_at(data, read, query + index)
    inserted = scratch[: max(change, 0)]
    if not set_allele(event, columns.bases, columns.origin, position, max(-change, 0), inserted):
        return False
    end = repeat_end(event, columns.bases, columns.origin)
    return not (hidden_before(read, event, end) or hidden_after(read, event))


@inline
def _differs(columns: Columns, data: Array, read: Record, query: int, position: int) -> int:
    wrong = base_at(data, read, query) != columns.bases[position - columns.origin]
    return int(wrong and quality_at(data, read, query) >= GOOD_QUALITY)


@helper
def _rescue_clip(
    event: Record,
    columns: Columns,
    data: Array,
    read: Record,
    segment: Record,
    step: int,
    scratch: Array,
) -> bool:
    """Explain a clip by one indel, if its far end matches the reference on a nearby diagonal.

    `step` is 1 for the clip after `segment` and -1 for the one before it.
    """
    aligned = segment["end"] - segment["start"]
    position = segment["end"] if step > 0 else segment["start"] - 1  # where the clip would begin
    query = segment["query"] + (aligned if step > 0 else -1)
    clipped = min(read["length"] - query if step > 0 else query + 1, MAX_CLIP)
    while clipped >= _SEED and quality_at(data, read, query + step * (clipped - 1)) < GOOD_QUALITY:
        clipped -= 1
    if clipped < _SEED or not EDGE <= position - columns.origin < len(columns.bases) - EDGE:
        return False
    seed, mask, back = 0, (1 << 3 * _SEED) - 1, min(_OVERRUN, aligned - 1)
    for index in range(clipped - _SEED, clipped):
        seed = seed << 3 | base_at(data, read, query + step * index)
    gained, window = SHORT_LENGTH + 1, 0  # gained: read bases over reference bases, nearest to 0
    most = min(SHORT_LENGTH, clipped - _SEED + back)
    for index in range(clipped - _SEED - most, clipped + SHORT_LENGTH):
        window = (window << 3 | columns.bases[position + step * index - columns.origin]) & mask
        change = clipped - 1 - index
        if window == seed and change <= most and abs(change) < abs(gained):
            gained = change
    if gained == 0 or gained > SHORT_LENGTH:
        return False
    # Slide the break outwards: bases before it stay on the old diagonal, the rest take the new.
    inserted, wrong = max(gained, 0), 0
    for index in range(inserted - back, clipped):
        wrong += _differs(
            columns, data, read, query + step * index, position + step * (index - gained)
        )
    fewest, cut = wrong, -back
    for index in range(-back, clipped - _SEED - inserted):
        after = index + inserted
        wrong += _differs(columns, data, read, query + step * index, position + step * index)
        wrong -= _differs(
            columns, data, read, query + step * after, position + step * (after - gained)
        )
        if wrong < fewest:
            fewest, cut = wrong, index + 1
    if fewest > 1 + clipped // 40:
        return False
    if step > 0:
        at = (position + cut, query + cut)
    else:
        at = (position - cut + 1 - max(-gained, 0), query - cut + 1 - inserted)
    return _add(event, columns, data, read, at, gained, scratch)


@helper
def _find(events: Array, alignments: Alignments, columns: Columns, scratch: Array) -> int:
    data, reads, segments = alignments
    count = 0
    for index in range(len(reads)):
        read = reads[index]
        read["first_event"] = count
        for number in range(read["first_segment"] + 1, read["end_segment"]):
            before, after = segments[number - 1], segments[number]
            at = (signed(before["end"]), before["query"] + before["end"] - before["start"])
            # An insertion beside a deletion counts as their difference; the rest are mismatches.
            change = after["query"] - at[1] - (after["start"] - at[0])
            inside = EDGE <= at[0] - columns.origin < len(columns.bases) - EDGE
            if after["joined"] and change and inside and columns.bases[at[0] - columns.origin] != N:
                events[count]["clipped"], events[count]["read"] = False, index
                count += _add(events[count], columns, data, read, at, change, scratch)
        first, last = segments[read["first_segment"]], segments[read["end_segment"] - 1]
        clips = (
            signed(first["query"]),
            read["length"] - last["query"] - last["end"] + last["start"],
        )
        for side in range(2):
            if clips[side] >= _SEED:
                events[count]["clipped"], events[count]["read"] = True, index
                segment = last if side else first
                count += _rescue_clip(
                    events[count], columns, data, read, segment, 2 * side - 1, scratch
                )
        read["end_event"] = count
    return count


@kernel
def find_indels(alignments: Alignments, columns: Columns) -> Array:
    """Left-aligned events in read order. Each read is told which are its own."""
    events = np.empty(len(alignments.segments) + len(alignments.reads), EVENT)
    return events[: _find(events, alignments, columns, np.empty(SHORT_LENGTH, np.uint8))]


@inline
def shows_indel(events: Array, read: Record, key: int) -> bool:
    index = read["first_event"]
    while index < read["end_event"] and events[index]["key"] != key:
        index += 1
    return index < read["end_event"]
