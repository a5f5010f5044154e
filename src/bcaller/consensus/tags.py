"""Append the pieces of a BAM record to a buffer. Each function returns the new cursor."""

import numpy as np

from bcaller.consensus.templates import BOTTOM, MOLECULE
from bcaller.formats.bam import records as bam
from bcaller.native.jit import Array, Record, helper, inline, kernel
from bcaller.native.memory import move_bytes, store

TEXT, INTEGER, FLOAT, ARRAY, SHORTS = b"ZifBs"
_ZERO, _SLASH, _STRAND_A = b"0/A"
_MOST_MI_BYTES = 25


@inline
def put_bytes(out: Array, cursor: int, source: Array, start: int, size: int) -> int:
    move_bytes(out.ctypes.data + cursor, source.ctypes.data + start, size)
    return cursor + size


@inline
def put_byte(out: Array, cursor: int, byte: int) -> int:
    out[cursor] = byte
    return cursor + 1


@inline
def open_tag(out: Array, cursor: int, tag: int, kind: int) -> int:
    store(out, cursor, np.uint16(tag))
    return put_byte(out, cursor + 2, kind)


@helper
def put_number(out: Array, cursor: int, number: int) -> int:
    end, rest = cursor + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for at in range(end - 1, cursor - 1, -1):
        out[at], number = _ZERO + number % 10, number // 10
    return end


@helper
def _put_with_molecule(
    out: Array, cursor: int, data: Array, record: Record, template: Record, duplex: bool
) -> int:
    start, end = record["offset"], record["offset"] + record["size"]
    kind = bam.find_tag(data, record, MOLECULE)  # of any type: a tag may appear only once
    old, old_end = (kind - 2, bam.tag_end(data, kind, end)) if kind >= 0 else (end, end)
    after = put_bytes(
        out, put_bytes(out, cursor, data, start, old - start), data, old_end, end - old_end
    )
    after = put_number(out, open_tag(out, after, MOLECULE, TEXT), template["molecule"])
    if duplex:
        after = put_byte(out, after, _SLASH)
        after = put_byte(out, after, _STRAND_A + (template["strand"] == BOTTOM))
    after = put_byte(out, after, 0)
    bam.put_int32(out, cursor, after - cursor - 4)
    return after


@kernel
def with_molecules(data: Array, records: Array, templates: Array, duplex: bool) -> Array:
    """The templates' records in order, each with its molecule as its MI tag."""
    out, cursor = np.empty(len(data) + _MOST_MI_BYTES * len(records), np.uint8), 0
    for template in templates:
        for index in (template["first"], template["second"]):
            if index >= 0:
                cursor = _put_with_molecule(out, cursor, data, records[index], template, duplex)
    return out[:cursor]
