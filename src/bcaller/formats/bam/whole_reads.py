"""A BAM in any order, read from start to end; or a sorted, indexed BAM or CRAM, by regions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pysam

from bcaller.errors import InputError
from bcaller.formats.bam import records as bam
from bcaller.formats.bam.reads import ReadsFile, open_header
from bcaller.formats.bam.record_stream import BATCH_BYTES, RecordStream
from bcaller.formats.genome.reference import MAX_CONTIG_LENGTH, Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io.remote import Location, Url
from bcaller.formats.tables.sorting import Keyed
from bcaller.formats.tables.text import Text
from bcaller.native.htslib import UNPLACED
from bcaller.native.inflate import Pieces, inflate_from
from bcaller.native.jit import Array, kernel

INDEX_WINDOW = 1 << 14  # regions closer than this would read the same bytes twice


class WholeReads:
    """Records keep all their tags, and the file's own contig numbers."""

    def __init__(self, path: Location, reference: Reference | None = None) -> None:
        self.path, self._reference = path, reference
        address = path.address if isinstance(path, Url) else str(path)
        with open_header(path, lambda: pysam.AlignmentFile(address, check_sq=False)) as file:
            self.header: pysam.AlignmentHeader = file.header
            self.fields: dict[str, Any] = file.header.to_dict()
            self._is_cram = file.is_cram
            if not (file.is_bam or file.is_cram):
                raise InputError(path, "is SAM text", "convert it with `samtools view -b`")
            self._first_record = 0 if file.is_cram else file.tell()
        if self._is_cram and not reference:
            raise InputError(path, "is a CRAM", "give its FASTA with -f")
        if reference:
            reference.match({line["SN"]: line["LN"] for line in self.fields.get("SQ", [])}, path)

    @property
    def is_sorted(self) -> bool:
        return self._is_cram or self.fields.get("HD", {}).get("SO") == "coordinate"

    def indexed(self) -> ReadsFile:
        if not self._reference:
            raise InputError(self.path, "is to be read by regions", "give its FASTA with -f")
        return ReadsFile(self.path, self._reference, tags=True)

    def stream(self, batch_bytes: int = BATCH_BYTES) -> RecordStream:
        return self.stream_of(self._cram_pieces() if self._is_cram else self._pieces(), batch_bytes)

    def stream_of(self, pieces: Pieces, batch_bytes: int = BATCH_BYTES) -> RecordStream:
        """Any of this file's records, in any order, as a stream."""
        return RecordStream(pieces, self.path, self.header.nreferences, batch_bytes=batch_bytes)

    def _pieces(self) -> Pieces:
        with self.path.open("rb") as handle:
            yield from inflate_from(handle, self._first_record, self.path)  # type: ignore[arg-type]

    def _cram_pieces(self) -> Pieces:
        file = self.indexed()
        file.require_all_contigs()
        contigs = sorted(file.own_span(Span(contig, 0, 0)).contig for contig in file.contigs)
        for contig in (*contigs, UNPLACED):
            yield from file.pieces(Span(contig, 0, MAX_CONTIG_LENGTH))


def batches(stream: RecordStream) -> Iterator[tuple[Array, Array]]:
    """Each batch's bytes and records, which last until the next is asked for."""
    while not stream.finished:
        stream.read_batch()
        if len(stream.records):
            yield stream.data, stream.records
        stream.keep(np.zeros(len(stream.records), np.bool_))


def rows_of(data: Array, records: Array) -> Text:
    return Text(data, records["offset"].copy(), records["offset"] + records["size"])


def by_place(rows: Text) -> Keyed:
    """BAM records with the keys that sort them by coordinate."""
    return Keyed(places(rows.data, rows.starts + bam.CONTIG_AT), rows)


@kernel
def places(data: Array, offsets: Array) -> Array:
    result = np.empty(len(offsets), np.int64)
    for row in range(len(offsets)):
        result[row] = bam.place_at(data, offsets[row])
    return result
