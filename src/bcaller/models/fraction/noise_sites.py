"""Measure the noise on columns from all over the genome, wherever it has reads."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bcaller.count.deep_counter import DeepCounter
from bcaller.count.places import Places, share_out
from bcaller.evidence.schema import take
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.models.fraction import alleles
from bcaller.models.fraction.alleles import DELETION, INSERTION, OBSERVED, flanked
from bcaller.models.fraction.fit import fit_noise
from bcaller.models.fraction.noise import Noise, repeat_classes
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import CELLS, INDEL, STRATA, Tallies

BUDGET = 100_000_000  # bases of fragments
_COLUMN_COSTS = (400, 10_000)  # a column takes its depth from the budget, held to this range
_COLUMNS = 40_000  # the most that are fitted to
_AHEAD = MAX_UNIT * MAX_COPIES


class _Columns(NamedTuple):
    places: Array  # contig << 32 | position
    depths: Array
    bases: Array
    flanks: Array  # the reference, from the base before


class _Sample(NamedTuple):
    columns: _Columns
    indel_places: Array
    indels: Array


def survey_noise(counter: DeepCounter, places: Places, workers: Workers) -> Noise:
    """The result does not depend on threads or the file's format."""
    sample = _pooled([])
    for part in share_out(BUDGET, places.strata, partial(_visit, counter), workers):
        sample = _pooled([sample, part])
    return fit_noise(_possible_errors(sample))


def _visit(counter: DeepCounter, share: int, spans: list[Span]) -> tuple[_Sample, int, list[Span]]:
    """Columns of `spans` until they cost `share`. Also returns their cost, and the spans left."""
    found, spent = [], 0
    for index, span in enumerate(spans):
        for tallies in counter.tallies(Regions([span])):
            totals = spent + np.cumsum(np.r_[0, tallies.depths().clip(*_COLUMN_COSTS)])
            taken = int(np.searchsorted(totals, share))
            if taken < len(tallies.positions):
                rest = span._replace(start=int(tallies.positions[taken]))
                part = tallies.within(Regions([span._replace(end=rest.start)]))
                found.append(_sampled(counter.reads.reference, part))
                return _pooled(found), int(totals[taken]), [rest, *spans[index + 1 :]]
            found.append(_sampled(counter.reads.reference, tallies))
            spent = int(totals[-1])
    return _pooled(found), spent, []


def _sampled(reference: Reference, tallies: Tallies) -> _Sample:
    contig, flanks = tallies.contig << 32, flanked(reference, tallies, 1, _AHEAD)
    columns = _Columns(contig | tallies.positions, tallies.depths(), tallies.bases, flanks)
    return _Sample(columns, contig | tallies.indels["position"].astype(np.int64), tallies.indels)


def _pooled(parts: Sequence[_Sample]) -> _Sample:
    """At most _COLUMNS, drawn in proportion to depth, with every indel."""
    numbers = np.empty(0, np.int64)
    blank = np.empty((0, STRATA, 4), np.int32), np.empty((0, _AHEAD + 2), np.uint8)
    parts = [_Sample(_Columns(numbers, numbers, *blank), numbers, np.empty(0, INDEL)), *parts]
    columns = _Columns(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))
    if len(columns.places) > _COLUMNS:
        lots = (columns.places * 0x9E3779B1 & 0xFFFFFFFF) / (columns.depths + 1)
        kept = np.sort(np.argsort(lots, kind="stable")[:_COLUMNS])
        columns = _Columns(*(each[kept] for each in columns))
    return _Sample(
        columns,
        np.concatenate([part.indel_places for part in parts]),
        np.concatenate([part.indels for part in parts], dtype=INDEL),
    )


def _possible_errors(sample: _Sample) -> Array:
    """Each column's three SNPs, and a unit more and less of each repeat that begins there."""
    order = np.argsort(sample.columns.places)
    places, depths, bases, flanks = (each[order] for each in sample.columns)
    snps = alleles.snps(places & 0xFFFFFFFF, bases, flanks[:, :3], 0)
    shown = alleles.indels(sample.indels)
    kept = np.isin(sample.indel_places, places) & (repeat_classes(shown)[1] == 1)
    shown, shown_at = take(shown, kept), np.searchsorted(places, sample.indel_places[kept])
    slips, slips_at = _slips(flanks)
    keys = (
        at << 16 | repeat_classes(rows)[0] for at, rows in ((slips_at, slips), (shown_at, shown))
    )
    absent = ~np.isin(*keys)
    slips, slips_at = take(slips, absent), slips_at[absent]
    # Fewer fragments cross a repeat than cover its first base.
    crossing = min((shown["depth"].sum() + 1) / (depths[shown_at].sum() + 1), 1)
    slips["depths"] = np.rint(np.einsum("csb->cs", bases) * crossing)[slips_at]
    slips["depth"] = slips["depths"][:, :CELLS].sum(1)
    return alleles.joined([snps, shown, slips])


def _slips(flanks: Array) -> tuple[Array, Array]:
    """The left-aligned indels of one unit at these columns, with no counts, and their columns."""
    known = flanks[:, 1] != N
    found, periodic = [(np.flatnonzero(known), 1, 0, INSERTION)], {}
    for unit in range(1, MAX_UNIT + 1):
        same = flanks[:, :-unit] == flanks[:, unit:]
        run = np.where(same[:, 1:].all(1), _AHEAD, same[:, 1:].argmin(1))
        periodic[unit] = run + unit
        begins = known & ~same[:, 0] & ((unit == 1) | (run >= unit))
        for shorter in range(1, unit):
            begins &= (unit % shorter > 0) | (periodic[shorter] < unit)
        found += [
            (np.flatnonzero(begins), unit, periodic[unit][begins], change)
            for change in (INSERTION, DELETION)
        ]
    tables = [np.zeros(len(columns), OBSERVED) for columns, *_ in found]
    for rows, (_, unit, lengths, change) in zip(tables, found, strict=True):
        rows["repeat_unit"], rows["repeat_length"], rows["change"] = unit, lengths, change
        rows["deleted" if change == DELETION else "inserted"] = unit
    return alleles.joined(tables), np.concatenate([columns for columns, *_ in found])
