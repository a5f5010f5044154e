"""Find where a sample's reads are, so that it is profiled there and not on stray reads between."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import NO_BASE_QUALITIES, USED, Selection, align

Found = TypeVar("Found")
Stratum = list[Span]
Selector = Callable[[int], Selection]  # by contig

BUDGET = 16_000_000  # bases of reads that are worth profiling
BATCH_BYTES = 1 << 19
INDEX_BIN = 1 << 14  # a seek lands at the start of one, and reads on from there
BIN_OFFSET = 128  # a cut this far into a bin needs no read from the bin before
SEEK_DISTANCE = 20_000  # reading on is cheaper than seeking, up to about one bin

_STRATA = 16
_CELL = 1024  # reads are summed by the cell that they start in; cells begin at BIN_OFFSET
_USEFUL_DEPTH, _FULL_DEPTH = (
    6,
    256,
)  # a cell tells little below the one, and no more above the other
_READING_COST = 1 / 8  # of a base that is only passed over
_DEEPEST_SHARE = 0.25  # of the bases; the cells that hold them set the sample's level
_STRAY = 1 / 8  # of that level
_TARGETS_PROBED, _LEAST_TARGETS, _ENRICHMENT = 64, 4, 2.5
_CELLS = np.dtype([("contig", np.int64), ("number", np.int64), ("bases", np.int64)])


class Places(NamedTuple):
    strata: list[Stratum]  # few reads lie between the spans of one, so it can be read straight on
    enriched: bool  # they are targets, far deeper than the genome around them


def share_out(
    budget: int,
    strata: list[Stratum],
    visit: Callable[[int, Stratum], tuple[Found, int, Stratum]],
    workers: Workers,
) -> Iterator[Found]:
    """Visit the strata until the budget is spent. What one leaves goes to the others.

    A visit is given its share, and returns what it found, what it spent and the spans left.
    """
    least = budget // 20
    while strata and budget > least:
        visits, strata = workers.map(partial(visit, max(budget // len(strata), 1)), strata), []
        for found, spent, left in visits:
            budget -= spent
            strata += [left] if left else []
            yield found


def find_places(
    reads: ReadsFile, chosen: Selector, targets: Regions | None, workers: Workers
) -> Places:
    """They depend on the reads alone, unless `targets` are far deeper than anything else found.

    So a shard of a genome or an exome is profiled as the whole is.
    """
    scout, strata = partial(_scout, reads, chosen), _whole_strata(reads)
    cells = _joined(list(share_out(BUDGET, strata, scout, workers)))
    nuclear = cells["contig"] != reads.reference.find("chrM")
    cells, enriched = cells[nuclear] if nuclear.any() else cells, False
    if targets is not None and len(targets) >= _LEAST_TARGETS:
        probes = [[span] for span in _probes(targets)]
        on_target = _joined(list(share_out(BUDGET // 4, probes, scout, workers)))
        if len(on_target) and _level(on_target) >= _ENRICHMENT * _level(cells):
            cells, strata, enriched = on_target, probes, True
    return Places(_runs(cells[cells["bases"] >= _STRAY * _level(cells)], strata, reads), enriched)


def _joined(parts: list[Array]) -> Array:
    cells = np.concatenate([np.empty(0, _CELLS), *parts])
    return cells[np.lexsort((cells["number"], cells["contig"]))]


def _level(cells: Array) -> int:
    """The bases in a cell of the deepest part of the sample."""
    deepest = np.sort(cells["bases"])[::-1]
    totals = np.cumsum(deepest)
    held = _DEEPEST_SHARE * min(deepest.sum(), BUDGET)
    return int(deepest[np.searchsorted(totals, held)]) if len(cells) else 0


def _cell_starts(numbers: Array) -> Array:
    return np.maximum(numbers * _CELL + BIN_OFFSET, 0)


def _probes(targets: Regions) -> Regions:
    """The cells of some of the targets, with the cell before, where their reads may start."""
    contigs, starts, ends = targets.table()[:: -(-len(targets) // _TARGETS_PROBED)].T
    firsts = (starts - BIN_OFFSET - _CELL // 4) // _CELL
    lasts = (np.minimum(ends, starts + INDEX_BIN) - BIN_OFFSET) // _CELL
    return Regions(np.column_stack([contigs, _cell_starts(firsts), _cell_starts(lasts + 1)]))


def _whole_strata(reads: ReadsFile) -> list[Stratum]:
    """The file's contigs, end to end, in about equal parts that are cheap to seek to."""
    contigs = np.array(reads.contigs, np.int64)
    offsets = np.cumsum([0, *(reads.reference.lengths[contig] for contig in reads.contigs)])
    even = offsets[-1] * np.arange(_STRATA) // _STRATA
    origins = offsets[np.searchsorted(offsets, even, "right") - 1]
    bins = (even - origins - BIN_OFFSET) // INDEX_BIN
    cuts = np.unique(origins + (bins * INDEX_BIN + BIN_OFFSET) * (bins > 0))
    edges = np.union1d(offsets, cuts)
    owners = np.searchsorted(offsets, edges[:-1], "right") - 1
    origins = offsets[owners]
    pieces = np.column_stack([contigs[owners], edges[:-1] - origins, edges[1:] - origins]).tolist()
    firsts = [*np.searchsorted(edges, cuts).tolist(), len(pieces)]
    return [
        [Span(*each) for each in pieces[low:high]] for low, high in pairwise(firsts) if low < high
    ]


