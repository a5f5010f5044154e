"""Each fragment's one vote at every column and indel that it covers."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE_FIELDS, SHORT_LENGTH, repeat_end, vcf_positions
from bcaller.formats.genome.reference import N
from bcaller.formats.tables.records import take
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_uint8, trailing_zeros
from bcaller.pileup.alignments import BASE_OF_NIBBLE, fits_badly, quality_at, segment_at
from bcaller.pileup.primers import hidden_after, hidden_before
from bcaller.pileup.repeats import describe_repeats
from bcaller.pileup.tallies import (
    AT_END,
    CELLS,
    DELETED,
    DOUBTFUL,
    INDEL,
    NEAR_INDEL,
    NEAR_TIP,
    QUALITY_CLASS,
    STRATA,
    TIP_DISTANCE,
    Tallies,
    class_of_mates,
)
from bcaller.pileup.windows import Pileup

_REACH = SHORT_LENGTH + 32  # a read's clip may show an indel this far from its aligned bases
NEAR = 10  # bases from an end or an indel, within which aligners misplace bases
ANCHOR = 8  # a read must pass an indel's repeat by this much on each side to vote on it

# A vote is (cell * 4 + base), with a bit above it for each suspect stratum.
_SILENT = -1  # as is any negative vote
_KIND_SHIFT, _CLASS_SHIFT, _FLAG_SHIFT = 2, 4, 8
_BASE_BITS, _KIND_AND_BASE_BITS, _CLASS_BITS, _CELL_BITS = 3, 15, 7, 31
_AT_END, _DOUBTFUL, _NEAR_INDEL, _DELETED, _NEAR_TIP = (
    1 << _FLAG_SHIFT + stratum - CELLS
    for stratum in (AT_END, DOUBTFUL, NEAR_INDEL, DELETED, NEAR_TIP)
)
# By a quality's byte, and by [place in it, a byte of bases]. A poor base and an N are silent.
_CLASS_VOTES = (QUALITY_CLASS.take(np.arange(256), mode="clip") << _CLASS_SHIFT).astype(np.int16)
_BASES = BASE_OF_NIBBLE[np.stack(np.divmod(np.arange(256), 16))].astype(np.int16)
_BASE_VOTES = np.where(_BASES == N, _SILENT, _BASES)
# A vote is in a stratum if these of its bits, the sign among them, have these values.
_FLAGS = 1 << _FLAG_SHIFT + np.arange(STRATA - CELLS)
_STRATUM_MASKS = (np.r_[np.full(CELLS, _CELL_BITS << _KIND_SHIFT), _FLAGS] | -1 << 15).astype(
    np.int16
)
_STRATUM_VOTES = np.r_[np.arange(CELLS) << _KIND_SHIFT, _FLAGS].astype(np.int16)


class _Table(NamedTuple):
    """The columns that are being counted. All but `counts` is by position from `start`."""

    start: int
    bases: Array
    rows: Array  # in `counts`
    votes: Array  # of one fragment; silent between fragments
    mate_votes: Array  # of its second read, likewise
    matches: Array  # [stratum, position]: the votes for the reference
    counts: Array  # [row, stratum, base]


def tally(pileup: Pileup, start: int, end: int) -> Tallies:
    """The columns of [start, end), and the indels whose VCF position is there."""
    distinct = take(pileup.events, np.unique(pileup.events["key"], return_index=True)[1])
    places = vcf_positions(distinct)
    distinct = take(distinct, (start <= places) & (places < end))
    indels = np.zeros(len(distinct), INDEL)
    for name, _ in ALLELE_FIELDS:
        indels[name] = distinct[name]
    positions, bases, indels["counts"] = _count_votes(pileup, start, end, indels)
    return Tallies(positions, bases, take(indels, indels["counts"][:, :CELLS, 1].sum(1) > 0))


@inline
def _joined(vote: int, mate: int) -> int:
    """Mates share the errors of their molecule, so they vote once, or not if they differ."""
    best = class_of_mates(vote >> _CLASS_SHIFT & _CLASS_BITS, mate >> _CLASS_SHIFT & _CLASS_BITS)
    flags = (vote | mate) & (_DOUBTFUL | _NEAR_INDEL | _DELETED | _NEAR_TIP) | vote & mate & _AT_END
    agreed = flags | best << _CLASS_SHIFT | mate & _KIND_AND_BASE_BITS
    both = _SILENT if (vote ^ mate) & _BASE_BITS else agreed
    return max(vote, mate) if min(vote, mate) < 0 else both


@inline
def _count(counts: Array, row: int, vote: int) -> None:
    at, base = unsigned(row), unsigned(vote & _BASE_BITS)
    counts[at, unsigned(vote >> _KIND_SHIFT & _CELL_BITS), base] += 1
    if vote >> _FLAG_SHIFT:
        counts[at, NEAR_TIP, base] += vote & _NEAR_TIP != 0
        counts[at, AT_END, base] += vote & _AT_END != 0
        if vote & (_DOUBTFUL | _NEAR_INDEL | _DELETED):
            counts[at, DOUBTFUL, base] += vote & _DOUBTFUL != 0
            counts[at, NEAR_INDEL, base] += vote & _NEAR_INDEL != 0
            counts[at, DELETED, base] += vote & _DELETED != 0


@inline
def _start_of(segments: Array, number: int) -> int:
    """Where a segment begins, with the deletion before it."""
    return segments[number - 1]["end"] if segments[number]["joined"] else segments[number]["start"]


@inline
def _in_fragment(read: Record) -> tuple[int, int]:
    return max(read["start"], read["fragment_start"]), min(read["end"], read["fragment_end"])


@inline
def _read_vote(read: Record) -> int:
    """The part of a vote that is the same all along the read."""
    return read["kind"] << _KIND_SHIFT | _DOUBTFUL * (read["doubtful"] or fits_badly(read, 0))


@inline
def _flag(votes: Array, first: int, end: int, flag: int) -> None:
    """A silent vote stays negative."""
    for at in range(unsigned(max(first, 0)), unsigned(max(min(end, len(votes)), 0))):
        votes[at] |= flag


@inline
def _places(segments: Array, number: int, start: int, votes: Array) -> tuple[int, int]:
    """Where a segment, with the deletion before it, lies among the votes."""
    first, end = _start_of(segments, number) - start, segments[number]["end"] - start
    return unsigned(max(first, 0)), unsigned(max(min(end, len(votes)), 0))


@inline
def _cast_bases(pileup: Pileup, read: Record, start: int, votes: Array) -> None:
    """Write a read's votes over silent ones. `votes` begins at position `start`."""
    (data, _, segments), columns = pileup.alignments, pileup.columns
    first, end = max(start, read["inner_start"]), min(start + len(votes), read["inner_end"])
    own, sequence = _read_vote(read), signed(read["sequence"])
    qualities = sequence + (read["length"] + 1 >> 1)
    for number in range(read["first_segment"], read["end_segment"]):
        segment = segments[number]
        shift = segment["query"] - segment["start"]
        for position in range(max(_start_of(segments, number), first), min(segment["start"], end)):
            reference = load_uint8(columns.bases, position - columns.origin)
            quality_vote = max(_CLASS_VOTES[quality_at(data, read, segment["query"])], 0)
            if reference != N:
                votes[position - start] = own | quality_vote | reference | _DELETED
        for query in range(max(segment["start"], first) + shift, min(segment["end"], end) + shift):
            base_vote = _BASE_VOTES[
                unsigned(query & 1), unsigned(load_uint8(data, sequence + (query >> 1)))
            ]
            quality_vote = _CLASS_VOTES[unsigned(load_uint8(data, qualities + query))]
            votes[unsigned(query - shift - start)] = own | quality_vote | base_vote
    read_start, read_end = _in_fragment(read)
    _flag(votes, first - start, min(read_start + NEAR, end) - start, _AT_END)
    _flag(votes, max(read_end - NEAR, first) - start, end - start, _AT_END)
    _flag(votes, first - start, min(read["fragment_start"] + TIP_DISTANCE, end) - start, _NEAR_TIP)
    _flag(votes, max(read["fragment_end"] - TIP_DISTANCE, first) - start, end - start, _NEAR_TIP)


