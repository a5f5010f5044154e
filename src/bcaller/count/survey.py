"""Measure a sample's profile on some of the places where it has reads."""

import logging
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bcaller.count import error_counts, rates
from bcaller.count.places import BATCH_BYTES, Places
from bcaller.errors import InputError
from bcaller.evidence.profile import MAX_READ_GROUPS, GroupRates, Profile, rounded
from bcaller.formats.genome.reference import N
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import MAX_BASE_QUALITY, NO_BASE_QUALITIES, OUTCOMES, USED
from bcaller.pileup.blocks import GRID, depth_sums, known_bases
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns
from bcaller.pileup.error_model import ErrorModel, build_error_model
from bcaller.pileup.filters import ReadGroup, SampleReads
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import PackedTallies
from bcaller.pileup.votes import tally
from bcaller.pileup.windows import Layout, Window, windows

_LAYOUT = Layout(error_counts.BEFORE, error_counts.AFTER, 32 * GRID, BATCH_BYTES)
_MAX_LIBRARIES = 8  # with indel rates of their own; each costs a pass of realignment
_BREADTH, _SHEARED = 0.7, 0.2  # shares of the columns covered, and of possible starts seen
_LONG_READ, _NOISY = 1000, 0.01
_MIN_COMPARED = 100  # columns, before the reference is doubted

log = logging.getLogger(__name__)


@dataclass
class _Counts:
    # [read group, quality, kind, reference base, base read], where the other reads match
    bases: Array
    outcomes: Array = field(default_factory=lambda: np.zeros(len(OUTCOMES), np.int64))
    depths: Array = field(default_factory=lambda: np.zeros(error_counts.MAX_DEPTH + 1, np.int64))
    repeats: list[list[Array]] = field(default_factory=list)  # a window's, for each `_Plan.pools`
    tallies: list[tuple[int, PackedTallies]] = field(default_factory=list)  # with their contigs
    total_depth: int = 0
    read_bases: int = 0
    mapping_qualities: int = 0
    clusters: int = 0
    starts: int = 0  # distinct ones
    target_depth: int = 0
    compared: int = 0  # covered columns whose reference base is known
    differing: int = 0

    @staticmethod
    def of(groups: int) -> "_Counts":
        return _Counts(np.zeros((groups, MAX_BASE_QUALITY + 1, 4, 4, 5), np.int64))

    def add(self, other: "_Counts") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


@dataclass(frozen=True)
class _Plan:
    reads: SampleReads
    groups: list[ReadGroup]  # those counted apart, numbered from 1
    libraries: list[str]  # likewise
    for_errors: Regions
    for_noise: Regions
    targets: Regions | None

    @property
    def pools(self) -> Array:
        """[pool, group]: all the reads, and then each library's."""
        own = [
            [False, *(group.library == name for group in self.groups)] for name in self.libraries
        ]
        return np.array([[True] * (len(self.groups) + 1), *own])


def survey(
    reads: SampleReads, places: Places, targets: Regions | None, with_noise: bool, workers: Workers
) -> tuple[Profile, list[tuple[int, PackedTallies]]]:
    """The profile and, `with_noise`, tallies by contig. Threads and formats change neither."""
    groups = reads.read_groups if 1 < len(reads.read_groups) <= MAX_READ_GROUPS else []
    libraries = sorted({group.library for group in groups})
    plan = _Plan(
        reads.numbered({group: number for number, group in enumerate(groups, 1)}),
        groups,
        libraries if 1 < len(libraries) <= _MAX_LIBRARIES else [],
        places.for_errors(),
        places.for_noise() if with_noise else Regions(),
        targets,
    )
    counts = _Counts.of(len(groups) + 1)
    for part in workers.map(
        partial(_visit, plan), places.share_out(plan.for_errors | plan.for_noise)
    ):
        counts.add(part)
    _check(reads, counts)
    return _profile(plan, counts, places.enriched), counts.tallies


def stated_model(groups: int = 1) -> ErrorModel:
    """One that takes base qualities at their word."""
    indel_errors = np.full((groups, MAX_UNIT + 1, MAX_COPIES + 1), 1e-4)
    base_errors = np.tile(rates.STATED_ERRORS, (groups, 1))
    return build_error_model(base_errors, np.zeros((groups, 4, 4)), indel_errors)


def _visit(plan: _Plan, regions: Regions) -> _Counts:
    counts, model = _Counts.of(len(plan.groups) + 1), stated_model(len(plan.groups) + 1)
    for span in regions.cells(1 << 31):
        for window in windows(plan.reads, regions.within(span), model, _LAYOUT):
            if part := plan.for_errors.within(window.span):
                _count_errors(counts, plan, window, part)
            if part := plan.for_noise.within(window.span):
                contig, start, end = part.span
                tallies = tally(window.pileup, start, end).within(contig, part)
                counts.tallies.append((contig, tallies.packed()))
            del window  # a deep one is large
    return counts