def _runs(cells: Array, strata: list[Stratum], reads: ReadsFile) -> list[Stratum]:
    """Each stratum's cells, joined where near. A cell takes in the next, where its reads end."""
    if not len(cells):
        return []
    contigs, starts = cells["contig"], _cell_starts(cells["number"])
    ends = np.minimum(_cell_starts(cells["number"] + 2), np.array(reads.reference.lengths)[contigs])
    beginnings = [first.contig << 32 | first.start for first, *_ in strata]
    cuts = np.setdiff1d(np.searchsorted(contigs << 32 | starts, beginnings), [0, len(cells)])
    same_contig = contigs[1:] == contigs[:-1]
    ends[:-1] = np.where(same_contig, np.minimum(ends[:-1], starts[1:]), ends[:-1])
    begins = np.r_[True, ~same_contig | (starts[1:] - ends[:-1] > SEEK_DISTANCE)]
    begins[cuts] = True
    firsts = np.flatnonzero(begins)
    spans = np.column_stack([contigs[firsts], starts[firsts], ends[np.r_[firsts[1:] - 1, -1]]])
    parts = np.split(spans, np.searchsorted(firsts, cuts))
    return [[Span(*each) for each in part.tolist()] for part in parts]


def _scout(
    reads: ReadsFile, chosen: Selector, share: int, spans: Stratum
) -> tuple[Array, int, Stratum]:
    """Whole cells of `spans`, until they cost `share`."""
    found, spent = [], 0
    for index, span in enumerate(spans):
        for numbers, bases in _cell_bases(reads, chosen, span, int(share / _READING_COST)):
            cells = np.zeros(len(numbers), _CELLS)
            cells["contig"], cells["number"] = span.contig, numbers
            cells["bases"] = np.minimum(bases, _FULL_DEPTH * _CELL)
            useful = cells["bases"] * (bases >= _USEFUL_DEPTH * _CELL)
            costs = np.maximum(np.minimum(bases * _READING_COST, share).astype(np.int64), useful)
            totals = spent + np.cumsum(costs)
            taken = int(np.searchsorted(totals, share)) + 1
            found.append(cells[:taken])
            spent = int(totals[:taken][-1])
            if spent >= share:
                rest = span._replace(start=int(_cell_starts(numbers[taken - 1] + 1)))
                return _joined(found), spent, [rest] * (rest.start < rest.end) + spans[index + 1 :]
    return _joined(found), spent, []


def _cell_bases(
    reads: ReadsFile, chosen: Selector, span: Span, enough: int
) -> Iterator[tuple[Array, Array]]:
    """Cells and the bases of their usable reads. One with `enough` may be given before its end."""
    stream = reads.stream(span, BATCH_BYTES)
    numbers, bases = np.empty((2, 0), np.int64)
    while not stream.finished:
        stream.read_batch()
        if not len(records := stream.records):
            continue
        fates = align(stream.data, records, chosen(span.contig))[1]
        usable = ((fates == USED) | (fates == NO_BASE_QUALITIES)) & (records["start"] >= span.start)
        numbers = np.r_[numbers, (records["start"][usable].astype(np.int64) - BIN_OFFSET) // _CELL]
        bases = np.r_[bases, records["length"][usable]]
        stream.keep(np.zeros(len(records), np.bool_))
        if len(numbers):
            firsts = np.flatnonzero(np.diff(numbers, prepend=-2))
            numbers, bases = numbers[firsts], np.add.reduceat(bases, firsts)
            whole = len(numbers) - int(bases[-1] < max(enough + 8, _FULL_DEPTH * _CELL))
            if whole:
                yield numbers[:whole], bases[:whole]
            numbers, bases = numbers[whole:], bases[whole:]
    if len(numbers):
        yield numbers, bases
