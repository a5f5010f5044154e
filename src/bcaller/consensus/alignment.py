"""A family's alignment: the CIGAR that most reads share, and the consensus' own cut from it."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema
from bcaller.consensus.pairs import contig_of, is_mapped, operation, soft_clip
from bcaller.formats.bam import records as bam
from bcaller.formats.tables.hashing import mix
from bcaller.native.jit import Array, Record, helper, inline, signed
from bcaller.native.memory import load_uint8

_ALIGNED = bam.CONSUMES_QUERY & bam.CONSUMES_REFERENCE
_AS_MATCH = _ALIGNED | 1 << bam.SOFT_CLIP

# A CIGAR as sequenced, with clips as matches: `size` packed operations from `at`.
SHAPE = np.dtype([(name, np.int64) for name in ("at", "size", "hash", "reads")])
PLACEMENT = np.dtype(
    [(name, np.int64) for name in ("contig", "start", "end", "flag", "quality", "operations")]
)


class Shapes(NamedTuple):
    words: Array
    distinct: Array  # of SHAPE
    of_read: Array


@inline
def _append(words: Array, first: int, count: int, kind: int, size: int) -> int:
    if count > first and words[count - 1] & 15 == kind:
        words[count - 1] += size << 4
    elif size:
        words[count], count = size << 4 | kind, count + 1
    return count


@helper
def _simplify(data: Array, record: Record, length: int, words: Array, shape: Record) -> None:
    end, state = shape["at"], 0
    for index in range(record["operations"]):
        kind, size = operation(data, record, index, record["flag"] & bam.REVERSE != 0)
        if length and kind != bam.HARD_CLIP:
            if bam.CONSUMES_QUERY >> kind & 1:
                size = min(size, length)
                length -= size
            end = _append(words, shape["at"], end, 0 if _AS_MATCH >> kind & 1 else kind, size)
    for at in range(shape["at"], end):
        state = mix(state, words[at])
    shape["size"], shape["hash"], shape["reads"] = end - shape["at"], state, 0


@helper
def _is_prefix(words: Array, part: Record, whole: Record) -> bool:
    last = part["size"] - 1
    if last >= whole["size"]:
        return False
    for index in range(last):
        if words[part["at"] + index] != words[whole["at"] + index]:
            return False
    one, other = words[part["at"] + last], words[whole["at"] + last]
    return one & 15 == other & 15 and one <= other


@helper
def _is_smaller(words: Array, one: Record, other: Record) -> bool:
    for index in range(min(one["size"], other["size"])):
        if words[one["at"] + index] != words[other["at"] + index]:
            return words[one["at"] + index] < words[other["at"] + index]
    return one["size"] < other["size"]


@helper
def keep_majority(data: Array, records: Array, sources: Array, shapes: Shapes) -> None:
    """Keep the reads whose CIGARs are prefixes of the one CIGAR that has most such reads."""
    words, distinct, count, filled = shapes.words, shapes.distinct, 0, 0
    for index, source in enumerate(sources):
        shapes.of_read[index] = -1
        if source["fate"] == schema.USED and is_mapped(data, records[source["record"]]):
            shape, same = distinct[count], 0
            shape["at"] = filled
            _simplify(data, records[source["record"]], source["length"], words, shape)
            while distinct[same]["hash"] != shape["hash"]:
                same += 1
            if same == count:
                count, filled = count + 1, filled + shape["size"]
            distinct[same]["reads"] += 1
            shapes.of_read[index] = same
    best = most = 0
    for number in range(count):
        support = 0
        for part in distinct[:count]:
            support += part["reads"] * _is_prefix(words, part, distinct[number])
        if support > most or (
            support == most and _is_smaller(words, distinct[number], distinct[best])
        ):
            best, most = number, support
    for index, source in enumerate(sources):
        own = shapes.of_read[index]
        fits = own >= 0 and _is_prefix(words, distinct[own], distinct[best])
        if count and source["fate"] == schema.USED and not fits:
            source["fate"] = schema.MINORITY_ALIGNMENT


@helper
def _cut(data: Array, record: Record, length: int, placement: Record, words: Array) -> None:
    """Place the first `length` bases sequenced. What is outside the aligned ones is clipped."""
    first = record["length"] - length if record["flag"] & bam.REVERSE else 0
    query, position, count, kept, covered = 0, int(record["start"]), 0, 0, 0
    for index in range(record["operations"]):
        kind, size = operation(data, record, index, False)
        bases = size * (bam.CONSUMES_QUERY >> kind & 1)
        start, end = max(query, first), min(query + bases, first + length)
        if _ALIGNED >> kind & 1 and start < end:
            if not kept:
                placement["start"] = position + start - query
                count = _append(words, 0, 0, bam.SOFT_CLIP, start - first)
            kept = count = _append(words, 0, count, bam.MATCH, end - start)
            placement["end"], covered = position + end - query, end - first
        elif kept and not _ALIGNED >> kind & 1:
            count = _append(words, 0, count, kind, size)
        query, position = query + bases, position + size * (bam.CONSUMES_REFERENCE >> kind & 1)
    if kept:
        placement["operations"] = _append(words, 0, kept, bam.SOFT_CLIP, length - covered)
        placement["flag"] = record["flag"] & (bam.REVERSE | bam.PROPER_PAIR)


@inline
def _clipped(record: Record, length: int, left: int, right: int) -> int:
    """How many of the first `length` bases sequenced are in the clips."""
    first, last = (right, left) if record["flag"] & bam.REVERSE else (left, right)
    return first + max(length + last - record["length"], 0)


@helper
def place_consensus(
    data: Array, records: Array, sources: Array, length: int, placement: Record, words: Array
) -> None:
    """Align a consensus as its least clipped read is, with its reads' mean mapping quality."""
    model, least, total, count = 0, (2**62, 0, 0, 0), 0, 0
    for source in sources:
        if source["fate"] == schema.USED:
            record = records[source["record"]]
            total += load_uint8(data, record["offset"] + bam.MAPPING_QUALITY_AT)
            count += 1
            if source["length"] >= length:
                left, right = soft_clip(data, record, False), soft_clip(data, record, True)
                # Ties are broken by what was aligned, so that the reads' order changes nothing.
                clipped = (
                    _clipped(record, length, left, right),
                    left,
                    right,
                    signed(record["start"]),
                )
                if clipped < least:
                    model, least = source["record"], clipped
    record = records[model]
    placement["contig"], placement["start"] = contig_of(data, record), record["start"]
    placement["end"], placement["flag"], placement["operations"] = record["end"], bam.UNMAPPED, 0
    if is_mapped(data, record):
        _cut(data, record, length, placement, words)
    placement["quality"] = (total + count // 2) // count if placement["operations"] else 0
