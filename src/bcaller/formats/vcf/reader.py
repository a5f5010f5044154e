"""Read a VCF or BCF in bounded pieces, as columns of text."""

import codecs
import gzip
import logging
import os
import re
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import cast

import numpy as np
import pysam

from bcaller.errors import InputError
from bcaller.formats.genome.reference import MAX_CONTIG_LENGTH
from bcaller.formats.io import bgzf
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.index import index_fits
from bcaller.native.inflate import inflate_blocks
from bcaller.native.jit import Array
from bcaller.stopping import scratch_folder

# For each contig, by the file's own name: a 0-based start and an end, None for no limit.
Ranges = Mapping[str, tuple[int, int | None]]

PIECE_BYTES = 1 << 22
# A smaller file is quick to read whole, and an edit too often leaves its compressed size as it was.
LEAST_WITH_OLDER_INDEX = 1 << 22
MAX_LINE_BYTES = 1 << 28
_BCF_MAGIC = b"BCF\x02"
_BCF_PREAMBLE = 9  # the magic, a minor version and the length of the header's text
_BCFTOOLS_VIEW = "import sys, pysam.bcftools as b; b.view(*sys.argv[1:], catch_stdout=False)"
_CONTIG = re.compile(r"##contig=<(?=(?:.*,)?ID=([^,>]+))(?:(?:.*,)?length=(\d+))?")

