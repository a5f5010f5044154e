"""Measure a sample's profile on a few windows, spread over the genome wherever it has reads."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

import numpy as np

from bcaller.count import alignments as fates
from bcaller.count.alignments import MAX_BASE_QUALITY, Alignments, Selection, align
from bcaller.count.columns import CONFIDENCE_SCALE, Columns, scan
from bcaller.count.error_model import ErrorModel, build_error_model
from bcaller.count.indels import find_indels
from bcaller.count.profile import Profile, rounded
from bcaller.count.rates import (
    STATED_ERRORS,
    fit_artefacts,
    fit_base_errors,
    fit_depth,
    fit_indel_errors,
)
from bcaller.count.repeats import MAX_COPIES, MAX_UNIT
from bcaller.count.sample import ReadFilters, selection
from bcaller.count.tally import MAX_DEPTH, count_clusters, tally_bases, tally_repeats
from bcaller.errors import InputError
from bcaller.formats.read_groups import choose_sample
from bcaller.formats.reads import ReadsFile
from bcaller.formats.record_stream import RecordStream
from bcaller.formats.reference import N
from bcaller.formats.regions import Span
from bcaller.jit import Array
from bcaller.parallel import Workers

BUDGET = 16_000_000  # bases of reads
_STRATA = 16
_THIN_DEPTH = 12
_MAX_WINDOW = 1 << 16
_INDEX_BIN = 1 << 14  # a seek lands at the start of one, however deep it is
_BATCH_BYTES = 1 << 19
_MARGIN = 512  # columns beyond a window, so that its indels can be left-aligned
_LONG_READ, _NOISY = 1000, 0.01
_MIN_COMPARED = 100  # columns, before the reference is doubted

log = logging.getLogger(__name__)


@dataclass
class _Tally:
    fates: Array = field(default_factory=lambda: np.zeros(len(fates.FATES), np.int64))
    depths: Array = field(default_factory=lambda: np.zeros(MAX_DEPTH + 1, np.int64))
    # [quality, kind, reference base, base read], at columns where the other reads match
    bases: Array = field(
        default_factory=lambda: np.zeros((MAX_BASE_QUALITY + 1, 4, 4, 5), np.int64)
    )
    repeats: list[Array] = field(default_factory=list)
    total_depth: int = 0
    read_bases: int = 0
    clusters: int = 0
    compared: int = 0  # covered columns whose reference base is known
    differing: int = 0

    def add(self, other: "_Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def survey(
    reads: ReadsFile,
    sample: str | None,
    filters: ReadFilters,
    workers: Workers,
    strata: list[list[Span]],
) -> Profile:
    """The result depends on the reads alone: not on regions, threads or the file's format."""
    name = choose_sample(reads.read_groups, sample, reads.path)
    chosen, tally, budget = partial(selection, reads, name, filters), _Tally(), BUDGET
    while strata and budget > BUDGET // 20:  # what empty strata leave goes to the others
        share = budget // len(strata)
        visits = workers.map(partial(_visit_run, reads, share, chosen), _runs(strata))
        results = list(chain.from_iterable(visits))
        strata = [left for _, _, left in results if left]
        for part, spent, _ in results:
            tally.add(part)
            budget -= spent
    _check(reads, tally)
    base_errors, damage = fit_base_errors(tally.bases)
    profile = Profile(
        sample=name,
        filters=filters,
        reads_seen=int(tally.fates.sum()),
        read_length=round(tally.read_bases / max(int(tally.fates[fates.USED]), 1), 1),
        mean_depth=round(tally.total_depth / max(int(tally.depths[1:].sum()), 1), 3),
        duplicated_depth=fit_depth(tally.depths),
        artefacts=fit_artefacts(tally.clusters, tally.depths),
        base_errors=rounded(base_errors),
        damage=rounded(damage),
        indel_errors=rounded(fit_indel_errors(tally.repeats)),
    )
    if profile.read_length > _LONG_READ and profile.indel_errors[1][1] > _NOISY / 4:
        log.warning(
            "%s: these long reads are too error-prone for this model; expect many false indels",
            reads.path,
        )
    return profile


