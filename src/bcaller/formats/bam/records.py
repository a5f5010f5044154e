"""The layout of BAM records (SAM specification, section 4.2), and the one place that checks it."""

import numpy as np

from bcaller.native.jit import Array, Record, helper, inline, kernel, signed
from bcaller.native.memory import (
    load_int32,
    load_uint8,
    load_uint16,
    load_uint32,
    move_bytes,
    store,
)

PAIRED, PROPER_PAIR, UNMAPPED, MATE_UNMAPPED, REVERSE = 0x1, 0x2, 0x4, 0x8, 0x10
MATE_REVERSE, FIRST_OF_PAIR = 0x20, 0x40
SECOND_OF_PAIR, SECONDARY, FAILED_QC, DUPLICATE, SUPPLEMENTARY = 0x80, 0x100, 0x200, 0x400, 0x800

MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, MISMATCH = range(9)
CONSUMES_QUERY = sum(1 << each for each in (MATCH, INSERTION, SOFT_CLIP, EQUAL, MISMATCH))
CONSUMES_REFERENCE = sum(1 << each for each in (MATCH, DELETION, SKIP, EQUAL, MISMATCH))
NO_QUALITY = 0xFF

# Byte offsets from the start of a record, whose first four bytes give the size of the rest.
CONTIG_AT, POSITION_AT, NAME_SIZE_AT, MAPPING_QUALITY_AT, OPERATIONS_AT = 4, 8, 12, 13, 16
FLAG_AT, LENGTH_AT, MATE_CONTIG_AT, MATE_POSITION_AT, NAME_AT = 18, 20, 24, 28, 36
MAX_RECORD_SIZE = 1 << 26
SPARE_BYTES = 16  # after a buffer's last record, so that loading a whole word stays inside it

# A checked record. `cigar` and `sequence` count from `offset`, so a record can be moved.
RECORD = np.dtype(
    [
        ("offset", np.int64),
        ("size", np.int32),
        ("start", np.int32),
        ("end", np.int32),  # at least start + 1
        ("cigar", np.int32),
        ("operations", np.int32),
        ("sequence", np.int32),
        ("length", np.int32),
        ("flag", np.uint16),
    ],
    align=True,
)

# Why `index_records` stopped.
NEEDS_MORE, PAST_SPAN, CORRUPT, UNSORTED = range(4)
ANYWHERE = (-2, 0, 0)  # in place of a span: every record, in any order

