"""One pass over all the bases: each column's depth and mismatches."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_uint8, load_uint64, trailing_zeros
from bcaller.pileup.alignments import Alignments, base_at, inner_part, quality_at
from bcaller.pileup.error_model import MAPPING_CAPS, PROBABILITIES, ErrorModel

CONFIDENCE_SCALE = 16
# What a matching fragment says for 0/0 over a heterozygote, by its mapping quality.
_CONFIDENCE = np.rint(
    -10 * CONFIDENCE_SCALE * np.log10((1 + PROBABILITIES[MAPPING_CAPS]) / 2)
).astype(np.int32)
_NIBBLES = np.array([1, 2, 4, 8, 15], np.uint8)
_GOOD_QUALITY = 20


class Columns(NamedTuple):
    """Arrays over the positions from `origin`."""

    origin: int
    bases: Array
    depths: Array  # [position, kind]: fragments with a base here
    confidence: Array  # the sum of _CONFIDENCE over them
    mismatches: Array  # [position, base]: the summed costs of reads that show that base
    noisy: Array  # whether any read differs from the reference


@inline
def depth_at(columns: Columns, position: int) -> int:
    depths, at = columns.depths, unsigned(position - columns.origin)
    return depths[at, 0] + depths[at, 1] + depths[at, 2] + depths[at, 3]


@inline
def _cover(columns: Columns, start: int, end: int, read: Record, change: int) -> None:
    """Add to the differences that become depths."""
    first = unsigned(max(start - columns.origin, 0))
    last = min(end - columns.origin, len(columns.bases))
    if signed(first) < last:
        confidence = change * _CONFIDENCE[read["mapping_quality"]]
        columns.depths[first, read["kind"]] += change
        columns.depths[unsigned(last), read["kind"]] -= change
        columns.confidence[first] += confidence
        columns.confidence[unsigned(last)] -= confidence


@helper
def _uncover_overlap(columns: Columns, segments: Array, read: Record, mate: Record) -> None:
    """Take a read's depth back where its earlier mate has a base too."""
    ours, theirs = read["first_segment"], mate["first_segment"]
    while ours < read["end_segment"] and theirs < mate["end_segment"]:
        one, other = segments[ours], segments[theirs]
        (start, end), (mate_start, mate_end) = inner_part(one, read), inner_part(other, mate)
        _cover(columns, max(start, mate_start), min(end, mate_end), read, -1)
        if one["end"] < other["end"]:
            ours += 1
        else:
            theirs += 1


@inline
def _note_mismatch(
    columns: Columns, data: Array, read: Record, query: int, at: int, model: ErrorModel
) -> None:
    byte, shift = read["sequence"] + (query >> 1), (~query & 1) * 4
    if load_uint8(data, byte) >> shift & 15 == 0:  # `=`: spelled out, so no other code meets it
        data[byte] |= _NIBBLES[columns.bases[at]] << shift
        return
    columns.noisy[at] = True
    base = base_at(data, read, query)
    if base != N:
        quality = quality_at(data, read, query)
        read["mismatches"] += quality >= _GOOD_QUALITY and columns.bases[at] != N
        cost = model.base_costs[read["group"], read["kind"], base, quality]
        columns.mismatches[at, base] += min(cost, MAPPING_CAPS[read["mapping_quality"]])


@inline
def _compare(
    columns: Columns, packed: Array, data: Array, read: Record, segment: Record, model: ErrorModel
) -> None:
    """Find a segment's mismatches, sixteen bases at a time."""
    shift = segment["start"] - segment["query"] - columns.origin  # column = query + shift
    start, end = inner_part(segment, read)
    first = max(start - columns.origin, 0) - shift
    end = min(end - columns.origin, len(columns.bases)) - shift
    # `packed` holds the bases from column -2, then again from column -1.
    in_packed = (shift & 1) * (len(packed) >> 1) + (shift + 2 >> 1)
    for byte in range(first >> 1, end + 1 >> 1, 8):
        differing = load_uint64(data, read["sequence"] + byte) ^ load_uint64(
            packed, in_packed + byte
        )
        if end + 1 - 2 * byte < 16:
            differing &= ~(~unsigned(0) << unsigned((end + 1 - 2 * byte >> 1) * 8))
        while differing:
            nibble = trailing_zeros(differing) >> 2
            differing &= ~(unsigned(15) << unsigned(4 * nibble))
            query = 2 * byte + (nibble ^ 1)  # a byte's first base is its high half
            if first <= query < end:
                _note_mismatch(columns, data, read, query, query + shift, model)


@helper
def _scan(columns: Columns, packed: Array, alignments: Alignments, model: ErrorModel) -> None:
    bases, half = columns.bases, len(packed) >> 1
    before = 0
    for pair in range(len(bases) >> 1):
        even = load_uint8(_NIBBLES, load_uint8(bases, 2 * pair))
        odd = load_uint8(_NIBBLES, load_uint8(bases, 2 * pair + 1))
        packed[unsigned(pair + 1)] = even << 4 | odd
        packed[unsigned(half + pair)] = before << 4 | even
        before = odd
    packed[half + (len(bases) >> 1)] = before << 4
    data, reads, segments = alignments
    for index in range(len(reads)):
        read = reads[index]
        for number in range(read["first_segment"], read["end_segment"]):
            segment = segments[unsigned(number)]
            start, end = inner_part(segment, read)
            _cover(columns, start, end, read, 1)
            _compare(columns, packed, data, read, segment, model)
        if read["earlier_mate"] >= 0:
            _uncover_overlap(columns, segments, read, reads[read["earlier_mate"]])
    depths, first, second, third, fourth, confidence = columns.depths, 0, 0, 0, 0, 0
    for at in range(unsigned(len(bases))):
        first, second = first + depths[at, 0], second + depths[at, 1]
        third, fourth = third + depths[at, 2], fourth + depths[at, 3]
        depths[at, 0], depths[at, 1], depths[at, 2], depths[at, 3] = first, second, third, fourth
        confidence += columns.confidence[at]
        columns.confidence[at] = confidence


@kernel
def scan(alignments: Alignments, bases: Array, origin: int, model: ErrorModel) -> Columns:
    """Pile the reads over `bases`, of which there is an even number."""
    size = len(bases)
    columns = Columns(
        origin,
        bases,
        np.zeros((size + 1, 4), np.int32),
        np.zeros(size + 1, np.int32),
        np.zeros((size, 4), np.int32),
        np.zeros(size, np.bool_),
    )
    _scan(columns, np.zeros(size + 32, np.uint8), alignments, model)
    return columns