@inline
def _join_bases(segments: Array, read: Record, start: int, own: Array, votes: Array) -> None:
    """Move a read's `own` votes in with its mate's."""
    for number in range(read["first_segment"], read["end_segment"]):
        first, end = _places(segments, number, start, votes)
        for at in range(first, end):
            votes[at] = _joined(own[at], votes[at])
        for at in range(first, end):
            own[at] = _SILENT


@inline
def _flag_near_indels(pileup: Pileup, read: Record, start: int, votes: Array) -> None:
    for number in range(read["first_event"], read["end_event"]):
        event = pileup.events[number]
        end = repeat_end(event, pileup.columns.bases, pileup.columns.origin)
        _flag(votes, event["position"] - NEAR - start, end + NEAR - start, _NEAR_INDEL)


@inline
def _collect_bases(segments: Array, read: Record, table: _Table) -> None:
    """Count a read's stretch of the fragment's votes, and leave them silent.

    Votes for the reference are added a stratum at a time, which vector instructions can do.
    """
    votes, matches = table.votes, table.matches
    for number in range(read["first_segment"], read["end_segment"]):
        (first, end), strata = _places(segments, number, table.start, votes), 0
        for at in range(first, end):
            vote = signed(votes[at])
            if vote >= 0 and vote & _BASE_BITS == table.bases[at]:
                strata |= 1 << (vote >> _KIND_SHIFT & _CELL_BITS) | vote >> _FLAG_SHIFT << CELLS
            elif vote >= 0:
                _count(table.counts, table.rows[at], vote)
                votes[at] = _SILENT
        while strata:
            stratum = trailing_zeros(unsigned(strata))
            mask, expected = _STRATUM_MASKS[stratum], _STRATUM_VOTES[stratum]
            own = matches[unsigned(stratum)]
            for at in range(first, end):
                own[at] += np.int16(votes[at] & mask) == expected
            strata &= strata - 1
        for at in range(first, end):
            votes[at] = _SILENT


