"""Write a BAM, and index it on the way with htslib's index builder."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pysam

from bcaller.errors import InputError
from bcaller.formats.bam import records as bam
from bcaller.formats.genome.reference import MAX_CONTIG_LENGTH, Reference
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import Inputs, remove_outdated, staged
from bcaller.formats.vcf.writer import TABIX_LIMIT
from bcaller.native.htslib import c_function, finish_index, free_index, new_index, push_to_index
from bcaller.native.jit import Array, kernel
from bcaller.native.memory import call_c, load_int32

_INDEX_FORMATS = {"csi": (0, 14, 6), "bai": (1, 14, 5)}  # HTS_FMT_*, bits of a leaf bin, levels
_save_index = c_function("hts_idx_save_as", c_int, c_void_p, c_char_p, c_char_p, c_int)
_PUSH: Any = ctypes.cast(push_to_index, c_void_p).value


class Packed(NamedTuple):
    """Compressed records, with what an index needs to know of them."""

    blocks: bytes
    marks: Array  # a row a record: contig, start, end, virtual offset of its end, is it mapped


def pack_records(records: bytes | Array, level: int = 4) -> Packed:
    """Compress whole records. Any thread may do this; a `bam_writer` takes the results in order."""
    data = records if isinstance(records, np.ndarray) else np.frombuffer(bytearray(records), "u1")
    blocks = list(bgzf.blocks_of(data.data, level))
    table = np.empty(len(data) // bam.NAME_AT + 1, bam.RECORD)
    _, checked, count, _ = bam.index_records(
        data, 0, len(data), table, 0, bam.ANYWHERE, MAX_CONTIG_LENGTH, -1
    )
    if checked < len(data):
        raise InputError(
            "a read to be written", "is over 64 MB, or its alignment is too long", "leave it out"
        )
    starts = np.cumsum([0, *map(len, blocks)])
    return Packed(b"".join(blocks), _marks(data, table[:count], starts))


@kernel
def _marks(data: Array, records: Array, block_starts: Array) -> Array:
    marks = np.empty((len(records), 5), np.int64)
    for row, record in enumerate(records):
        block, inside = divmod(record["offset"] + record["size"], bgzf.WRITTEN_BLOCK)
        if row == len(records) - 1:
            block, inside = len(block_starts) - 1, 0
        marks[row, 0] = load_int32(data, record["offset"] + bam.CONTIG_AT)
        marks[row, 1], marks[row, 2] = record["start"], record["end"]
        marks[row, 3] = block_starts[block] << 16 | inside
        marks[row, 4] = not record["flag"] & bam.UNMAPPED
    return marks


@kernel
def _push(function: int, index: int, marks: Array, offset: int) -> bool:
    for row in range(len(marks)):
        contig, start, end, after, mapped = marks[row]
        if call_c(function, (index, contig, start, end, offset + after, mapped)) < 0:
            return False
    return True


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
    text = "".join(f"{line}\n" for line in str(header).splitlines() if line)
    return b"".join([b"BAM\1", counted(text), struct.pack("<i", len(contigs)), *contigs])


def index_path(path: Path, header: pysam.AlignmentHeader) -> Path:
    return Path(f"{path}.{'csi' if max(header.lengths, default=0) >= TABIX_LIMIT else 'bai'}")


def remove_indexes(path: Path) -> None:
    for kind in _INDEX_FORMATS:
        remove_outdated(Path(f"{path}.{kind}"))


@contextmanager
def bam_writer(
    path: Path, header: pysam.AlignmentHeader, inputs: Inputs = ()
) -> Iterator[Callable[[Packed], object]]:
    """Yield a function that takes records. They are indexed if the header says they are sorted."""
    inputs = list(inputs)
    index_name = index_path(path, header)
    code, leaf_bits, levels = _INDEX_FORMATS[index_name.suffix[1:]]
    is_sorted = header.to_dict().get("HD", {}).get("SO") == "coordinate"
    with ExitStack() as stack:
        # The index appears last, so that a kill never leaves it beside an earlier run's file.
        saved = stack.enter_context(staged(index_name, inputs)) if is_sorted else None
        handle = stack.enter_context(stack.enter_context(staged(path, inputs)).open("wb"))
        handle.write(bgzf.compress(_header_bytes(header)))
        index = None
        if is_sorted:
            index = new_index(header.nreferences, code, handle.tell() << 16, leaf_bits, levels)
            stack.callback(free_index, index)

        def write(records: Packed) -> None:
            if index and not _push(_PUSH, index, records.marks, handle.tell() << 16):
                raise InputError(
                    path,
                    "cannot be indexed: reads are out of order, or far past their contig's end",
                    "check the input's alignments",
                )
            handle.write(records.blocks)

        yield write
        end = handle.tell() << 16
        handle.write(bgzf.END_OF_FILE)
        handle.close()
        if saved:
            name = os.fsencode(saved.absolute())
            if finish_index(index, end) or _save_index(index, name, name, code):
                raise InputError(index_name, "could not be written", "check the disk's space")
        remove_indexes(path)
