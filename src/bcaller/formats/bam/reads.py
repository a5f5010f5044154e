"""A sorted, indexed BAM or CRAM, read as bounded batches of raw BAM records."""

import hashlib
import os
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pysam

from bcaller.errors import InputError
from bcaller.formats.bam import cram
from bcaller.formats.bam import records as bam_records
from bcaller.formats.bam.header import tidy_header
from bcaller.formats.bam.index import check_bai, indexes_beside, is_bai
from bcaller.formats.bam.record_stream import BATCH_BYTES, STEP_BYTES, RecordStream, unsorted
from bcaller.formats.genome.reference import BASES, N, Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io import bgzf
from bcaller.formats.io.handles import Handles
from bcaller.formats.io.remote import Location, RemoteError, Url
from bcaller.native.hfile import source_failures
from bcaller.native.htslib import BamIndex, CramFile, HtslibError
from bcaller.native.inflate import Pieces, inflate_from
from bcaller.native.jit import Array
from bcaller.stopping import scratch_folder

Result = TypeVar("Result")

_MAX_DIGESTED = 1 << 22  # bases of a contig whose checksum is quick to compute
_CONNECTION = 3  # descriptors: a socket, and the pair that libcurl wakes itself with
_LETTERS = np.frombuffer(BASES.encode(), np.uint8)


def _no_index(path: Location) -> InputError:
    return InputError(
        path, "has no readable index", "sort it if need be, then run `samtools index`"
    )


def _attempt(action: Callable[[], Result]) -> Result:
    """A remote file that cannot be read is reported as that, and never as damaged."""
    with source_failures():
        return action()


class OpenReads:
    """What an open file tells before its first record."""

    def __init__(self, path: Location, file: pysam.AlignmentFile) -> None:
        self.header = tidy_header(path, file.header)
        self.is_bam, self.is_cram = file.is_bam, file.is_cram
        self.has_index, self.tell = file.has_index, file.tell


@contextmanager
def open_header(path: Location, opener: Callable[[], pysam.AlignmentFile]) -> Iterator[OpenReads]:
    """A file of aligned reads, with failures to read its header put in plain words."""
    try:
        if isinstance(path, Path) and not cram.is_cram(path):
            for index in indexes_beside(path, ("bai",)):
                check_bai(index)
        with source_failures(), opener() as file:
            yield OpenReads(path, file)
    except (OSError, ValueError, NotImplementedError) as error:
        if "truncated" in str(error):
            raise bgzf.damaged(path) from error
        if "unable to open index file" in str(error):
            raise _no_index(path) from error
        raise InputError(path, "is not a readable BAM or CRAM", "check the file") from error


