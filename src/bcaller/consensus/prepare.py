"""Turn a template's records into source reads: reconciled, masked, trimmed and as sequenced."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema
from bcaller.consensus.model import LEAST_QUALITY, MASKED, MOST_QUALITY
from bcaller.consensus.pairs import contig_of, is_mapped, operation, soft_clip
from bcaller.formats.bam import records as bam
from bcaller.native.jit import Array, Record, helper, inline, unsigned
from bcaller.native.memory import load_uint8, store

_REFERENCE_BASE = 16  # a base written as =
_ONE_BIT = np.zeros(16, np.uint16)
_ONE_BIT[[0, 1, 2, 4, 8]] = _REFERENCE_BASE, 1, 2, 4, 8
_TWO_BASES = np.repeat(_ONE_BIT, 16) | np.tile(_ONE_BIT, 16) << 8

SOURCE = np.dtype(
    [
        ("at", np.int64),  # in the pool
        ("record", np.int32),
        ("template", np.int32),
        ("length", np.int32),
        ("fate", np.int32),
    ]
)


class Preparation(NamedTuple):
    quality_shift: int
    quality_cap: int
    min_input_quality: int
    overlap: bool


class Pool(NamedTuple):
    """Reads end to end."""

    bases: Array
    qualities: Array


@inline
def complement(base: int) -> int:
    return (base & 1) << 3 | (base & 2) << 1 | (base & 4) >> 1 | base >> 3


@inline
def has_qualities(data: Array, record: Record) -> bool:
    at = record["offset"] + record["sequence"] + (record["length"] + 1) // 2
    return record["length"] > 0 and load_uint8(data, at) != bam.NO_QUALITY


@helper
def unpack(data: Array, record: Record, raw: Pool, at: int, how: Preparation) -> bool:
    """Put a read in `raw`, with its qualities shifted and capped. False if it has = for a base."""
    length, packed = record["length"], record["offset"] + record["sequence"]
    for pair in range((length + 1) // 2):
        store(raw.bases, at + 2 * pair, _TWO_BASES[unsigned(load_uint8(data, packed + pair))])
    given, seen = data[packed + (length + 1) // 2 :], np.uint8(0)
    bases, qualities = raw.bases[at:], raw.qualities[at:]
    shift, cap = np.uint8(how.quality_shift), np.uint8(how.quality_cap)
    for index in range(unsigned(length)):
        qualities[index] = min(np.uint8(max(given[index], shift) - shift), cap)
        seen = np.uint8(seen | bases[index])
    return not seen & _REFERENCE_BASE


@inline
def _reconcile_run(raw: Pool, one: int, other: int, length: int) -> None:
    bases, qualities = raw.bases[one:], raw.qualities[one:]
    mate_bases, mate_qualities = raw.bases[other:], raw.qualities[other:]
    for index in range(unsigned(length)):
        base, quality = bases[index], qualities[index]
        mate_base, mate_quality = mate_bases[index], mate_qualities[index]
        same, both = base == mate_base, (base != 0) & (mate_base != 0)
        margin = np.uint8(max(quality, mate_quality) - min(quality, mate_quality))
        winner = base if quality > mate_quality else mate_base
        joint = winner if same | (margin != 0) else np.uint8(0)
        summed = min(np.uint8(quality + mate_quality), np.uint8(MOST_QUALITY))
        joint_quality = summed if same else max(margin, np.uint8(LEAST_QUALITY))
        bases[index] = joint if both else base
        mate_bases[index] = joint if both else mate_base
        qualities[index] = joint_quality if both else quality
        mate_qualities[index] = joint_quality if both else mate_quality


@inline
def _steps(kind: int, size: int) -> tuple[int, int]:
    """How far an operation moves along the reference, and along the read."""
    return size * (bam.CONSUMES_REFERENCE >> kind & 1), size * (bam.CONSUMES_QUERY >> kind & 1)


@helper
def reconcile(data: Array, one: Record, other: Record, raw: Pool, other_at: int) -> None:
    """Give both mates one base and quality wherever both are aligned. `one` begins `raw`."""
    index = other_index = at = 0
    position, other_position = int(one["start"]), int(other["start"])
    while index < one["operations"] and other_index < other["operations"]:
        span, bases = _steps(*operation(data, one, index, False))
        other_span, other_bases = _steps(*operation(data, other, other_index, False))
        start = max(position, other_position)
        shared = min(position + span, other_position + other_span) - start
        if bases and other_bases and shared > 0:
            _reconcile_run(raw, at + start - position, other_at + start - other_position, shared)
        if position + span <= other_position + other_span:
            index, position, at = index + 1, position + span, at + bases
        else:
            other_index, other_position = other_index + 1, other_position + other_span
            other_at += other_bases


@helper
def _bases_beyond(data: Array, record: Record, boundary: int, right: bool) -> int:
    """How many of a read's bases, clipped ones too, lie to one side of a reference boundary."""
    room = record["end"] - boundary if right else boundary - record["start"]
    count = 0
    for index in range(record["operations"]):
        span, bases = _steps(*operation(data, record, index, right))
        if span > room:
            return count + min(bases, room)
        count, room = count + bases, room - span
    return count


@inline
def on_one_contig(data: Array, one: Record, other: Record) -> bool:
    mapped = is_mapped(data, one) and is_mapped(data, other)
    return mapped and contig_of(data, one) == contig_of(data, other)


@helper
def past_mate(data: Array, record: Record, mate: Record) -> int:
    """How many 3' bases of a read that faces its mate run past the mate's 5' end: adapter."""
    right = not record["flag"] & bam.REVERSE
    forward, reverse = (record, mate) if right else (mate, record)
    if not (record["flag"] ^ mate["flag"]) & bam.REVERSE or forward["start"] >= reverse["end"]:
        return 0
    if forward["end"] <= reverse["start"]:
        gap = mate["end"] - record["end"] if right else record["start"] - mate["start"]
        return max(soft_clip(data, record, right) - soft_clip(data, mate, right) - gap, 0)
    edge = min(record["end"], mate["end"]) if right else max(record["start"], mate["start"])
    return max(_bases_beyond(data, record, edge, right) - _bases_beyond(data, mate, edge, right), 0)


@helper
def finish(record: Record, raw: Pool, at: int, pool: Pool, source: Record, least: int) -> None:
    """Copy a read from `raw` to the pool as sequenced. `source` has its length after trimming."""
    length = unsigned(source["length"])
    bases, qualities = pool.bases[source["at"] :], pool.qualities[source["at"] :]
    if record["flag"] & bam.REVERSE:
        last = unsigned(at + record["length"] - 1)
        for index in range(length):
            bases[index] = complement(raw.bases[last - index])
        for index in range(length):
            qualities[index] = raw.qualities[last - index]
    else:
        for index in range(length):
            bases[index] = raw.bases[unsigned(at) + index]
            qualities[index] = raw.qualities[unsigned(at) + index]
    for index in range(length):
        kept = (qualities[index] >= np.uint8(least)) & (bases[index] != 0)
        bases[index] = bases[index] if kept else np.uint8(0)
        qualities[index] = qualities[index] if kept else np.uint8(MASKED)
    while source["length"] and not bases[source["length"] - 1]:
        source["length"] -= 1
    source["fate"] = schema.USED if source["length"] else schema.TRIMMED_AWAY
