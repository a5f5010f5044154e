"""Build BAM records from columns (SAM specification, section 4.2)."""

from collections.abc import Sequence

import numpy as np

from bcaller.formats.bam.records import index_bin
from bcaller.formats.tables.text import Text, concat, numerals
from bcaller.native.jit import Array, kernel

# The fixed fields that begin a record.
RECORD_HEAD = np.dtype(
    [
        ("size", "<i4"),
        ("contig", "<i4"),
        ("position", "<i4"),
        ("name_length", "u1"),
        ("mapping_quality", "u1"),
        ("bin", "<u2"),
        ("operations", "<u2"),
        ("flags", "<u2"),
        ("length", "<i4"),
        ("mate_contig", "<i4"),
        ("mate_position", "<i4"),
        ("template_length", "<i4"),
    ]
)
_OPERATION_LETTERS = Text.of("MIDNSHP=X")
_NIBBLES = np.array([1, 2, 4, 8, 15], np.uint8)


def as_rows(values: Array) -> Text:
    """The bytes of each row of an array."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return Text.packed(data, np.full(len(values), len(data) // max(len(values), 1)))


def cigar_strings(operations: Array, counts: Array) -> Text:
    """CIGARs as SAM spells them, from BAM's packed operations and how many each record has."""
    return concat(numerals(operations >> 4), _OPERATION_LETTERS[operations & 15]).join(counts, "")


def string_tag(name: str, values: Text | str) -> list[Text | str]:
    return [f"{name}Z", values, "\0"]


def integer_tag(name: str, values: Array) -> list[Text | str]:
    return [f"{name}i", as_rows(values.astype("<i4"))]


def encode_records(
    heads: Array,
    ends: Array,
    names: Text,
    operations: Array,
    bases: Text,
    qualities: Text,
    tags: Sequence[Text | str] = (),
) -> Text:
    """One row of bytes for each record. `bases` are codes, and `ends` where alignments stop.

    This fills in `size`, `name_length`, `bin` and `length` of `heads`; the caller, the rest.
    """
    cigars = Text.packed(
        operations.astype("<u4").view(np.uint8), 4 * heads["operations"].astype(np.int64)
    )
    sizes = (bases.lengths + 1) // 2
    packed = Text.packed(np.empty(sizes.sum(), np.uint8), sizes)
    _pack_bases(packed.data, packed.starts, bases.data, bases.starts, bases.ends)
    parts = [names, "\0", cigars, packed, qualities, *tags]
    heads["size"] = RECORD_HEAD.itemsize - 4
    for part in parts:
        heads["size"] += part.lengths if isinstance(part, Text) else len(part.encode())
    heads["name_length"], heads["length"] = names.lengths + 1, bases.lengths
    heads["bin"] = _bins(heads["position"].astype(np.int64), ends.astype(np.int64))
    return concat(as_rows(heads), *parts)


@kernel
def _bins(starts: Array, ends: Array) -> Array:
    bins = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        bins[row] = index_bin(starts[row], ends[row])
    return bins


@kernel
def _pack_bases(out: Array, offsets: Array, codes: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        bases, packed = codes[starts[row] : ends[row]], out[offsets[row] :]
        for pair in range(len(bases) // 2):
            packed[pair] = _NIBBLES[bases[2 * pair]] << 4 | _NIBBLES[bases[2 * pair + 1]]
        if len(bases) % 2:
            packed[len(bases) // 2] = _NIBBLES[bases[-1]] << 4
