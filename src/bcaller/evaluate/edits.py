"""What each record does to the reference, whatever its spelling or length."""

from typing import Any

import numpy as np

from bcaller.evaluate.callset import Calls
from bcaller.formats.genome.reference import N, encode
from bcaller.native.jit import Array, helper, inline, kernel

MAX_SHIFT = 1000  # how far left an indel is followed to name it; the search has no such limit

# Bit i of `tags` is TAGS[i]: hap.py's subtypes, in the order in which it writes them.
TAGS = (*(kind + size for kind in "cdi" for size in ("16_plus", "1_5", "6_15")), "ti", "tv")
_COMPLEX, _DELETION, _INSERTION, _TRANSITION, _TRANSVERSION = 0, 3, 6, 9, 10
INDEL_TAGS = (1 << _TRANSITION) - 1

# On haplotype h, a record replaces bases [start, end[h]) with inserted[offset[h]:][:length[h]].
# Positions count from the start of `bases`.
EDIT = np.dtype(
    [
        ("key", np.int64, 2),  # the same for every spelling of an allele; 0 for no change
        ("offset", np.int64, 2),
        ("length", np.int32, 2),
        ("end", np.int32, 2),
        ("start", np.int32),
        ("first_base", np.int32),  # the bases covered once trimmed and left-aligned, with anchor
        ("last_base", np.int32),
        ("tags", np.int16),
        ("is_query", np.bool_),
        ("wrong_ref", np.bool_),
    ],
    align=True,
)
_CODES = encode(bytes(range(256)))
_FAR = 2**31 - 1


def to_edits(truth: Calls, query: Calls, bases: Array, origin: int) -> tuple[Array, Array]:
    """An edit for each truth record, then for each query record; and the bases that they insert."""
    sides = (truth, query)
    sizes = [
        int(side.text("first").lengths.sum() + side.text("second").lengths.sum()) for side in sides
    ]
    edits = np.zeros(len(truth.records) + len(query.records), EDIT)
    inserted = np.empty(sum(sizes), np.uint8)
    parts = np.split(edits, [len(truth.records)])
    for side, part, offset in zip(sides, parts, (0, sizes[0]), strict=True):
        _fill(part, inserted, offset, side.records, side.data, bases, origin)
    parts[1]["is_query"] = True
    return edits, inserted


@inline
def mix(digest: int, value: int) -> int:
    """Fold a value into a 64-bit hash."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    mixed = (np.uint64(digest ^ value) + odd) * odd
    mixed = (mixed ^ mixed >> np.uint64(32)) * odd
    return np.int64(mixed ^ mixed >> np.uint64(29))  # type: ignore[return-value]


@kernel
def _fill(
    edits: Array,
    inserted: Array,
    offset: int,
    records: Array,
    data: Array,
    bases: Array,
    origin: int,
) -> None:
    for row in range(len(records)):
        record, edit = records[row], edits[row]
        position = record["position"] - origin
        ref_length = record["ref"][1] - record["ref"][0]
        for index in range(ref_length):
            written, base = _CODES[data[record["ref"][0] + index]], bases[position + index]
            edit["wrong_ref"] |= written != base and written != N and base != N
        edit["start"], edit["first_base"] = _FAR, _FAR
        for haplotype in range(2):
            bounds = record["second"] if haplotype else record["first"]
            length = bounds[1] - bounds[0]
            for index in range(length):
                inserted[offset + index] = _CODES[data[bounds[0] + index]]
            if length:
                alt = inserted[offset : offset + length]
                _trim(edit, haplotype, bases, position, position + ref_length, alt)
            edit["offset"][haplotype] = offset
            offset += length
        # Both alleles begin where the earlier one differs, so a record is one step of the search.
        for haplotype in range(2):
            if edit["key"][haplotype]:
                edit["offset"][haplotype] += edit["start"] - position
                edit["length"][haplotype] -= edit["start"] - position


@helper
def _trim(edit: Any, haplotype: int, bases: Array, position: int, end: int, alt: Array) -> None:
    # The anchor goes first, or an indel in a repeat would collide with a SNP at its anchor.
    same = 1 if alt[0] == bases[position] else 0
    length = len(alt)
    while same < min(length, end - position) and alt[length - 1] == bases[end - 1]:
        length, end = length - 1, end - 1
    while same < min(length, end - position) and alt[same] == bases[position + same]:
        same += 1
    if length > same or end > position + same:
        edit["start"] = min(edit["start"], position + same)
        edit["end"][haplotype], edit["length"][haplotype] = end, length
        _name(edit, haplotype, bases, position + same, end, alt[same:length])
        edit["tags"] |= _tags(bases[position + same : end], alt[same:length])


@helper
def _name(edit: Any, haplotype: int, bases: Array, start: int, end: int, new: Array) -> None:
    """Set the key and the covered bases from the allele's leftmost spelling."""
    length, shift = len(new), 0
    is_pure = length == 0 or start == end
    while is_pure and shift < min(MAX_SHIFT, start):
        last = new[length - 1 - shift] if shift < length else bases[end - 1 - shift + length]
        if last != bases[start - 1 - shift] or last == N:
            break
        shift += 1
    key = mix(mix(0, start - shift), end - start)
    for index in range(length):
        key = mix(key, new[index - shift] if index >= shift else bases[start - shift + index])
    edit["key"][haplotype] = key | 1
    edit["first_base"] = min(edit["first_base"], max(start - shift - is_pure, 0))
    edit["last_base"] = max(edit["last_base"], end - shift - 1)


@helper
def _tags(old: Array, new: Array) -> int:
    change = abs(len(new) - len(old))
    if change:
        kind = _INSERTION if len(old) == 0 else _DELETION if len(new) == 0 else _COMPLEX
        return 1 << kind + (1 if change <= 5 else 2 if change <= 15 else 0)
    tags = 0
    for index in range(len(old)):
        if old[index] != new[index]:
            tags |= 1 << (_TRANSITION if old[index] ^ new[index] == 2 else _TRANSVERSION)
    return tags
