"""Find where a sample's reads are, so that it is profiled there and not on stray reads between."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import NO_BASE_QUALITIES, USED, select_reads
from bcaller.pileup.filters import SampleReads
from bcaller.pileup.windows import SEEK_DISTANCE

Stratum = list[Span]

BUDGET = 16_000_000  # bases of reads that are worth profiling
NOISE_BUDGET = 100_000_000  # and that are worth tallying, for a model of fractions
BATCH_BYTES = 1 << 19
_INDEX_BIN = 1 << 14  # a seek lands at the start of one, and reads on from there
_BIN_OFFSET = 256  # a window this far into a bin needs no read from the bin before

_STRATA = 16
_CELL = 1024  # reads are summed by the cell that they start in; cells begin at _BIN_OFFSET
_USEFUL_DEPTH, _FULL_DEPTH = 6, 256  # a cell tells little below one, and no more above the other
_THIN_DEPTH = 12  # thin coverage costs more in columns than in bases
_NOISE_DEPTHS = (400, 10_000)  # a tallied cell takes its depth from the budget, held to this range
_READING_COST = 1 / 8  # of a base that is only passed over
_DEEPEST_SHARE = 0.25  # of the bases; the cells that hold them set the sample's level
_STRAY = 1 / 8  # of that level
_TARGETS_PROBED, _LEAST_TARGETS, _ENRICHMENT = 64, 4, 2.5
_CELLS = np.dtype([("contig", np.int64), ("number", np.int64), ("bases", np.int64)])


@dataclass(frozen=True)
class Places:
    reference: Reference
    cells: Array  # those with reads, in order
    beginnings: Array  # of the strata that they were sought in, each as contig << 32 | start
    enriched: bool  # they are targets, far deeper than the genome around them

    def for_errors(self) -> Regions:
        bases, gaps = self.cells["bases"], np.diff(self._starts, append=0)
        columns = np.where((gaps > 0) & (gaps <= SEEK_DISTANCE), gaps, _CELL)
        costs = np.max([bases, columns, _THIN_DEPTH * np.minimum(bases, _CELL)], axis=0)
        return self._chosen(costs, BUDGET)

    def for_noise(self) -> Regions:
        least, most = (depth * _CELL for depth in _NOISE_DEPTHS)
        return self._chosen(self.cells["bases"].clip(least, most), NOISE_BUDGET)

    def share_out(self, regions: Regions) -> list[Regions]:
        """Parts for threads. No interval is cut."""
        table = regions.table()
        strata = self._strata(table[:, 0] << 32 | table[:, 1])
        return [Regions(part) for part in np.split(table, np.flatnonzero(np.diff(strata)) + 1)]

    @property
    def _starts(self) -> Array:
        return self.cells["contig"] << 32 | _cell_starts(self.cells["number"])

    def _strata(self, places: Array) -> Array:
        return np.searchsorted(self.beginnings, places, "right")

    def _chosen(self, costs: Array, budget: int) -> Regions:
        """The first cells of every stratum, to an even cost. Near ones are joined."""
        strata, before = self._strata(self._starts), np.cumsum(costs) - costs
        ahead = before - before[np.searchsorted(strata, strata)]
        order = np.argsort(ahead, kind="stable")
        affordable = np.cumsum(costs[order]) - costs[order] < budget
        chosen = np.sort(order[affordable | (ahead[order] == 0)])
        contigs, numbers = self.cells["contig"][chosen], self.cells["number"][chosen]
        # A cell takes in the next, where its reads end, unless that was passed over itself.
        is_cut = np.isin(self._starts[chosen] + _CELL, np.delete(self._starts, chosen))
        starts, ends = _cell_starts(numbers), _cell_starts(numbers + 2 - is_cut)
        is_near = (np.diff(contigs) == 0) & (np.diff(strata[chosen]) == 0)
        is_near &= starts[1:] - ends[:-1] <= SEEK_DISTANCE
        ends[:-1] = np.where(is_near, starts[1:], ends[:-1])
        ends = np.minimum(ends, np.array(self.reference.lengths)[contigs])
        return Regions(np.column_stack([contigs, starts, ends]))


def find_places(reads: SampleReads, targets: Regions | None, workers: Workers) -> Places:
    """They depend on the reads alone, unless `targets` are far deeper than anything else found.

    So a shard of a genome or an exome is profiled as the whole is.
    """
    strata = _whole_strata(reads)
    cells = _scout_strata(reads, strata, BUDGET, workers)
    nuclear = cells["contig"] != reads.reference.find("chrM")
    cells, enriched = cells[nuclear] if nuclear.any() else cells, False
    if targets is not None and len(targets) >= _LEAST_TARGETS:
        probes = [[span] for span in _probes(targets)]
        on_target = _scout_strata(reads, probes, BUDGET // 4, workers)
        if len(on_target) and _level(on_target) >= _ENRICHMENT * _level(cells):
            cells, strata, enriched = on_target, probes, True
    beginnings = np.array([first.contig << 32 | first.start for first, *_ in strata], np.int64)
    cells = cells[cells["bases"] >= _STRAY * _level(cells)]
    return Places(reads.reference, cells, beginnings, enriched)


def _scout_strata(
    reads: SampleReads, strata: list[Stratum], budget: int, workers: Workers
) -> Array:
    """Scout until the budget is spent. What one stratum leaves goes to the others."""
    least, found = budget // 20, []
    while strata and budget > least:
        visits = workers.map(partial(_scout, reads, max(budget // len(strata), 1)), strata)
        strata = []
        for cells, spent, left in visits:
            budget -= spent
            strata += [left] if left else []
            found.append(cells)
    return _joined(found)


def _joined(parts: list[Array]) -> Array:
    cells = np.concatenate([np.empty(0, _CELLS), *parts])
    return cells[np.lexsort((cells["number"], cells["contig"]))]


def _level(cells: Array) -> int:
    """The bases in a cell of the deepest part of the sample."""
    deepest = np.sort(np.minimum(cells["bases"], _FULL_DEPTH * _CELL))[::-1]
    totals = np.cumsum(deepest)
    held = _DEEPEST_SHARE * min(deepest.sum(), BUDGET)
    return int(deepest[np.searchsorted(totals, held)]) if len(cells) else 0


def _cell_starts(numbers: Array) -> Array:
    return np.maximum(numbers * _CELL + _BIN_OFFSET, 0)


def _probes(targets: Regions) -> Regions:
    """The cells of some of the targets, with the cell before, where their reads may start."""
    contigs, starts, ends = targets.table()[:: -(-len(targets) // _TARGETS_PROBED)].T
    firsts = (starts - _BIN_OFFSET - _CELL // 4) // _CELL
    lasts = (np.minimum(ends, starts + _INDEX_BIN) - _BIN_OFFSET) // _CELL
    return Regions(np.column_stack([contigs, _cell_starts(firsts), _cell_starts(lasts + 1)]))


def _whole_strata(reads: SampleReads) -> list[Stratum]:
    """The sample's contigs, end to end, in about equal parts that are cheap to seek to."""
    contigs = np.array(reads.contigs, np.int64)
    offsets = np.cumsum([0, *(reads.reference.lengths[contig] for contig in reads.contigs)])
    even = offsets[-1] * np.arange(_STRATA) // _STRATA
    origins = offsets[np.searchsorted(offsets, even, "right") - 1]
    bins = (even - origins - _BIN_OFFSET) // _INDEX_BIN
    cuts = np.unique(origins + (bins * _INDEX_BIN + _BIN_OFFSET) * (bins > 0))
    edges = np.union1d(offsets, cuts)
    owners = np.searchsorted(offsets, edges[:-1], "right") - 1
    origins = offsets[owners]
    pieces = np.column_stack([contigs[owners], edges[:-1] - origins, edges[1:] - origins]).tolist()
    firsts = [*np.searchsorted(edges, cuts).tolist(), len(pieces)]
    return [
        [Span(*each) for each in pieces[low:high]] for low, high in pairwise(firsts) if low < high
    ]


