"""A CRAM's index, and whether it reaches the last reads, by the CRAM specification's layouts."""

import gzip
import logging
import zlib
from pathlib import Path
from typing import Any

import pysam
from pysam.utils import SamtoolsError

from bcaller.formats.io import bgzf
from bcaller.formats.io.remote import Location

_VERSION_AT, _FIRST_CONTAINER = 4, 26
_NO_CONTIG = b"\xff" * 4  # how -1 begins, in a container of unplaced reads and in the end marker

log = logging.getLogger(__name__)


def is_cram(path: Path) -> bool:
    with path.open("rb") as handle:
        return handle.read(4) == b"CRAM"


def write_crai(path: Path, folder: Path) -> Path:
    """For a CRAM that has only a BAI, as Picard and GATK write it and htslib cannot read it."""
    log.info("%s has only a BAI, so it is indexed again; `samtools index` would save that", path)
    index = folder / "reads.crai"
    try:
        pysam.index("-o", str(index), str(path.absolute()))
    except SamtoolsError as error:
        raise bgzf.damaged(path) from error
    return index


def _integer(handle: Any, most: int = 4) -> int:
    """Read an ITF8, or with `most` 8 an LTF8. The value is right below 2^28."""
    (first,) = handle.read(1)
    more = min(8 - (first ^ 0xFF).bit_length(), most)
    return int.from_bytes(bytes([first & 0x7F >> more]) + handle.read(more), "big")


def index_is_complete(path: Location, index: Path | None) -> bool:
    """Whether no placed reads follow the last container that the .crai lists."""
    with path.open("rb") as handle:
        version = handle.read(_FIRST_CONTAINER)[_VERSION_AT]
        if index is None or version not in (2, 3):
            return True
        try:
            offsets = gzip.decompress(index.read_bytes()).split()[3::6]
            handle.seek(max(map(int, offsets), default=_FIRST_CONTAINER))
            size = int.from_bytes(handle.read(4), "little")
            for most in (4, 4, 4, 4, 8, 8, 4):  # contig, start, span, then four counts
                _integer(handle, most)
            for _ in range(_integer(handle)):  # where its slices begin
                _integer(handle)
        except (ValueError, EOFError, OverflowError, gzip.BadGzipFile, zlib.error):
            return False
        handle.seek(size + 4 * (version == 3), 1)  # version 3 adds a checksum
        return handle.read(8)[4:] == _NO_CONTIG
