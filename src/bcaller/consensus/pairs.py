"""Match each read with its mate, and find where the two ends of their template lie."""

import numpy as np

from bcaller.consensus import schema
from bcaller.formats.bam import records as bam
from bcaller.formats.tables.hashing import hash_bytes, table_size
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed
from bcaller.native.memory import load_int32, load_uint8, load_uint32

MAX_CLIP = 300  # of a soft clip, so many bases count toward a read's 5' position
NO_END = np.iinfo(np.int64).max  # of an unmapped or absent read

# An end is twice the `place` of a read's 5' base, plus one on the reverse strand.
PAIR = np.dtype(
    [
        ("first", np.int32),  # the record of R1, or of a single read
        ("second", np.int32),  # that of R2, or -1
        ("lower", np.int64),
        ("upper", np.int64),
        ("second_is_lower", np.bool_),
    ],
    align=True,
)


@inline
def contig_of(data: Array, record: Record) -> int:
    return load_int32(data, record["offset"] + bam.CONTIG_AT)


@inline
def is_mapped(data: Array, record: Record) -> bool:
    placed = record["start"] >= 0 and record["operations"] > 0 and contig_of(data, record) >= 0
    return placed and not record["flag"] & bam.UNMAPPED


@inline
def operation(data: Array, record: Record, index: int, backwards: bool) -> tuple[int, int]:
    """The kind and size of a CIGAR operation, counting from either end."""
    index = record["operations"] - 1 - index if backwards else index
    word = load_uint32(data, record["offset"] + record["cigar"] + 4 * index)
    return word & 15, word >> 4


@helper
def soft_clip(data: Array, record: Record, right: bool) -> int:
    for index in range(record["operations"]):
        kind, size = operation(data, record, index, right)
        if kind != bam.HARD_CLIP:
            return size if kind == bam.SOFT_CLIP else 0
    return 0


@inline
def name_of(data: Array, record: Record) -> tuple[int, int]:
    start = record["offset"] + bam.NAME_AT
    return start, start + load_uint8(data, record["offset"] + bam.NAME_SIZE_AT) - 1


@inline
def _end(data: Array, record: Record) -> int:
    if not is_mapped(data, record):
        return NO_END
    reverse = record["flag"] & bam.REVERSE != 0
    clip = min(soft_clip(data, record, reverse), MAX_CLIP)
    position = record["end"] - 1 + clip if reverse else record["start"] - clip
    return 2 * (bam.place(contig_of(data, record), 0) + position) + reverse


@inline
def _fate(record: Record) -> int:
    flag = record["flag"]
    if flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
        return schema.SECONDARY if flag & bam.SECONDARY else schema.SUPPLEMENTARY
    if flag & bam.UNMAPPED and (flag & bam.MATE_UNMAPPED or not flag & bam.PAIRED):
        return schema.UNMAPPED
    return schema.MATE_MISSING if flag & bam.PAIRED else schema.USED


@kernel
def find_pairs(data: Array, records: Array) -> tuple[Array, Array]:
    """The templates that are whole, in the order in which they became so, and each read's fate."""
    pairs, count = np.empty(len(records), PAIR), 0
    fates, names = np.empty(len(records), np.uint8), np.empty(len(records), np.int64)
    latest = np.full(table_size(len(records)), -1, np.int32)  # the last read of each name
    for index, record in enumerate(records):
        fates[index], mate = _fate(record), -1
        if fates[index] == schema.MATE_MISSING:
            start, end = name_of(data, record)
            names[index] = hash_bytes(data, start, end)
            slot = names[index] & len(latest) - 1
            while latest[slot] >= 0 and names[latest[slot]] != names[index]:
                slot = slot + 1 & len(latest) - 1
            mate, latest[slot] = signed(latest[slot]), index
            if mate < 0 or fates[mate] != schema.MATE_MISSING:
                continue
            if not (records[mate]["flag"] ^ record["flag"]) & bam.SECOND_OF_PAIR:
                continue
        elif fates[index] != schema.USED:
            continue
        swapped = mate >= 0 and record["flag"] & bam.SECOND_OF_PAIR != 0
        first, second = (mate, index) if swapped else (index, mate)
        one, other = _end(data, records[first]), NO_END
        if second >= 0:
            other = _end(data, records[second])
        fates[index] = schema.UNMAPPED if min(one, other) == NO_END else schema.USED
        if mate >= 0:
            fates[mate] = fates[index]
        pair = pairs[count]
        pair["first"], pair["second"], pair["second_is_lower"] = first, second, other < one
        pair["lower"], pair["upper"] = min(one, other), max(one, other)
        count += fates[index] == schema.USED
    return pairs[:count], fates
