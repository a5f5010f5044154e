"""Read a VCF or BCF in bounded pieces, as columns of text."""

import gzip
import re
import subprocess
import sys
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats import bgzf
from bcaller.formats.text import Text
from bcaller.jit import Array

PIECE_BYTES = 1 << 22
_BCF_AS_TEXT = (
    "import sys, pysam.bcftools as b; b.view('--no-version', sys.argv[1], catch_stdout=False)"
)
_CONTIG = re.compile(r"##contig=<(?=(?:.*,)?ID=([^,>]+))(?:(?:.*,)?length=(\d+))?")


@dataclass(frozen=True)
class VcfRecords:
    """Consecutive records of one contig."""

    contig: str
    positions: Array  # 0-based
    lines: Text
    ids: Text
    refs: Text
    alts: Text
    quals: Text
    filters: Text
    infos: Text
    formats: Text
    samples: Text  # every sample column, unsplit

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def passing(self) -> Array:
        return self.filters.equals("PASS") | self.filters.equals(".")


class VcfReader:
    """A plain, gzip or bgzip VCF, or a BCF. It needs no index."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header_lines: list[str] = []
        for line in self._first_lines():
            if not line.startswith("#"):
                break
            self.header_lines.append(line)
        if not self.header_lines or not self.header_lines[-1].startswith("#CHROM\t"):
            raise InputError(path, "has no #CHROM line, so it is not a VCF", "give a VCF or BCF")
        self.samples = self.header_lines[-1].split("\t")[9:]
        declared = (match for line in self.header_lines if (match := _CONTIG.match(line)))
        self.contigs = {match[1]: int(match[2]) if match[2] else None for match in declared}

    def declares(self, kind: str, name: str) -> bool:
        """Whether the header defines this INFO, FORMAT or FILTER field."""
        return any(line.startswith(f"##{kind}=<ID={name},") for line in self.header_lines)

    def __iter__(self) -> Iterator[VcfRecords]:
        for lines in self._lines():
            lines = lines[lines.data[lines.starts] != ord("#")]
            contigs, positions, *columns = lines.fields("\t", 10)
            numbers = positions.numbers()
            malformed = ~(numbers >= 0) | (numbers != np.floor(numbers)) | (numbers > 2**31)
            malformed |= columns[7 if self.samples else 5].lengths == 0
            if malformed.any():
                shown = " ".join(lines.string(int(malformed.argmax()))[:60].split())
                raise InputError(
                    self.path, f"has a malformed record ({shown})", "repair or remake it"
                )
            changes = np.flatnonzero(~contigs[1:].equals(contigs[:-1])) + 1
            for first, last in pairwise([0, *changes, len(lines)] if len(lines) else []):
                yield VcfRecords(
                    contigs.string(first),
                    numbers[first:last].astype(np.int64) - 1,
                    *(column[first:last] for column in (lines, *columns)),
                )

    def _first_lines(self) -> Iterator[str]:
        for lines in self._lines(bgzf.MAX_BLOCK):
            yield from (line.removeprefix("\ufeff") for line in lines.tolist())

    def _lines(self, size: int | None = None) -> Iterator[Text]:
        """Whole lines that are not empty, without their endings."""
        pending = bytearray()
        for piece in self._bytes():
            pending += piece
            if len(pending) >= (size or PIECE_BYTES) and b"\n" in piece:
                end = pending.rfind(b"\n")
                yield _split_lines(pending[:end])
                del pending[: end + 1]
        yield _split_lines(pending)

    def _bytes(self) -> Generator[bytes | bytearray]:
        with self.path.open("rb") as handle:
            start = handle.peek(18)
            try:
                if start[:2] != b"\x1f\x8b":
                    pieces: Iterator[bytes | bytearray] = iter(lambda: handle.read(1 << 16), b"")
                elif bgzf.is_bgzf(start):
                    pieces = bgzf.inflate_blocks(handle, self.path)
                else:
                    unzipped = gzip.GzipFile(fileobj=handle)
                    pieces = iter(lambda: unzipped.read(1 << 16), b"")
                first = next(pieces, b"")
                if first.startswith(b"BCF\x02"):
                    yield from self._bcf_as_text()
                else:
                    yield first
                    yield from pieces
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise bgzf.damaged(self.path) from error

    def _bcf_as_text(self) -> Iterator[bytes]:
        command = [sys.executable, "-c", _BCF_AS_TEXT, str(self.path.absolute())]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as view:
            assert view.stdout
            while piece := view.stdout.read(1 << 16):
                yield piece
        if view.returncode:
            raise bgzf.damaged(self.path)


def _split_lines(data: bytearray) -> Text:
    whole = Text.packed(np.frombuffer(data, np.uint8), np.array([len(data)]))
    lines = whole.split("\n")[0]
    lines = lines[lines.lengths > 0]
    lines = Text(lines.data, lines.starts, lines.ends - (lines.data[lines.ends - 1] == ord("\r")))
    return lines[lines.lengths > 0]