_ARRAY, _STRING, _HEX = b"BZH"
_LONG_CIGAR = int.from_bytes(b"CG", "little")
# The specification has unsigned numbers; htsjdk writes signed ones.
_LONG_CIGAR_TYPES = tuple(int.from_bytes(kind, "little") for kind in (b"BI", b"Bi"))
_VALUE_SIZES = np.zeros(256, np.int64)
_VALUE_SIZES[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8


@inline
def tag_end(data: Array, kind_at: int, end: int) -> int:
    """Where the value after a tag's type byte ends; past `end` if it is cut or of no known type."""
    kind, after = data[kind_at], kind_at + 1
    if kind == _STRING or kind == _HEX:  # noqa: SIM109
        while after < end and data[after]:
            after += 1
        return after + 1
    if kind == _ARRAY and after + 5 <= end and _VALUE_SIZES[data[after]]:
        return after + 5 + _VALUE_SIZES[data[after]] * load_uint32(data, after + 1)
    return after + _VALUE_SIZES[kind] if _VALUE_SIZES[kind] else end + 1


@helper
def find_tag(data: Array, record: Record, tag: int) -> int:
    """The offset of a tag's type byte, or -1. The tag's value lies wholly inside the record."""
    end = record["offset"] + record["size"]
    cursor = record["offset"] + record["sequence"] + (record["length"] + 1) // 2 + record["length"]
    while cursor + 4 <= end:
        after = tag_end(data, cursor + 2, end)
        if after <= end and load_uint16(data, cursor) == tag:
            return cursor + 2
        cursor = after
    return -1


@helper
def find_string(data: Array, record: Record, tag: int) -> tuple[int, int]:
    """Where a text tag's value starts and ends; (0, 0) if the record has none."""
    start = find_tag(data, record, tag) + 1
    if start == 0 or data[start - 1] != _STRING:
        return 0, 0
    end = start
    while load_uint8(data, end):
        end += 1
    return start, end


def tag_code(name: str) -> int:
    return int.from_bytes(name.encode(), "little")


@inline
def put_int32(out: Array, cursor: int, word: int) -> int:
    store(out, cursor, np.int32(word))
    return cursor + 4


@inline
def index_bin(start: int, end: int) -> int:
    """The smallest index bin that holds an interval (section 5.3)."""
    last = max(end - 1, start)
    for level in range(5, 0, -1):
        shift = 29 - 3 * level
        if start >> shift == last >> shift:
            return (1 << 3 * level) // 7 + (start >> shift)
    return 0


@inline
def place(contig: int, position: int) -> int:
    """One number that sorts as a sorted BAM does: no contig comes last."""
    return (contig & 0x7FFFFFFF) << 32 | position + 1


@inline
def place_at(data: Array, offset: int) -> int:
    """The `place` of the contig and position that begin at this offset."""
    return place(load_int32(data, offset), max(load_int32(data, offset + 4), -1))


@inline
def _describe(data: Array, offset: int, size: int, record: Record) -> bool:
    """Fill in `record`. Returns False if its parts do not fit inside it or disagree."""
    cigar = NAME_AT + load_uint8(data, offset + NAME_SIZE_AT)
    operations, length = (
        load_uint16(data, offset + OPERATIONS_AT),
        load_int32(data, offset + LENGTH_AT),
    )
    sequence = cigar + 4 * operations
    if cigar == NAME_AT or length < 0 or sequence + (length + 1) // 2 + length > size:
        return False
    start, flag = load_int32(data, offset + POSITION_AT), load_uint16(data, offset + FLAG_AT)
    record["offset"], record["size"], record["start"], record["flag"] = offset, size, start, flag
    record["sequence"], record["length"] = sequence, length
    if operations == 2 and load_uint32(data, offset + cigar) == length << 4 | SOFT_CLIP:
        tag = find_tag(data, record, _LONG_CIGAR)  # where a CIGAR too long for its field is kept
        if tag >= 0 and load_uint16(data, tag) in _LONG_CIGAR_TYPES:
            cigar, operations = tag + 6 - offset, load_uint32(data, tag + 2)
    query_bases = reference_bases = 0
    for index in range(0 if flag & UNMAPPED else operations):
        word = load_uint32(data, offset + cigar + 4 * index)
        if word & 15 > MISMATCH:
            return False
        query_bases += (word >> 4) * (CONSUMES_QUERY >> (word & 15) & 1)
        reference_bases += (word >> 4) * (CONSUMES_REFERENCE >> (word & 15) & 1)
    record["cigar"], record["operations"] = cigar, operations
    record["end"] = start + max(reference_bases, 1)
    unaligned = flag & UNMAPPED or operations == 0 or length == 0
    return (
        start >= -1 and start + reference_bases < 2**31 - 1 and (unaligned or query_bases == length)
    )


@kernel
def index_records(
    data: Array,
    cursor: int,
    filled: int,
    records: Array,
    count: int,
    span: tuple[int, int, int],
    contigs: int,
    latest: int,
) -> tuple[int, int, int, int]:
    """Check the records in data[cursor:filled], and append those that overlap `span`.

    `latest` is the start of the last record seen. Returns why it stopped, and the new
    cursor, count and latest. `records` has room for as many as the bytes could hold.
    """
    contig, span_start, span_end = span
    while cursor + 4 <= filled:
        size = load_int32(data, cursor) + 4
        if not NAME_AT < size <= MAX_RECORD_SIZE:
            return CORRUPT, cursor, count, latest
        if cursor + size > filled:
            break
        record, its_contig = records[count], load_int32(data, cursor + CONTIG_AT)
        if not (-1 <= its_contig < contigs and _describe(data, cursor, size, record)):
            return CORRUPT, cursor, count, latest
        if contig == ANYWHERE[0]:
            if not -1 <= load_int32(data, cursor + MATE_CONTIG_AT) < contigs:
                return CORRUPT, cursor, count, latest
            count, cursor = count + 1, cursor + size
            continue
        if its_contig > contig or its_contig < 0:
            return PAST_SPAN, cursor, count, latest
        if its_contig < contig or record["start"] < latest:
            return UNSORTED, cursor, count, latest
        latest = record["start"]
        if latest >= span_end:
            return PAST_SPAN, cursor, count, latest
        count += record["end"] > span_start
        cursor += size
    return NEEDS_MORE, cursor, count, latest


@kernel
def keep_records(data: Array, records: Array, keep: Array) -> tuple[int, int]:
    """Move the records to `keep` to the front. Returns their count and size."""
    address, count, cursor = signed(data.ctypes.data), 0, 0
    for index in range(len(records)):
        if keep[index]:
            records[count] = records[index]
            record = records[count]
            move_bytes(address + cursor, address + record["offset"], record["size"])
            record["offset"] = cursor
            count, cursor = count + 1, cursor + record["size"]
    return count, cursor
