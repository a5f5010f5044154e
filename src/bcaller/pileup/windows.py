"""The one loop over reads: a sample's pileup, a window at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcaller.formats.bam.record_stream import BATCH_BYTES, RecordStream
from bcaller.formats.genome.alleles import MAX_DELETED, SHORT_LENGTH, SHORT_SHIFT
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.records import take
from bcaller.native.jit import Array
from bcaller.pileup.alignments import OUTCOMES, UNMAPPED, Alignments, select_reads
from bcaller.pileup.blocks import GRID
from bcaller.pileup.columns import Columns, scan
from bcaller.pileup.error_model import ErrorModel
from bcaller.pileup.filters import SampleReads
from bcaller.pileup.indels import EDGE, MAX_CLIP, find_indels

SEEK_DISTANCE = 20_000  # reading on is cheaper than seeking, up to about one bin of the index
# A read bears on a position this far from its aligned bases: by an indel in its clip, which may
# then be shifted left through a repeat.
_READ_BEFORE, _READ_AFTER = MAX_CLIP + SHORT_LENGTH, MAX_CLIP + SHORT_LENGTH + SHORT_SHIFT
# Deep reads are held until a window is long beside its margins, which the next one piles up again.
_WORTHWHILE_WINDOW, _WORTHWHILE_BYTES = 12 * GRID, 1 << 25


class Pileup(NamedTuple):
    """All that the reads show over a window and its margins."""

    alignments: Alignments
    columns: Columns
    events: Array  # the reads' indels
    model: ErrorModel
    unmapped: Array  # the records of unmapped reads, which lie with their mates


class Window(NamedTuple):
    span: Span
    pileup: Pileup
    records: Array  # every read, used or not
    outcomes: Array  # for each, an index of OUTCOMES

    def outcomes_in(self, regions: Regions) -> Array:
        """How many of the reads that start in the window and in `regions` had each outcome."""
        starts, totals = np.ascontiguousarray(self.records["start"]), np.zeros(len(OUTCOMES), int)
        for low, high in np.searchsorted(starts, regions.within(self.span).table()[:, 1:]).tolist():
            totals += np.bincount(self.outcomes[low:high], minlength=len(OUTCOMES))
        return totals


class Layout(NamedTuple):
    before: int  # the margins over which a window's pileup is whole
    after: int
    longest: int = 128 * GRID
    batch_bytes: int = BATCH_BYTES
    seek_distance: int = SEEK_DISTANCE


def windows(
    reads: SampleReads, regions: Regions, model: ErrorModel, layout: Layout
) -> Iterator[Window]:
    """Windows over the reads of `regions`, on one contig. They are cut only at the GRID.

    Where they are cut depends on the batches, so nothing that is made from them may.
    """
    selection = reads.selection(regions.contigs[0])
    before, after = layout.before + _READ_BEFORE, layout.after + _READ_AFTER
    for stretch in _stretches(regions, layout.seek_distance):
        needed = Span(stretch.contig, max(stretch.start - before, 0), stretch.end + after)
        stream = reads.stream(needed, layout.batch_bytes)
        for span, records in _cut(stream, stretch, regions, (before, after), layout):
            alignments, outcomes = select_reads(stream.data, records, selection)
            origin, end = span.start - before - EDGE, span.end + after + EDGE + MAX_DELETED
            bases = reads.reference.fetch(span.contig, origin, end + (end - origin) % 2)
            columns = scan(alignments, bases, origin, model)
            events, unmapped = find_indels(alignments, columns), take(records, outcomes == UNMAPPED)
            pileup = Pileup(alignments, columns, events, model, unmapped)
            yield Window(span, pileup, records, outcomes)
            del alignments, pileup  # before the next ones are made


def _stretches(regions: Regions, seek_distance: int) -> Iterator[Span]:
    contigs, starts, ends = regions.table().T
    apart = starts[1:] - ends[:-1] > seek_distance
    for start, end in zip(starts[np.r_[True, apart]], ends[np.r_[apart, True]], strict=True):
        yield Span(int(contigs[0]), int(start), int(end))


def _cut(
    stream: RecordStream, stretch: Span, regions: Regions, reach: tuple[int, int], layout: Layout
) -> Iterator[tuple[Span, Array]]:
    """The parts of a stretch that are near reads and in `regions`, each with the reads in reach."""
    (contig, start, end), (before, after) = stretch, reach
    while start < end:
        stream.read_batch()
        complete = end if stream.finished else min((stream.frontier - after) // GRID * GRID, end)
        is_short = complete < min(start + _WORTHWHILE_WINDOW, end)
        if is_short and stream.size < min(_WORTHWHILE_BYTES, 8 * layout.batch_bytes):
            continue
        starts = np.ascontiguousarray(stream.records["start"])
        reached = np.maximum.accumulate(stream.records["end"])
        while start < complete:
            first = int(np.searchsorted(reached, start - before, "right"))
            if first == len(starts):
                start = complete
                break
            start = min(max(start, (int(starts[first]) - after) // GRID * GRID), complete)
            stop = min((start + layout.longest) // GRID * GRID, complete)
            if wanted := regions.within(Span(contig, start, stop)):
                span = wanted.span
                first = int(np.searchsorted(reached, span.start - before, "right"))
                last = int(np.searchsorted(starts, span.end + after))
                if first < last:
                    covered = (int(reached[last - 1]) + before) // GRID * GRID + GRID
                    yield span._replace(end=min(span.end, covered)), stream.records[first:last]
            start = stop
        stream.discard_before(start - before)