@inline
def _indel_vote(pileup: Pileup, read: Record, indel: Record) -> int:
    (data, _, segments), columns = pileup.alignments, pileup.columns
    start = signed(indel["position"])
    end = start + max(indel["repeat_length"], indel["deleted"])
    shown = clipped = other = False
    for number in range(read["first_event"], read["end_event"]):
        event = pileup.events[number]
        if event["key"] == indel["key"]:
            shown, clipped = True, event["clipped"]
        elif event["position"] < end + NEAR:
            other |= start - NEAR < repeat_end(event, columns.bases, columns.origin)
    read_start, read_end = _in_fragment(read)
    before, after = start - read_start, read_end - end
    if (max(before, after) if clipped else min(before, after)) < ANCHOR:
        return _SILENT
    segment = segments[segment_at(segments, read, start - 1)]
    if not (shown or other or segment["start"] <= start <= segment["end"]):  # in an intron
        return _SILENT
    if hidden_before(read, indel, end) or hidden_after(read, indel):
        return _SILENT
    beside = min(max(start - 1, segment["start"]), segment["end"] - 1)
    quality = quality_at(data, read, segment["query"] + beside - segment["start"])
    flags = _NEAR_INDEL * (other and not shown)
    flags |= _AT_END * (min(before, after) < ANCHOR + NEAR and not clipped)
    return flags | _read_vote(read) | max(_CLASS_VOTES[quality], 0) | shown


@inline
def _first_from(indels: Array, position: int) -> int:
    low, high = 0, len(indels)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if indels[middle]["position"] < position else (low, middle)
    return low


@inline
def _indels_near(indels: Array, read: Record) -> tuple[int, int]:
    reach = _REACH * (read["first_event"] < read["end_event"])
    return _first_from(indels, read["start"] - reach), _first_from(indels, read["end"] + reach)


