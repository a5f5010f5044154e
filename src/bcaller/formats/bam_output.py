"""Build BAM records from columns, and write them with an index (SAM specification, section 4.2)."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pysam

from bcaller.formats import bgzf
from bcaller.formats.output import Inputs, staged
from bcaller.formats.reference import Reference
from bcaller.formats.text import Text, concat, numerals
from bcaller.formats.vcf_output import TABIX_LIMIT
from bcaller.jit import Array, kernel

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
    heads["bin"] = _bins(heads["position"].astype(np.int64), ends)
    return concat(as_rows(heads), *parts)


def _bins(starts: Array, ends: Array) -> Array:
    """The smallest index bin that holds each interval (section 5.3)."""
    last = np.maximum(ends - 1, starts)
    bins = np.zeros(len(starts), np.int64)
    for level in range(1, 6):
        shift = 29 - 3 * level
        bins = np.where(starts >> shift == last >> shift, 8**level // 7 + (starts >> shift), bins)
    return bins


@kernel
def _pack_bases(out: Array, offsets: Array, codes: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        bases, packed = codes[starts[row] : ends[row]], out[offsets[row] :]
        for pair in range(len(bases) // 2):
            packed[pair] = _NIBBLES[bases[2 * pair]] << 4 | _NIBBLES[bases[2 * pair + 1]]
        if len(bases) % 2:
            packed[len(bases) // 2] = _NIBBLES[bases[-1]] << 4


def sorted_header(reference: Reference, lines: Sequence[str]) -> pysam.AlignmentHeader:
    """The header of a file sorted by coordinate. `lines` are its @RG, @PG and @CO lines."""
    contigs = zip(reference.names, reference.lengths, strict=True)
    first = [
        "@HD\tVN:1.6\tSO:coordinate",
        *(f"@SQ\tSN:{name}\tLN:{size}" for name, size in contigs),
    ]
    return pysam.AlignmentHeader.from_text("".join(f"{line}\n" for line in (*first, *lines)))


def _header_bytes(header: pysam.AlignmentHeader) -> bytes:
    def counted(text: str) -> bytes:
        return struct.pack("<i", len(text.encode())) + text.encode()

    contigs = [
        counted(f"{name}\0") + struct.pack("<i", length)
        for name, length in zip(header.references, header.lengths, strict=True)
    ]
    return b"".join([b"BAM\1", counted(str(header)), struct.pack("<i", len(contigs)), *contigs])


@contextmanager
def bam_writer(
    path: Path, header: pysam.AlignmentHeader, inputs: Inputs = ()
) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that takes records, already through `bgzf.compress`.

    The file is indexed if its header says that it is sorted by coordinate.
    """
    inputs = list(inputs)
    with staged(path, inputs) as partial:
        with partial.open("wb") as handle:
            handle.write(bgzf.compress(_header_bytes(header)))
            yield handle.write
            handle.write(bgzf.END_OF_FILE)
        for stale in ("bai", "csi"):
            Path(f"{path}.{stale}").unlink(missing_ok=True)
        if header.to_dict().get("HD", {}).get("SO") == "coordinate":
            kind = "csi" if max(header.lengths, default=0) >= TABIX_LIMIT else "bai"
            with staged(Path(f"{path}.{kind}"), inputs) as index:
                pysam.index(f"--{kind}", "-o", str(index.absolute()), str(partial.absolute()))