log = logging.getLogger(__name__)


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
    """A plain, gzip or bgzip VCF, or a BCF. It needs no index, and its records no order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(path, "is not a regular file", "save the VCF to a file first")
        self.bytes_read = 0  # how far a pass without the index has come, for showing progress
        pieces = self._bytes()
        first = next(pieces, b"")
        self.is_bcf = first.startswith(_BCF_MAGIC)
        first = first[_BCF_PREAMBLE:] if self.is_bcf else first
        self.samples: list[str] = []
        self.header_lines = self._header(chain([first], pieces))
        self.samples = self.header_lines[-1].rstrip("\t").split("\t")[9:]
        declared = (match for line in self.header_lines if (match := _CONTIG.match(line)))
        self.contigs = {match[1]: int(match[2] or 0) or None for match in declared}
        self._definitions = [line for line in self.header_lines if not line.startswith("##contig=")]

    def declares(self, kind: str, name: str) -> bool:
        """Whether the header defines this INFO, FORMAT or FILTER field."""
        return any(line.startswith(f"##{kind}=<ID={name},") for line in self._definitions)

    def __iter__(self) -> Iterator[VcfRecords]:
        return self.records()

    def indexed_contigs(self) -> list[str] | None:
        """The contigs that the index lists; None if there is none that fits the file."""
        index = self._index
        if index is None:
            return None
        try:
            if self.is_bcf:
                with pysam.VariantFile(str(self.path), index_filename=index) as bcf:
                    return list(cast(Iterable[str], bcf.index))
            with pysam.TabixFile(str(self.path), index=index) as tabix:
                return list(tabix.contigs)
        except (OSError, ValueError) as error:
            raise bgzf.damaged(f"{self.path} or its index") from error

    def records(
        self, ranges: Ranges | None = None, *, genotypes: bool = True
    ) -> Iterator[VcfRecords]:
        """Every record or, given `ranges`, at least those that overlap them.

        Both arguments only save time: without an index every record comes, and without
        `genotypes` only a BCF comes with no FORMAT and sample columns.
        """
        indexed = None if ranges is None else self.indexed_contigs()
        if ranges is None or indexed is None:
            ranges = None
        elif all(ranges.get(name) == (0, None) for name in indexed):
            ranges = None  # reading straight through is faster
        else:
            ranges = {name: ranges[name] for name in indexed if name in ranges}
        if self.is_bcf:
            pieces = self._bcf_as_text(ranges, genotypes)
        else:
            pieces = self._bytes() if ranges is None else self._through_index(ranges)
        has_samples = bool(self.samples) and (genotypes or not self.is_bcf)
        for lines in self._lines(pieces, PIECE_BYTES):
            yield from self._parse(lines[lines.data[lines.starts] != ord("#")], has_samples)

    def _parse(self, lines: Text, has_samples: bool) -> Iterator[VcfRecords]:
        if not len(lines):
            return
        contigs, positions, *columns = lines.fields("\t", 10)
        numbers = positions.numbers()
        malformed = ~(numbers >= 0) | (numbers != np.floor(numbers)) | (numbers > 2**31)
        malformed |= columns[7 if has_samples else 5].lengths == 0
        if malformed.any():
            shown = " ".join(lines[[malformed.argmax()]].tobytes()[:60].decode("latin-1").split())
            raise InputError(self.path, f"has a malformed record ({shown})", "repair or remake it")
        changes = np.flatnonzero(~contigs[1:].equals(contigs[:-1])) + 1
        for first, last in pairwise([0, *changes, len(lines)]):
            yield VcfRecords(
                contigs.string(first),
                numbers[first:last].astype(np.int64) - 1,
                *(column[first:last] for column in (lines, *columns)),
            )

    def _header(self, pieces: Iterable[bytes | bytearray]) -> list[str]:
        header = []
        for lines in self._lines(pieces, 1):
            for row in range(len(lines)):
                header.append(lines.string(row))
                if header[-1].startswith("#CHROM\t"):
                    return header
                if not header[-1].startswith("#"):
                    raise self._not_a_vcf()
        raise self._not_a_vcf()

    def _not_a_vcf(self) -> InputError:
        return InputError(
            self.path, "does not begin with a header and a #CHROM line", "give a VCF or BCF"
        )

    def _lines(self, pieces: Iterable[bytes | bytearray], size: int) -> Iterator[Text]:
        """Whole lines that are not empty, without their endings, about `size` bytes at a time."""
        pending = bytearray()
        for piece in pieces:
            end = piece.rfind(b"\n") + 1 if len(pending) + len(piece) >= size else 0
            if end:
                pending += piece[:end]
                yield _split_lines(pending)
                pending = bytearray(piece[end:])
            else:
                pending += piece
            if len(pending) > MAX_LINE_BYTES:
                raise InputError(self.path, "has a line of over 256 MB", "give a VCF or BCF")
        last = pending[pending.rfind(b"\n") + 1 :]
        # A plain file has no end marker, so a cut shows only as a last line that lacks columns.
        if self.samples and last[:1] != b"#" and 0 < last.count(b"\t") < 8 + len(self.samples):
            raise bgzf.damaged(self.path)
        yield _split_lines(pending + b"\n")

    def _bytes(self) -> Iterator[bytes | bytearray]:
        with self.path.open("rb") as handle:
            start = handle.peek(18)
            if bgzf.is_bgzf(start):
                pieces: Iterator[bytes | bytearray] = map(bytes, inflate_blocks(handle, self.path))
            else:
                stream = gzip.GzipFile(fileobj=handle) if start[:2] == b"\x1f\x8b" else handle
                pieces = iter(lambda: stream.read(bgzf.MAX_BLOCK), b"")
            try:
                yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
                for piece in pieces:
                    self.bytes_read = handle.tell()
                    yield piece
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise bgzf.damaged(self.path) from error

    @cached_property
    def _index(self) -> str | None:
        with self.path.open("rb") as handle:
            if not bgzf.is_bgzf(handle.read(18)):
                return None
        kinds = ("csi",) if self.is_bcf else ("csi", "tbi")
        found = [index for kind in kinds if (index := Path(f"{self.path}.{kind}")).is_file()]
        if not found:
            return None
        # An index of an earlier version of the file would lose records without a sign. But most
        # that are older were only downloaded first.
        index = max(found, key=lambda index: index.stat().st_mtime)
        if index.stat().st_mtime >= int(self.path.stat().st_mtime):
            return str(index)
        if self.path.stat().st_size < LEAST_WITH_OLDER_INDEX:
            log.info("%s is older than its file, which is small and is read whole", index)
        elif index_fits(self.path, index):
            log.info("%s is older than its file, but fits it and is used", index)
            return str(index)
        else:
            log.warning("%s does not fit its file, which is read whole; index it again", index)
        return None

    def _check_end(self) -> None:
        """htslib reads a file that was cut between two blocks without complaint."""
        with self.path.open("rb") as handle:
            if bgzf.is_bgzf(handle.read(18)):
                handle.seek(-len(bgzf.END_OF_FILE), os.SEEK_END)
                if handle.read() != bgzf.END_OF_FILE:
                    raise bgzf.damaged(self.path)

    def _through_index(self, ranges: Ranges) -> Iterator[bytes]:
        self._check_end()
        try:
            with pysam.TabixFile(str(self.path), index=self._index, encoding="utf-8") as tabix:
                for name, (start, end) in ranges.items():
                    # In braces, htslib takes a name whole, whatever colons it holds.
                    lines = tabix.fetch(region=f"{{{name}}}:{start + 1}-{end or ''}")
                    line = None
                    for line in lines:
                        more = islice(lines, bgzf.MAX_BLOCK // len(line))
                        yield "\n".join([line, *more, ""]).encode()
                    if line is None and (start, end) == (0, None):
                        raise InputError(self.path, "does not match its index", "index it again")
        except (OSError, ValueError) as error:
            raise bgzf.damaged(f"{self.path} or its index") from error

    def _bcf_as_text(self, ranges: Ranges | None, genotypes: bool) -> Iterator[bytes | bytearray]:
        """bcftools runs as a child, since in this process it would take over standard output."""
        self._check_end()
        if ranges == {}:
            return
        command = [sys.executable, "-P", "-c", _BCFTOOLS_VIEW, "--no-header"]
        command += [] if genotypes else ["--drop-genotypes"]
        with scratch_folder() as folder, (folder / "regions.tsv").open("w") as listing:
            if ranges:
                for name, (start, end) in ranges.items():
                    print(name, start + 1, end or MAX_CONTIG_LENGTH, sep="\t", file=listing)
                listing.flush()
                command += ["--regions-file", listing.name]
            command.append(str(self.path.absolute()))
            pipes = subprocess.PIPE, subprocess.DEVNULL
            with subprocess.Popen(command, stdout=pipes[0], stderr=pipes[1]) as view:
                assert view.stdout
                while piece := view.stdout.read(bgzf.MAX_BLOCK):
                    yield piece
        if view.returncode:
            raise bgzf.damaged(self.path)


def _split_lines(whole_lines: bytearray) -> Text:
    data = np.frombuffer(whole_lines, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    lines = Text(data, starts, ends - (data[ends - 1] == ord("\r")))
    return lines[lines.lengths > 0]
