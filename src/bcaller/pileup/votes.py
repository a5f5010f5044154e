"""Each fragment's one vote at every column and indel that it covers."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import MAX_LENGTH, repeat_end
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_uint8
from bcaller.pileup.alignments import (
    MAX_BASE_QUALITY,
    Alignments,
    base_at,
    quality_at,
    segment_at,
    within_fragment,
)
from bcaller.pileup.primers import hidden_after, hidden_before
from bcaller.pileup.repeats import describe_repeats
from bcaller.pileup.tallies import (
    AT_END,
    BOTH_MATES,
    CELLS,
    DELETED,
    DOUBTFUL,
    FIRST_CONSENSUS_CLASS,
    NEAR_INDEL,
    QUALITY_EDGES,
    STRATA,
)

REACH = MAX_LENGTH + 32  # a read's clip may show an indel this far from its aligned bases
NEAR = 10  # bases from an end or an indel, within which aligners misplace bases
ANCHOR = 8  # a read must pass an indel's repeat by this much on each side to vote on it
_MISFIT_QUALITY, _MISFIT_BASES, _MISFIT_SHARE = 20, 5, 0.03

# A vote is (cell * 4 + base), with a bit above it for each suspect stratum.
_SILENT, _DISPUTED = -1, -2
_CLASS_SHIFT, _FLAG_SHIFT = 4, 8
_AT_END, _DOUBTFUL, _NEAR_INDEL, _DELETED = (
    1 << _FLAG_SHIFT + stratum - CELLS for stratum in (AT_END, DOUBTFUL, NEAR_INDEL, DELETED)
)
_CLASS_OF = np.searchsorted(QUALITY_EDGES, np.arange(MAX_BASE_QUALITY + 1), "right") - 1


class Scene(NamedTuple):
    """The reads around a window, and the reference under the whole of each."""

    alignments: Alignments
    records: Array
    events: Array
    bases: Array
    origin: int


@inline
def _joined(vote: int, mate: int) -> int:
    """Mates share the errors of their molecule, so they vote once, or not if they differ."""
    if mate == _SILENT:
        return vote
    if (vote ^ mate) & 3:
        return _DISPUTED
    best = max(vote >> _CLASS_SHIFT & 7, mate >> _CLASS_SHIFT & 7)
    flags = (vote | mate) & (_DOUBTFUL | _NEAR_INDEL | _DELETED) | vote & mate & _AT_END
    return (
        flags | (BOTH_MATES if best < FIRST_CONSENSUS_CLASS else best) << _CLASS_SHIFT | mate & 15
    )


@inline
def _count(counts: Array, row: int, vote: int) -> None:
    at, base = unsigned(row), unsigned(vote & 3)
    counts[at, unsigned(vote >> 2 & 31), base] += 1
    if vote >> _FLAG_SHIFT:
        for flag in range(STRATA - CELLS):
            counts[at, CELLS + flag, base] += vote >> _FLAG_SHIFT + flag & 1


@inline
def _base(data: Array, read: Record, query: int, reference: int) -> int:
    base = base_at(data, read, query)
    if (
        base == N
        and load_uint8(data, read["sequence"] + (query >> 1)) >> (~query & 1) * 4 & 15 == 0
    ):
        return reference  # written as `=`
    return base


@inline
def _start_of(segments: Array, number: int) -> int:
    """Where a segment begins, with the deletion before it."""
    return segments[number - 1]["end"] if segments[number]["joined"] else segments[number]["start"]


@helper
def _fits_badly(scene: Scene, read: Record) -> bool:
    """Many good bases that differ suggest a copy of the region that the reference lacks."""
    (data, _, segments), wrong, aligned = scene.alignments, 0, 0
    for number in range(read["first_segment"], read["end_segment"]):
        segment = segments[number]
        first, size = segment["start"] - scene.origin, segment["end"] - segment["start"]
        for step in range(size):
            query = segment["query"] + step
            base, reference = base_at(data, read, query), load_uint8(scene.bases, first + step)
            if base != reference and base != N and reference != N:
                wrong += quality_at(data, read, query) >= _MISFIT_QUALITY
        aligned += size
    return wrong >= max(_MISFIT_BASES, _MISFIT_SHARE * aligned)


@helper
def _cast_bases(scene: Scene, read: Record, start: int, votes: Array) -> None:
    data, _, segments = scene.alignments
    first, end = max(start, read["inner_start"]), min(start + len(votes), read["inner_end"])
    own = read["kind"] << 2 | _DOUBTFUL * read["doubtful"]
    clear_start, clear_end = read["start"] + NEAR, read["end"] - NEAR
    for number in range(read["first_segment"], read["end_segment"]):
        segment = segments[number]
        shift = segment["query"] - segment["start"]
        for position in range(max(_start_of(segments, number), first), min(segment["start"], end)):
            reference = load_uint8(scene.bases, position - scene.origin)
            quality_class = max(_CLASS_OF[quality_at(data, read, segment["query"])], 0)
            if reference != N:
                vote = own | quality_class << _CLASS_SHIFT | reference | _DELETED
                votes[position - start] = _joined(vote, signed(votes[position - start]))
        for position in range(max(segment["start"], first), min(segment["end"], end)):
            reference = load_uint8(scene.bases, position - scene.origin)
            base = _base(data, read, position + shift, reference)
            quality_class = _CLASS_OF[unsigned(quality_at(data, read, position + shift))]
            if base != N and quality_class >= 0:
                at_end = (position < clear_start) | (position >= clear_end)
                vote = own | quality_class << _CLASS_SHIFT | base | _AT_END * at_end
                at = unsigned(position - start)
                votes[at] = _joined(vote, signed(votes[at]))


@helper
def _flag_near_indels(scene: Scene, read: Record, start: int, votes: Array) -> None:
    for number in range(read["first_event"], read["end_event"]):
        event = scene.events[number]
        last = repeat_end(event, scene.bases, scene.origin) + NEAR - start
        for at in range(max(event["position"] - NEAR - start, 0), min(last, len(votes))):
            if votes[at] >= 0:
                votes[at] |= _NEAR_INDEL


@helper
def _collect_bases(
    scene: Scene, read: Record, start: int, votes: Array, slots: Array, counts: Array
) -> None:
    segments = scene.alignments.segments
    for number in range(read["first_segment"], read["end_segment"]):
        first, end = _start_of(segments, number) - start, segments[number]["end"] - start
        for at in range(max(first, 0), min(end, len(votes))):
            vote = signed(votes[unsigned(at)])
            if vote >= 0:
                _count(counts, slots[unsigned(at)], vote)
            votes[unsigned(at)] = _SILENT


@inline
def _indel_vote(scene: Scene, read: Record, indel: Record) -> int:
    data, _, segments = scene.alignments
    start = signed(indel["position"])
    end = start + max(indel["repeat_length"], indel["deleted"])
    shown = clipped = other = False
    for number in range(read["first_event"], read["end_event"]):
        event = scene.events[number]
        if event["key"] == indel["key"]:
            shown, clipped = True, event["clipped"]
        elif event["position"] < end + NEAR:
            other |= start - NEAR < repeat_end(event, scene.bases, scene.origin)
    before, after = start - read["start"], read["end"] - end
    if (max(before, after) if clipped else min(before, after)) < ANCHOR:
        return _SILENT
    segment = segments[segment_at(segments, read, start - 1)]
    if not (shown or other or segment["start"] <= start <= segment["end"]):  # in an intron
        return _SILENT
    if hidden_before(read, indel, end) or hidden_after(read, indel):
        return _SILENT
    beside = min(max(start - 1, segment["start"]), segment["end"] - 1)
    quality = quality_at(data, read, segment["query"] + beside - segment["start"])
    flags = _DOUBTFUL * read["doubtful"] | _NEAR_INDEL * (other and not shown)
    flags |= _AT_END * (min(before, after) < ANCHOR + NEAR and not clipped)
    return flags | max(_CLASS_OF[quality], 0) << _CLASS_SHIFT | read["kind"] << 2 | shown


@inline
def _first_from(indels: Array, position: int) -> int:
    low, high = 0, len(indels)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if indels[middle]["position"] < position else (low, middle)
    return low


@inline
def _indels_near(indels: Array, read: Record) -> tuple[int, int]:
    reach = REACH * (read["first_event"] < read["end_event"])
    return _first_from(indels, read["start"] - reach), _first_from(indels, read["end"] + reach)


@helper
def _cast_indels(scene: Scene, read: Record, indels: Array, votes: Array) -> None:
    first, end = _indels_near(indels, read)
    for index in range(first, end):
        vote = _indel_vote(scene, read, indels[unsigned(index)])
        if vote >= 0:
            votes[index] = _joined(vote, signed(votes[index]))


@helper
def _collect_indels(read: Record, indels: Array, votes: Array, counts: Array) -> None:
    first, end = _indels_near(indels, read)
    for index in range(first, end):
        if votes[index] >= 0:
            _count(counts, index, signed(votes[index]))
        votes[index] = _SILENT


@kernel
def count_votes(scene: Scene, start: int, end: int, indels: Array) -> tuple[Array, Array, Array]:
    """The covered positions of [start, end), their counts by base, and the indels' counts."""
    data, reads, segments = scene.alignments
    slots, positions = np.zeros(end - start + 1, np.int32), np.empty(end - start, np.int64)
    for read in reads:
        for number in range(read["first_segment"], read["end_segment"]):
            first = max(_start_of(segments, number), read["inner_start"], start)
            last = min(segments[number]["end"], read["inner_end"], end)
            if first < last:
                slots[first - start] += 1
                slots[last - start] -= 1
    covering = columns = 0
    for at in range(end - start):
        covering += slots[at]
        slots[at], positions[columns] = columns, start + at
        columns += covering > 0
    base_counts = np.zeros((columns, STRATA, 4), np.int32)
    indel_counts = np.zeros((len(indels), STRATA, 2), np.int32)
    base_votes = np.full(end - start, _SILENT, np.int16)
    indel_votes = np.full(len(indels), _SILENT, np.int16)
    describe_repeats(indels, scene.bases, scene.origin)
    awaited = np.zeros(len(reads), np.bool_)
    for read in reads:
        read["start"], read["end"] = within_fragment(data, scene.records[read["record"]])
        read["doubtful"] = read["doubtful"] or _fits_badly(scene, read)
        if read["earlier_mate"] >= 0:
            awaited[read["earlier_mate"]] = True
    for index in range(len(reads)):
        if awaited[index]:
            continue
        mates = (signed(reads[index]["earlier_mate"]), index)
        for mate in mates:
            if mate >= 0:
                _cast_bases(scene, reads[mate], start, base_votes)
                _cast_indels(scene, reads[mate], indels, indel_votes)
        for mate in mates:
            if mate >= 0:
                _flag_near_indels(scene, reads[mate], start, base_votes)
        for mate in mates:
            if mate >= 0:
                _collect_bases(scene, reads[mate], start, base_votes, slots, base_counts)
                _collect_indels(reads[mate], indels, indel_votes, indel_counts)
    return positions[:columns], base_counts, indel_counts
