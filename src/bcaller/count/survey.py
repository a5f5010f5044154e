"""Measure a sample's profile on a few windows of the places where it has reads."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bcaller.count.error_counts import MAX_DEPTH, count_clusters, tally_bases, tally_repeats
from bcaller.count.places import BATCH_BYTES, BUDGET, Places, Selector, Stratum, share_out
from bcaller.count.rates import (
    STATED_ERRORS,
    fit_artefacts,
    fit_base_errors,
    fit_depth,
    fit_indel_errors,
)
from bcaller.errors import InputError
from bcaller.evidence.profile import Profile, rounded
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.bam.record_stream import RecordStream
from bcaller.formats.genome.reference import N
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup import alignments as fates
from bcaller.pileup.alignments import MAX_BASE_QUALITY, Alignments, align
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_sums, known_bases, scan
from bcaller.pileup.error_model import ErrorModel, build_error_model
from bcaller.pileup.filters import ReadFilters, selection
from bcaller.pileup.indels import find_indels
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT

_THIN_DEPTH = 12
_MAX_WINDOW = 1 << 16
_BREADTH, _SHEARED = 0.7, 0.2  # shares of the columns covered, and of possible starts seen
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
    starts: int = 0  # distinct ones
    target_depth: int = 0
    target_bases: int = 0
    known: int = 0  # columns whose reference base is known
    compared: int = 0  # those that are covered too
    differing: int = 0

    def add(self, other: "_Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def survey(
    reads: ReadsFile,
    sample: str,
    filters: ReadFilters,
    places: Places,
    targets: Regions | None,
    workers: Workers,
) -> Profile:
    """The result does not depend on threads or the format. `targets` only set `target_depth`."""
    visit = partial(_visit, reads, partial(selection, reads, sample, filters), targets)
    tally = _Tally()
    for part in share_out(BUDGET, places.strata, visit, workers):
        tally.add(part)
    _check(reads, tally)
    base_errors, damage = fit_base_errors(tally.bases)
    is_even = _is_sheared_genome(tally) and not (places.enriched or filters.primers)
    profile = Profile(
        sample=sample,
        filters=filters,
        reads_seen=int(tally.fates.sum()),
        read_length=round(tally.read_bases / max(int(tally.fates[fates.USED]), 1), 1),
        mean_depth=round(tally.total_depth / max(int(tally.depths[1:].sum()), 1), 3),
        duplicated_depth=fit_depth(tally.depths) if is_even else None,
        artefacts=fit_artefacts(tally.clusters, tally.depths),
        base_errors=rounded(base_errors),
        damage=rounded(damage),
        indel_errors=rounded(fit_indel_errors(tally.repeats)),
        target_depth=round(tally.target_depth / max(tally.target_bases, 1), 3),
    )
    if profile.read_length > _LONG_READ and profile.indel_errors[1][1] > _NOISY / 4:
        log.warning(
            "%s: these long reads are too error-prone for this model; expect many false indels",
            reads.path,
        )
    return profile


def _is_sheared_genome(tally: _Tally) -> bool:
    """Whether the reads cover everything, from starts all over, as no panel's or amplicon's do."""
    possible_starts = min(int(tally.fates[fates.USED]), tally.compared)
    return tally.compared >= _BREADTH * tally.known and tally.starts >= _SHEARED * possible_starts


def _visit(
    reads: ReadsFile, chosen: Selector, targets: Regions | None, share: int, spans: Stratum
) -> tuple[_Tally, int, Stratum]:
    """Tally `spans` until `share` bases are read. Also returns those, and the spans left."""
    tally, spent = _Tally(), 0
    ends = {span.contig: span.end for span in spans}
    for index, span in enumerate(spans):
        if index == 0 or span.contig != spans[index - 1].contig:
            stream = reads.stream(span._replace(end=ends[span.contig]), BATCH_BYTES)
        for window, data, records, bases in _windows(stream, span, share - spent):
            alignments, outcomes = align(data, records, chosen(span.contig))
            starts_here = records["start"] >= window.start
            used = starts_here & (outcomes == fates.USED)
            tally.fates += np.bincount(outcomes[starts_here], minlength=len(fates.FATES))
            tally.read_bases += int(records["length"][used].sum())
            tally.starts += int(np.count_nonzero(np.diff(records["start"][used], prepend=-1)))
            _tally_window(tally, reads, window, alignments, targets)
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
        if last < len(ahead):  # on to the next read's start: an amplicon's reads all share one
            later = ahead["start"][np.searchsorted(ahead["start"], ahead["start"][last], "right") :]
            end = min(end, int(later[0])) if len(later) else end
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


def _tally_window(
    tally: _Tally, reads: ReadsFile, window: Span, alignments: Alignments, targets: Regions | None
) -> None:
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
    on_target = (Regions([window]) if targets is None else targets.within(window)).table()
    tally.target_depth += depth_sums(columns, on_target)
    tally.target_bases += known_bases(columns.bases, origin, on_target)


def _compare_columns(tally: _Tally, columns: Columns, part: slice) -> None:
    """A column differs if its mismatches outweigh twice what all its fragments could confirm."""
    confidence = columns.confidence[part]
    compared = (confidence > 0) & (columns.bases[part] != N)
    noisy = np.flatnonzero(compared & columns.noisy[part])
    against = columns.mismatches[part][noisy].sum(axis=1) * CONFIDENCE_SCALE
    tally.known += int(np.count_nonzero(columns.bases[part] != N))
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
