"""Turn deep reads into tallies, holding little more than the reads over one position."""

from collections.abc import Iterator

import numpy as np

from bcaller.count.counter import stretches
from bcaller.count.places import BIN_OFFSET, INDEX_BIN
from bcaller.evidence.schema import CHUNK, take
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.record_stream import BATCH_BYTES
from bcaller.formats.genome.alleles import ALLELE_FIELDS, vcf_positions
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array
from bcaller.pileup.alignments import FATES, Alignments, align
from bcaller.pileup.columns import Columns
from bcaller.pileup.filters import ReadFilters, selection
from bcaller.pileup.indels import find_indels
from bcaller.pileup.tallies import CELLS, INDEL, Tallies
from bcaller.pileup.votes import REACH, Scene, count_votes

_MAX_WINDOW = 1 << 15
_MARGIN = 512  # of reference beyond the reads, so that their indels can be left-aligned
_READS_BEYOND = REACH + 2
_PARTS = 256


def parts(regions: Regions) -> list[Regions]:
    """What a thread takes at a time: short enough that a small panel is shared out too."""
    size = min(regions.bases // _PARTS // INDEX_BIN * INDEX_BIN + INDEX_BIN, CHUNK)
    shift = size - BIN_OFFSET
    cells = Regions(regions.table() + np.array([0, shift, shift])).cells(size)
    return [
        regions.within(Span(contig, start - shift, end - shift)) for contig, start, end in cells
    ]


class DeepCounter:
    """Safe to share among threads."""

    def __init__(
        self, reads: ReadsFile, sample: str, filters: ReadFilters, batch_bytes: int = BATCH_BYTES
    ) -> None:
        self.reads, self._sample, self._filters = reads, sample, filters
        self._batch_bytes = batch_bytes

    def tallies(self, regions: Regions, fates: Array | None = None) -> Iterator[Tallies]:
        """Of regions on one contig, in order. `fates` gains those of the reads that start there."""
        chosen = selection(self.reads, self._sample, self._filters, regions.contigs[0])
        for stretch in stretches(regions):
            for window, data, records in self._windows(stretch):
                if not (wanted := regions.within(window)):
                    continue
                alignments, outcomes = align(data, records, chosen)
                if fates is not None:
                    own = wanted.contains(window.contig, records["start"])
                    fates += np.bincount(outcomes[own], minlength=len(FATES))
                if len(alignments.reads):
                    (span,) = wanted.cells(1 << 31)
                    yield self._tally(span, alignments, records).within(wanted)

    def _windows(self, stretch: Span) -> Iterator[tuple[Span, Array, Array]]:
        contig, start, end = stretch
        needed = Span(contig, max(start - _READS_BEYOND, 0), end + _READS_BEYOND)
        stream = self.reads.stream(needed, self._batch_bytes)
        while start < end:
            stream.read_batch()
            complete = min(stream.frontier - _READS_BEYOND, end)
            starts = np.ascontiguousarray(stream.records["start"])
            reached = np.maximum.accumulate(stream.records["end"])
            while start < complete:
                first = int(np.searchsorted(reached, start - _READS_BEYOND))
                earliest = int(starts[first]) - _READS_BEYOND if first < len(starts) else complete
                start = max(start, min(earliest, complete))
                stop = min(start + _MAX_WINDOW, complete)
                if start < stop:
                    last = int(np.searchsorted(starts, stop + _READS_BEYOND))
                    yield Span(contig, start, stop), stream.data, stream.records[first:last]
                start = stop
            stream.discard_before(start - _READS_BEYOND)

    def _tally(self, span: Span, alignments: Alignments, records: Array) -> Tallies:
        contig, start, end = span
        origin = int(alignments.reads["start"][0]) - _MARGIN
        last = int(alignments.reads["end"].max()) + _MARGIN
        bases = self.reads.reference.fetch(contig, origin, last)
        events = find_indels(alignments, _bare_columns(origin, bases))
        distinct = take(events, np.unique(events["key"], return_index=True)[1])
        places = vcf_positions(distinct)
        distinct = take(distinct, (start <= places) & (places < end))
        indels = np.zeros(len(distinct), INDEL)
        for name, _ in ALLELE_FIELDS:
            indels[name] = distinct[name]
        scene = Scene(alignments, records, events, bases, origin)
        positions, counts, indels["counts"] = count_votes(scene, start, end, indels)
        return Tallies(
            contig, positions, counts, take(indels, indels["counts"][:, :CELLS, 1].sum(1) > 0)
        )


def _bare_columns(origin: int, bases: Array) -> Columns:
    """The reference alone, which is all that `find_indels` looks at."""
    table = np.empty((0, 4), np.int32)
    return Columns(origin, bases, table, np.empty(0, np.int32), table, np.empty(0, np.bool_))