def strata_of(reads: ReadsFile) -> list[list[Span]]:
    """The contigs with reads, end to end, in equal parts."""
    lengths = [reads.reference.lengths[contig] for contig in reads.contigs]
    offsets = np.cumsum([0, *lengths]).tolist()
    edges = [offsets[-1] * part // _STRATA for part in range(_STRATA + 1)]
    strata = [
        [
            Span(contig, max(low, start) - start, min(high, end) - start)
            for contig, (start, end) in zip(reads.contigs, pairwise(offsets), strict=True)
            if max(low, start) < min(high, end)
        ]
        for low, high in pairwise(edges)
    ]
    return [spans for spans in strata if spans]


def _runs(strata: list[list[Span]]) -> list[list[list[Span]]]:
    """Strata that begin so near each other that reading on costs less than seeking."""
    runs = [[strata[0]]]
    for before, spans in pairwise(strata):
        if before[0].contig != spans[0].contig or spans[0].start - before[0].start > _INDEX_BIN:
            runs.append([])
        runs[-1].append(spans)
    return runs


def _visit_run(
    reads: ReadsFile, share: int, chosen: Callable[[int], Selection], run: list[list[Span]]
) -> list[tuple[_Tally, int, list[Span]]]:
    first = run[0][0]
    stream = reads.stream(first._replace(end=run[-1][0].end), _BATCH_BYTES)
    return [_visit(reads, stream, spans, share, chosen) for spans in run]


def _visit(
    reads: ReadsFile,
    stream: RecordStream,
    spans: list[Span],
    share: int,
    chosen: Callable[[int], Selection],
) -> tuple[_Tally, int, list[Span]]:
    """Tally `spans` until `share` bases are read. Also returns those, and the spans left.

    `stream` covers the first span.
    """
    tally, spent = _Tally(), 0
    for index, span in enumerate(spans):
        stream = reads.stream(span, _BATCH_BYTES) if index else stream
        for window, data, records, bases in _windows(stream, span, share - spent):
            alignments, outcomes = align(data, records, chosen(span.contig))
            starts_here = records["start"] >= window.start
            tally.fates += np.bincount(outcomes[starts_here], minlength=len(fates.FATES))
            tally.read_bases += int(
                (records["length"] * (starts_here & (outcomes == fates.USED))).sum()
            )
            _tally_window(tally, reads, window, alignments)
            spent += bases
            if spent >= share:
                rest = [span._replace(start=window.end)] if window.end < span.end else []
                return tally, spent, rest + spans[index + 1 :]
    return tally, spent, []


def _windows(
    stream: RecordStream, span: Span, share: int
) -> Iterator[tuple[Span, Array, Array, int]]:
    """Windows that begin at a read, their records, and what they take from the budget."""
    start = span.start
    while share > 0:
        stream.discard_before(start)
        records = stream.records
        ahead = records[slice(*np.searchsorted(records["start"], [start, span.end]))]
        totals = np.cumsum(np.maximum(ahead["length"], 1))
        last = int(np.searchsorted(totals, share))
        end = min(int(ahead["start"][0]) + _MAX_WINDOW, span.end) if len(ahead) else span.end
        end = min(end, int(ahead["start"][last]) + 1) if last < len(ahead) else end
        if stream.frontier < end:
            stream.read_batch()
            continue
        if not len(ahead):
            return
        bases = int(totals[np.searchsorted(ahead["start"], end) - 1])
        window = Span(span.contig, int(ahead["start"][0]), end)
        # Thin coverage costs more in columns than in bases, and tells little.
        bases = max(bases, end - window.start, _THIN_DEPTH * min(bases, end - window.start))
        yield window, stream.data, records[: np.searchsorted(records["start"], end)], bases
        share, start = share - bases, end


def _stated_model() -> ErrorModel:
    indel_errors = np.full((MAX_UNIT + 1, MAX_COPIES + 1), 1e-4)
    return build_error_model(STATED_ERRORS, np.zeros((4, 4)), indel_errors, 1.0, np.inf)


def _tally_window(tally: _Tally, reads: ReadsFile, window: Span, alignments: Alignments) -> None:
    contig, start, end = window
    origin, size, model = start - _MARGIN, (end - start + 1) // 2 * 2 + 2 * _MARGIN, _stated_model()
    columns = scan(alignments, reads.reference.fetch(contig, origin, origin + size), origin, model)
    events = find_indels(alignments, columns)
    tally.total_depth += tally_bases(
        tally.bases, tally.depths, alignments, columns, (start, end), model
    )
    tally.clusters += count_clusters(columns, events, (start, end))
    tally.repeats.append(tally_repeats(alignments, columns, events, (start, end)))
    _compare_columns(tally, columns, slice(start - origin, end - origin))


def _compare_columns(tally: _Tally, columns: Columns, part: slice) -> None:
    """A column differs if its mismatches outweigh twice what all its fragments could confirm."""
    confidence = columns.confidence[part]
    compared = (confidence > 0) & (columns.bases[part] != N)
    noisy = np.flatnonzero(compared & columns.noisy[part])
    against = columns.mismatches[part][noisy].sum(axis=1) * CONFIDENCE_SCALE
    tally.compared += int(np.count_nonzero(compared))
    tally.differing += int(np.count_nonzero(against > 2 * confidence[noisy]))


def _check(reads: ReadsFile, tally: _Tally) -> None:
    if tally.compared >= _MIN_COMPARED and 2 * tally.differing > tally.compared:
        raise InputError(
            reads.path,
            f"has reads that differ from {reads.reference.path} "
            f"at {tally.differing / tally.compared:.0%} of positions",
            "use the FASTA that they were aligned to",
        )
    if tally.fates[fates.NO_BASE_QUALITIES] and not tally.fates[fates.USED]:
        raise InputError(
            reads.path, "has no base qualities", "supply one with --default-base-quality"
        )