class ReadsFile:
    """The header of a reads file, matched to a reference. Safe to share among threads."""

    def __init__(self, path: Location, reference: Reference, tags: bool = False) -> None:
        """Of a CRAM's tags only the read group is decoded, unless `tags` asks for all."""
        self.path, self.reference, self._tags = path, reference, tags
        # htslib looks along this path for sequences that the FASTA lacks, by default on the web.
        os.environ["REF_PATH"] = os.devnull
        self._address, self._index = str(path), None
        if isinstance(path, Url):
            self._connections = Handles(partial(path.open, "rb"), _CONNECTION)
            with self._bytes():  # so that a wrong URL is not reported as a missing index
                self._address, self._index = path.address, path.copy_index(self._folder)
            check_bai(self._index)
        elif path.is_file():
            self._index = self._find_index(path)
        header, self.is_cram = self._read_header()
        self.names = [line["SN"] for line in header.get("SQ", [])]
        self.read_groups: list[dict[str, str]] = header.get("RG", [])
        matched = reference.match({line["SN"]: line["LN"] for line in header.get("SQ", [])}, path)
        self._numbers = {matched[name]: at for at, name in enumerate(self.names) if name in matched}
        self._digests = {
            ours: (contig, digest.lower())
            for contig, ours in self._numbers.items()
            if self.is_cram
            and reference.lengths[contig] <= _MAX_DIGESTED
            and (digest := header["SQ"][ours].get("M5"))
        }
        try:
            self._load_index()
            self._check_index()
        except HtslibError as error:
            raise bgzf.damaged(path) from error

    def _find_index(self, path: Path) -> Path | None:
        is_cram = cram.is_cram(path)
        indexes = indexes_beside(path, ("crai", "bai") if is_cram else ("csi", "bai"))
        usable = [index for index in indexes if not (is_cram and is_bai(index))]
        if indexes and not usable:
            return cram.write_crai(path, self._folder)
        return next(iter(usable), None)

    @cached_property
    def _folder(self) -> Path:
        """For scratch files, as long as this object lasts."""
        lifetime = ExitStack()
        weakref.finalize(self, lifetime.close)
        return lifetime.enter_context(scratch_folder())

    def _load_index(self) -> None:
        """A BAM's is loaded once. htslib ties a CRAM's to the open file, so those are kept."""
        if not self.is_cram:
            self._bam_index = _attempt(partial(BamIndex, self._address, self._index))
            return
        fasta = self._reference_by_our_names()
        self._crams = Handles(
            partial(_attempt, partial(CramFile, self._address, self._index, fasta, self._tags)),
            1 + (_CONNECTION if isinstance(self.path, Url) else 1),
        )
        self._with_reads([])

    def _with_reads(self, contigs: list[int]) -> set[int]:
        """Those of this file's contigs on which its index places a read."""

        def ask_cram() -> set[int]:
            with self._crams.borrowed() as file:
                return file.with_reads(contigs)

        return _attempt(ask_cram) if self.is_cram else self._bam_index.with_reads(contigs)

    def _bytes(self) -> AbstractContextManager[Any]:
        return self._connections.borrowed() if isinstance(self.path, Url) else self.path.open("rb")

    def _open(self, **options: Any) -> pysam.AlignmentFile:
        return pysam.AlignmentFile(
            self._address, index_filename=str(self._index) if self._index else None, **options
        )

    def _check_index(self) -> None:
        """Refuse an index that ends where the placed reads do not. Copying changes file times."""
        stale = InputError(
            self.path, "does not match its index, or is corrupt", "run `samtools index` again"
        )
        try:
            if self.is_cram:
                matches = cram.index_is_complete(self.path, self._index)
            elif offset := self._bam_index.end_offset():
                following = bytearray()
                for block in self._inflate_from(offset):
                    following += block
                    if len(following) >= bam_records.POSITION_AT:
                        break
                contig = following[bam_records.CONTIG_AT : bam_records.POSITION_AT]
                matches = not following or int.from_bytes(contig, "little", signed=True) == -1
            else:  # it places no read, or was made by a tool that leaves that offset out
                with source_failures(), self._open() as file:
                    first = next(file, None)
                matches = (
                    first is None
                    or first.reference_id < 0
                    or bool(self._with_reads([first.reference_id]))
                )
        except RemoteError:
            raise
        except (InputError, OSError) as error:
            raise stale from error
        if not matches:
            raise stale

    def _check_digest(self, contig: int, digest: str) -> None:
        """A CRAM slice of several contigs has no checksum for htslib to verify; the header has.

        A contig with N is let through: it may be masked only where there are no reads.
        """
        bases = self.reference.fetch(contig, 0, self.reference.lengths[contig])
        ours = hashlib.md5(_LETTERS[bases].tobytes(), usedforsecurity=False).hexdigest()
        if ours != digest and N not in bases:
            raise self._undecodable()

    def _read_header(self) -> tuple[dict[str, Any], bool]:
        with open_header(self.path, lambda: _attempt(lambda: self._open(check_sq=False))) as file:
            header: dict[str, Any] = file.header.to_dict()
            is_cram, is_bam, indexed = file.is_cram, file.is_bam, file.has_index()
        order = header.get("HD", {}).get("SO")
        if not (is_bam or is_cram) or (not indexed and order in ("queryname", "unsorted")):
            raise unsorted(self.path)
        if not indexed:
            raise _no_index(self.path)
        return header, is_cram

    def _reference_by_our_names(self) -> str:
        """The FASTA as htslib should open it: with an index that uses this file's contig names."""
        path, names = self.reference.path, self.reference.names
        if all(self.names[ours] == names[contig] for contig, ours in self._numbers.items()):
            return str(path)
        places = [line.partition("\t")[2] for line in Path(f"{path}.fai").read_text().splitlines()]
        renamed = self._folder / "renamed.fai"
        renamed.write_text(
            "".join(
                f"{self.names[ours]}\t{places[contig]}\n" for contig, ours in self._numbers.items()
            )
        )
        return f"{path}##idx##{renamed}"

    @cached_property
    def contigs(self) -> list[int]:
        """The reference's contigs on which this file has reads."""
        filled = self._with_reads(list(self._numbers.values()))
        return sorted(contig for contig, ours in self._numbers.items() if ours in filled)

    def require_all_contigs(self) -> None:
        """Refuse a file with reads on contigs that the reference lacks: they would be lost."""
        known = set(self._numbers.values())
        others = [number for number in range(len(self.names)) if number not in known]
        if others and (stray := [self.names[each] for each in sorted(self._with_reads(others))]):
            raise InputError(
                self.path,
                f"has reads on contigs that {self.reference.path} lacks, "
                f"such as {stray[0]} ({len(stray)} in all)",
                "use the FASTA that they were aligned to, or choose regions with -r or -R",
            )

    def stream(self, span: Span, batch_bytes: int = BATCH_BYTES) -> RecordStream:
        """The reads that overlap `span`."""
        ours = self.own_span(span)
        bounds = ours.contig, ours.start, ours.end
        return RecordStream(self.pieces(ours), self.path, len(self.names), bounds, batch_bytes)

    def own_span(self, span: Span) -> Span:
        """A span of the reference, with this file's number for its contig; -1 if it has none."""
        return span._replace(contig=self._numbers.get(span.contig, -1))

    def pieces(self, span: Span) -> Pieces:
        """Uncompressed BAM, from the first record that may overlap a span of this file's contig."""
        if span.contig == -1:
            return
        try:
            if self.is_cram:
                for piece in self._decode(span):
                    if len(piece) and (unchecked := self._digests.get(span.contig)):
                        self._check_digest(*unchecked)
                        self._digests.pop(span.contig, None)
                    yield piece
                return
            offset = self._bam_index.first_offset(*span)
        except HtslibError as error:
            raise self._undecodable() if self.is_cram else bgzf.damaged(self.path) from error
        if offset is not None:
            yield from self._inflate_from(offset)

    def _decode(self, span: Span) -> Generator[Array]:
        with self._crams.borrowed() as file:
            pieces = file.decode(*span, STEP_BYTES)
            while (piece := _attempt(lambda: next(pieces, None))) is not None:
                yield piece

    def _inflate_from(self, offset: int) -> Pieces:
        with self._bytes() as handle:
            yield from inflate_from(handle, offset, self.path)

    def _undecodable(self) -> InputError:
        return InputError(
            self.path,
            f"cannot be decoded with {self.reference.path}: "
            "the sequences' checksums differ, or it is corrupt",
            "give the very FASTA that it was written with",
        )
