"""The reads of several sorted files over one span, as one stream."""

from collections.abc import Sequence

import numpy as np

from bcaller.formats.bam import records as bam
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.record_stream import RecordStream
from bcaller.formats.genome.regions import Span
from bcaller.native.inflate import Pieces
from bcaller.native.jit import Array, kernel, signed
from bcaller.native.memory import load_int32, move_bytes, store

# A merged record keeps its file's number in place of its index bin, which nothing here reads.
FILE_NUMBER_AT = bam.MAPPING_QUALITY_AT + 1
_OWN_CONTIG, _OTHER_CONTIG = 0, 1  # each file numbers contigs in its own way


def merged_stream(files: Sequence[ReadsFile], span: Span, batch_bytes: int) -> RecordStream:
    """A lone file's records are left as they are."""
    if len(files) == 1:
        return files[0].stream(span, batch_bytes)
    streams = [file.stream(span, batch_bytes // len(files) + 1) for file in files]
    bounds = (_OWN_CONTIG, span.start, span.end)
    return RecordStream(_pieces(streams), files[0].path, 2, bounds, batch_bytes)


def _pieces(streams: list[RecordStream]) -> Pieces:
    while unfinished := [stream for stream in streams if not stream.finished]:
        min(unfinished, key=lambda stream: stream.frontier).read_batch()
        complete = min(stream.frontier for stream in streams)
        ready = [stream.records[stream.records["start"] < complete] for stream in streams]
        starts, sizes = (
            np.concatenate([each[name] for each in ready]) for name in ("start", "size")
        )
        order, places = np.argsort(starts, kind="stable"), np.empty(len(sizes), np.int64)
        places[order] = np.cumsum(sizes[order], dtype=np.int64) - sizes[order]
        piece, first = np.empty(sizes.sum(dtype=np.int64), np.uint8), 0
        for number, (stream, records) in enumerate(zip(streams, ready, strict=True)):
            if len(records):
                _copy(piece, places[first : first + len(records)], stream.data, records, number)
                stream.keep(stream.records["start"] >= complete)
            first += len(records)
        yield piece


@kernel
def _copy(piece: Array, places: Array, data: Array, records: Array, file_number: int) -> None:
    for index in range(len(records)):
        record, place = records[index], places[index]
        source = signed(data.ctypes.data) + record["offset"]
        move_bytes(signed(piece.ctypes.data) + place, source, record["size"])
        contig = load_int32(piece, place + bam.CONTIG_AT)
        has_mate_here = load_int32(piece, place + bam.MATE_CONTIG_AT) == contig
        bam.put_int32(piece, place + bam.CONTIG_AT, _OWN_CONTIG)
        bam.put_int32(
            piece, place + bam.MATE_CONTIG_AT, _OWN_CONTIG if has_mate_here else _OTHER_CONTIG
        )
        store(piece, place + FILE_NUMBER_AT, np.uint16(file_number))
