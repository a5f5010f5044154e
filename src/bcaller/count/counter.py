"""Turn one sample's reads into evidence, a window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcaller.count.places import SEEK_DISTANCE
from bcaller.evidence import schema
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import BLOCK, GRID, Evidence, take
from bcaller.formats.bam.read_groups import choose_sample
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.record_stream import BATCH_BYTES
from bcaller.formats.genome.regions import Regions, Span
from bcaller.haplotypes.candidates import Rule, Wanted, list_candidates
from bcaller.haplotypes.loci import weigh_loci
from bcaller.haplotypes.pile import Window
from bcaller.native.jit import Array
from bcaller.pileup.alignments import FATES, Alignments, Selection, align
from bcaller.pileup.columns import Columns, depth_sums, reference_blocks, scan
from bcaller.pileup.filters import selection
from bcaller.pileup.indels import find_indels

# How far past a window each step must look for the window's own loci to be as they would be in
# any other: back to the marker before the first, and on to the end of the last.
_CANDIDATES_BEFORE, _CANDIDATES_AFTER = 896, 512
_READS_BEFORE, _READS_AFTER = 1152, 896
_COLUMNS_BEFORE, _COLUMNS_AFTER = 1472, 1280
_MAX_WINDOW = 128 * GRID


@dataclass(frozen=True)
class CountOptions:
    every_mismatch: bool = False  # a row for each base that any read shows, as the beta model needs
    complete: bool = (
        True  # with reference blocks, and rows for known alleles that plainly are absent
    )
    batch_bytes: int = BATCH_BYTES


class Counted(NamedTuple):
    evidence: Evidence
    fates: Array  # of the reads that start in the owned regions, by FATES
    depth: int  # summed over the targets


class Counter:
    """Safe to share among threads."""

    def __init__(self, reads: ReadsFile, profile: Profile, options: CountOptions) -> None:
        self.reads, self.profile, self.options = reads, profile, options
        choose_sample(reads.read_groups, profile.sample, reads.path)
        self._model = profile.error_model()

    def selection(self, contig: int) -> Selection:
        return selection(self.reads, self.profile.sample, self.profile.filters, contig)

    def count(
        self, regions: Regions, owned: Regions, wanted: Wanted, targets: Regions | None = None
    ) -> Counted:
        """Evidence for the loci that begin in `regions`: whole cells of the grid, on one contig."""
        parts, fates, depth = [], np.zeros(len(FATES), np.int64), 0
        chosen = self.selection(regions.contigs[0])
        for stretch in stretches(regions):
            for window, data, records in self._windows(stretch, regions):
                alignments, outcomes = align(data, records, chosen)
                starts = np.ascontiguousarray(records["start"])
                first, last = np.searchsorted(starts, owned.within(window).table()[:, 1:].T)
                for low, high in zip(first.tolist(), last.tolist(), strict=True):
                    fates += np.bincount(outcomes[low:high], minlength=len(FATES))
                if len(alignments.reads):
                    columns = self._scan(window, alignments)
                    parts.append(self._weigh(window, alignments, columns, wanted))
                    depth += depth_sums(columns, targets.within(window).table()) if targets else 0
        evidence = schema.concatenate(parts)
        return Counted(evidence.within(regions) if len(regions) > 1 else evidence, fates, depth)

    def _windows(self, stretch: Span, regions: Regions) -> Iterator[tuple[Span, Array, Array]]:
        """Windows that cover the reads of a stretch, each with all the records that it needs."""
        contig, start, end = stretch
        needed = Span(contig, max(start - _READS_BEFORE, 0), end + _READS_AFTER)
        stream = self.reads.stream(needed, self.options.batch_bytes)
        while start < end:
            stream.read_batch()
            complete = end if stream.finished else (stream.frontier - _READS_AFTER) // GRID * GRID
            starts = np.ascontiguousarray(stream.records["start"])
            reached = np.maximum.accumulate(stream.records["end"])
            while start < complete:
                first = int(np.searchsorted(reached, start - _READS_BEFORE, "right"))
                earliest = int(starts[first]) - _READS_AFTER if first < len(starts) else complete
                start = max(start, min(earliest, complete) // GRID * GRID)
                stop = min(start + _MAX_WINDOW, complete)
                if (
                    first < len(starts)
                    and start < stop
                    and regions.within(Span(contig, start, stop))
                ):
                    last = int(np.searchsorted(starts, stop + _READS_AFTER))
                    stop = min(
                        stop,
                        max(int(reached[max(last, 1) - 1]) + _READS_BEFORE, start) // GRID * GRID
                        + GRID,
                    )
                    yield Span(contig, start, stop), stream.data, stream.records[first:last]
                start = stop
            stream.discard_before(start - _READS_BEFORE)

    def _scan(self, span: Span, alignments: Alignments) -> Columns:
        contig, start, end = span
        origin = start - _COLUMNS_BEFORE
        bases = self.reads.reference.fetch(contig, origin, end + end % 2 + _COLUMNS_AFTER)
        return scan(alignments, bases, origin, self._model)

    def _weigh(
        self, span: Span, alignments: Alignments, columns: Columns, wanted: Wanted
    ) -> Evidence:
        (contig, start, end), model = span, self._model
        if contig == self.reads.reference.find("chrM"):  # whose depth is never the genome's
            model = model._replace(duplicated_depth=np.inf)
        events = find_indels(alignments, columns)
        bounds = (max(start - _CANDIDATES_BEFORE, 0), end + _CANDIDATES_AFTER)
        rows = list_candidates(
            columns,
            take(events, np.argsort(events["key"], kind="stable")),
            wanted.between(*bounds),
            bounds,
            Rule(self.options.every_mismatch, self.options.complete),
        )
        rows = take(rows, np.argsort(rows["locus"], kind="stable"))
        listed = len(rows)
        rows, likelihoods = weigh_loci(Window(alignments, columns, events, model), rows)
        if len(rows) > listed:
            rows = _sort_respelled(rows)
        own = slice(*np.searchsorted(rows["locus"], [start << 32, end << 32]))
        blocks = (
            reference_blocks(columns, start, end) if self.options.complete else np.empty(0, BLOCK)
        )
        return Evidence(rows[own], likelihoods, blocks)


def _sort_respelled(rows: Array) -> Array:
    """A new allele can give its locus the key of another, which then gives way to it."""
    aligned = rows["flags"] & schema.REALIGNED == 0
    rows = take(rows, np.lexsort((rows["key"], rows["pairs"], aligned, rows["locus"])))
    return take(rows, rows["pairs"] == rows["pairs"][np.searchsorted(rows["locus"], rows["locus"])])


def wanted_reach(span: Span) -> Span:
    """Where `Counter.count` needs the wanted alleles, to count `span`."""
    return Span(span.contig, max(span.start - _CANDIDATES_BEFORE, 0), span.end + _CANDIDATES_AFTER)


def stretches(regions: Regions) -> Iterator[Span]:
    """Regions of one contig, joined where they are near."""
    contigs, starts, ends = regions.table().T
    apart = starts[1:] - ends[:-1] > SEEK_DISTANCE
    for start, end in zip(starts[np.r_[True, apart]], ends[np.r_[apart, True]], strict=True):
        yield Span(int(contigs[0]), int(start), int(end))