def _count_errors(counts: _Counts, plan: _Plan, window: Window, part: Regions) -> None:
    pileup, spans, starts = window.pileup, part.table(), window.records["start"]
    used = part.contains(window.span.contig, starts) & (window.outcomes == USED)
    counts.outcomes += window.outcomes_in(part)
    counts.read_bases += int(window.records["length"][used].sum())
    reads = pileup.alignments.reads
    counts.mapping_qualities += int(reads["mapping_quality"][used[reads["record"]]].sum())
    counts.starts += int(np.count_nonzero(np.diff(starts[used], prepend=-1)))
    counts.total_depth += error_counts.tally_bases(counts.bases, counts.depths, pileup, spans)
    counts.repeats.append([error_counts.tally_repeats(pileup, spans, pool) for pool in plan.pools])
    for _, start, end in spans.tolist():
        counts.clusters += error_counts.count_clusters(pileup, start, end)
        _compare_columns(counts, pileup.columns, start, end)
    on_target = part if plan.targets is None else part & plan.targets
    counts.target_depth += depth_sums(pileup.columns, on_target.table())


def _compare_columns(counts: _Counts, columns: Columns, start: int, end: int) -> None:
    """A column differs if its mismatches outweigh twice what all its fragments could confirm."""
    part = slice(start - columns.origin, end - columns.origin)
    confidence = columns.confidence[part]
    compared = (confidence > 0) & (columns.bases[part] != N)
    noisy = np.flatnonzero(compared & columns.noisy[part])
    against = columns.mismatches[part][noisy].sum(axis=1) * CONFIDENCE_SCALE
    counts.compared += int(np.count_nonzero(compared))
    counts.differing += int(np.count_nonzero(against > 2 * confidence[noisy]))


def _check(reads: SampleReads, counts: _Counts) -> None:
    path = reads.files[0].path
    if counts.compared >= _MIN_COMPARED and 2 * counts.differing > counts.compared:
        raise InputError(
            path,
            f"has reads that differ from {reads.reference.path} "
            f"at {counts.differing / counts.compared:.0%} of positions",
            "use the FASTA that they were aligned to",
        )
    if counts.outcomes[NO_BASE_QUALITIES] and not counts.outcomes[USED]:
        raise InputError(path, "has no base qualities", "supply one with --default-base-quality")


def _profile(plan: _Plan, counts: _Counts, is_enriched: bool) -> Profile:
    reads, used = plan.reads, int(counts.outcomes[USED])
    base_errors, damage = rates.fit_base_errors(counts.bases.sum(0))
    repeats = [[window[pool] for window in counts.repeats] for pool in range(len(plan.pools))]
    indel_errors = rates.fit_indel_errors(repeats[0])
    on_target = plan.for_errors if plan.targets is None else plan.for_errors & plan.targets
    # A genome's reads cover everything, from starts all over, as no panel's or amplicon's do.
    is_even = counts.compared >= _BREADTH * known_bases(reads.reference, plan.for_errors)
    is_even &= counts.starts >= _SHEARED * min(used, counts.compared)
    is_even &= not (is_enriched or reads.filters.primers)
    median_depth, duplicated_depth = rates.fit_depth(counts.depths) if is_even else (None, None)
    profile = Profile(
        sample=reads.sample,
        filters=reads.filters,
        reads_seen=int(counts.outcomes.sum()),
        read_length=round(counts.read_bases / max(used, 1), 1),
        mean_depth=round(counts.total_depth / max(int(counts.depths[1:].sum()), 1), 3),
        duplicated_depth=duplicated_depth,
        median_depth=median_depth,
        mapping_quality=round(counts.mapping_qualities / max(used, 1), 1),
        artefacts=rates.fit_artefacts(counts.clusters, counts.depths),
        base_errors=rounded(base_errors),
        damage=rounded(damage),
        indel_errors=rounded(indel_errors),
        target_depth=round(
            counts.target_depth / max(known_bases(reads.reference, on_target), 1), 3
        ),
        read_groups=_group_rates(plan, counts.bases, repeats, indel_errors),
    )
    if profile.read_length > _LONG_READ and profile.indel_errors[1][1] > _NOISY / 4:
        log.warning(
            "%s: these long reads are too error-prone for this model; expect many false indels",
            reads.files[0].path,
        )
    return profile


def _group_rates(
    plan: _Plan, bases: Array, repeats: list[list[Array]], indel_errors: Array
) -> list[GroupRates]:
    """Base errors by read group and indel errors by library, or nothing if neither differ."""
    by_library = dict(zip(plan.libraries, map(rates.fit_indel_errors, repeats[1:]), strict=True))
    pooled = bases.sum(0)
    bases_differ = any(rates.base_errors_differ(own, pooled) for own in bases[1:])
    indels_differ = any(
        rates.indel_errors_differ(own, fitted, indel_errors)
        for own, fitted in zip(repeats[1:], by_library.values(), strict=True)
    )
    if not (bases_differ or indels_differ):
        return []
    found = []
    for (name, library), own in zip(plan.groups, bases[1:], strict=True):
        base_errors, damage = rates.fit_base_errors(own if bases_differ else pooled)
        indels = by_library[library] if indels_differ else indel_errors
        if own.any():
            found.append(GroupRates(name, library, *map(rounded, (base_errors, damage, indels))))
    return found