def _scout(reads: SampleReads, share: int, spans: Stratum) -> tuple[Array, int, Stratum]:
    """Whole cells of `spans`, until they cost `share`. Then that cost, and the spans left."""
    found, spent = [], 0
    enough = max(int(share / _READING_COST) + 8, _FULL_DEPTH * _CELL)
    for index, span in enumerate(spans):
        for numbers, bases in _cell_bases(reads, span, enough):
            cells = np.zeros(len(numbers), _CELLS)
            cells["contig"], cells["number"] = span.contig, numbers
            cells["bases"] = np.minimum(bases, enough)
            useful = np.minimum(bases, _FULL_DEPTH * _CELL) * (bases >= _USEFUL_DEPTH * _CELL)
            costs = np.maximum(np.minimum(bases * _READING_COST, share).astype(np.int64), useful)
            totals = spent + np.cumsum(costs)
            taken = int(np.searchsorted(totals, share)) + 1
            found.append(cells[:taken])
            spent = int(totals[:taken][-1])
            if spent >= share:
                rest = span._replace(start=int(_cell_starts(numbers[taken - 1] + 1)))
                return _joined(found), spent, [rest] * (rest.start < rest.end) + spans[index + 1 :]
    return _joined(found), spent, []


def _cell_bases(reads: SampleReads, span: Span, enough: int) -> Iterator[tuple[Array, Array]]:
    """Cells and the bases of their usable reads. One with `enough` may be given before its end."""
    stream, selection = reads.stream(span, BATCH_BYTES), reads.selection(span.contig)
    numbers, bases = np.empty((2, 0), np.int64)
    while not stream.finished:
        stream.read_batch()
        if not len(records := stream.records):
            continue
        outcomes = select_reads(stream.data, records, selection)[1]
        usable = (outcomes == USED) | (outcomes == NO_BASE_QUALITIES)
        usable &= records["start"] >= span.start
        numbers = np.r_[numbers, (records["start"][usable].astype(np.int64) - _BIN_OFFSET) // _CELL]
        bases = np.r_[bases, records["length"][usable]]
        stream.keep(np.zeros(len(records), np.bool_))
        if len(numbers):
            firsts = np.flatnonzero(np.diff(numbers, prepend=-2))
            numbers, bases = numbers[firsts], np.add.reduceat(bases, firsts)
            whole = len(numbers) - int(bases[-1] < enough)
            if whole:
                yield numbers[:whole], bases[:whole]
            numbers, bases = numbers[whole:], bases[whole:]
    if len(numbers):
        yield numbers, bases
