"""Join the VCFs of a sample's shards, copying their compressed blocks as they are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pysam

from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.vcf.writer import vcf_writer
from bcaller.native.inflate import inflate_blocks

_COPY_BYTES = 1 << 20
# Each shard's task has its own folder and regions.
_OWN_TO_A_TASK = re.compile(
    rb'^(##(?:bcaller_command|reference)=).*|^(##bcaller_prior=<File=)"(?:[^"\\\n]|\\.)*"',
    re.MULTILINE,
)


@dataclass(frozen=True)
class _Part:
    path: Path
    header: bytes
    ends: list[tuple[int, int]]  # contig and POS of its first and last records, if it has any

    @property
    def shared_header(self) -> bytes:
        """What every shard of a run has alike."""
        return _OWN_TO_A_TASK.sub(rb"\1\2", self.header)


def gather(paths: Sequence[Path], reference: Reference, output: Path) -> None:
    """Write the records of bgzipped VCFs, given in any order, in reference order with an index."""
    parts = [_survey(path, reference) for path in paths]
    shared_header = parts[0].shared_header
    for part in parts:
        if part.shared_header != shared_header:
            raise InputError(
                part.path, f"has another header than {paths[0]}", "gather the shards of one run"
            )
    filled = sorted((part for part in parts if part.ends), key=lambda part: part.ends)
    for before, after in pairwise(filled):
        if before.ends[-1] >= after.ends[0]:
            raise InputError(after.path, f"overlaps {before.path}", "give each region once")
    header = (filled or parts)[0].header.decode()
    with vcf_writer(output, reference, header, paths) as write:
        for part in filled:
            for blocks in _record_blocks(part):
                write(blocks)


def _survey(path: Path, reference: Reference) -> _Part:
    """Read a part through, which also verifies its checksums."""
    header, first, last = bytearray(), b"", b""
    for lines in _whole_lines(path):
        start = 0
        while not first and lines.startswith(b"#", start):
            start = lines.index(b"\n", start) + 1
        header += lines[:start]
        if start < len(lines):
            first = first or lines[start : lines.index(b"\n", start)]
            last = lines[lines.rfind(b"\n", 0, -1) + 1 :]
    if not header.startswith(b"##fileformat=VCF"):
        raise InputError(path, "is not a VCF", "give the output of `bcaller call`")
    ends = [_place(record, reference, path) for record in (first, last) if record]
    return _Part(path, bytes(header), ends)


def _whole_lines(path: Path) -> Iterator[bytes]:
    pending = b""
    with path.open("rb") as handle:
        if not bgzf.is_bgzf(handle.peek(len(bgzf.END_OF_FILE))):
            raise InputError(path, "is not bgzipped", "compress it with `bgzip`")
        for block in inflate_blocks(handle, path):
            lines, newline, pending = (pending + block).rpartition(b"\n")
            yield lines + newline
    if pending:
        raise bgzf.damaged(path)


def _place(record: bytes, reference: Reference, path: Path) -> tuple[int, int]:
    name, position, *_ = [*record.decode(errors="replace").split("\t", 2), ""]
    if not position.isdecimal():
        raise bgzf.damaged(path)
    contig = reference.find(name)
    if contig is None:
        raise reference.mismatch([name], path)
    return contig, int(position)


def _record_blocks(part: _Part) -> Iterator[bytes]:
    with pysam.BGZFile(str(part.path), "rb", None) as text:
        text.read(len(part.header))
        start, offset_in_block = divmod(text.tell(), bgzf.MAX_BLOCK)
        if offset_in_block:  # another program's file, with header and records in one block
            yield from map(bgzf.compress, iter(lambda: text.read(_COPY_BYTES), b""))
            return
    end = part.path.stat().st_size - len(bgzf.END_OF_FILE)
    with part.path.open("rb") as handle:
        handle.seek(start)
        while blocks := handle.read(min(_COPY_BYTES, end - handle.tell())):
            yield blocks