@helper
def _vote_on_indels(
    pileup: Pileup, mates: tuple[int, int], indels: Array, votes: Array, counts: Array
) -> None:
    reads, low, high = pileup.alignments.reads, len(indels), 0
    for mate in mates:
        if mate >= 0:
            first, end = _indels_near(indels, reads[mate])
            low, high = min(low, first), max(high, end)
            for index in range(first, end):
                vote = _indel_vote(pileup, reads[mate], indels[unsigned(index)])
                if vote >= 0:
                    votes[index] = _joined(vote, signed(votes[index]))
    for index in range(low, high):
        if votes[index] >= 0:
            _count(counts, index, signed(votes[index]))
        votes[index] = _SILENT


@helper
def _vote_on_bases(pileup: Pileup, mates: tuple[int, int], table: _Table) -> None:
    (_, reads, segments), (earlier, read) = pileup.alignments, mates
    if earlier < 0:
        _cast_bases(pileup, reads[read], table.start, table.votes)
    else:
        _cast_bases(pileup, reads[earlier], table.start, table.votes)
        _cast_bases(pileup, reads[read], table.start, table.mate_votes)
        _join_bases(segments, reads[read], table.start, table.mate_votes, table.votes)
    for mate in mates:
        if mate >= 0:
            _flag_near_indels(pileup, reads[mate], table.start, table.votes)
    for mate in mates:
        if mate >= 0:
            _collect_bases(segments, reads[mate], table)


@allocating
def _covered(pileup: Pileup, start: int, end: int) -> tuple[Array, Array]:
    """The positions of [start, end) that a read votes on, and each one's place among them."""
    (_, reads, segments), changes = pileup.alignments, np.zeros(end - start + 1, np.int32)
    for read in reads:
        for number in range(read["first_segment"], read["end_segment"]):
            first = max(_start_of(segments, number), read["inner_start"], start)
            last = min(segments[number]["end"], read["inner_end"], end)
            if first < last:
                changes[first - start] += 1
                changes[last - start] -= 1
    rows, positions = np.empty(end - start, np.int32), np.empty(end - start, np.int64)
    covering = count = 0
    for at in range(end - start):
        covering += changes[at]
        rows[at], positions[count] = count, start + at
        count += covering > 0
    return positions[:count], rows


@kernel
def _count_votes(pileup: Pileup, start: int, end: int, indels: Array) -> tuple[Array, Array, Array]:
    """The covered positions of [start, end), their counts by base, and the indels' counts."""
    (positions, rows), reads, columns = (
        _covered(pileup, start, end),
        pileup.alignments.reads,
        pileup.columns,
    )
    table = _Table(
        start,
        columns.bases[start - columns.origin : end - columns.origin],
        rows,
        np.full(end - start, _SILENT, np.int16),
        np.full(end - start, _SILENT, np.int16),
        np.zeros((STRATA, end - start), np.int32),
        np.zeros((len(positions), STRATA, 4), np.int32),
    )
    indel_counts = np.zeros((len(indels), STRATA, 2), np.int32)
    indel_votes = np.full(len(indels), _SILENT, np.int16)
    describe_repeats(indels, columns.bases, columns.origin)
    has_later_mate = np.zeros(len(reads), np.bool_)
    for read in reads:
        if read["earlier_mate"] >= 0:
            has_later_mate[read["earlier_mate"]] = True
    for index in range(len(reads)):
        mates = (signed(reads[index]["earlier_mate"]), index)
        earliest = reads[mates[0] if mates[0] >= 0 else index]
        latest = max(earliest["end"], reads[index]["end"])
        is_near = earliest["start"] - _REACH <= end and start <= latest + _REACH
        if is_near and not has_later_mate[index]:
            _vote_on_bases(pileup, mates, table)
            if len(indels):
                _vote_on_indels(pileup, mates, indels, indel_votes, indel_counts)
    for row, position in enumerate(positions):
        at = unsigned(position - start)
        for stratum in range(STRATA * (table.bases[at] != N)):
            table.counts[row, stratum, table.bases[at]] = table.matches[stratum, at]
    return positions, table.counts, indel_counts
