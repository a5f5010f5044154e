"""Choose the columns that the noise is fitted to, and list every error that they could show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.tables.records import joined, take
from bcaller.models.fraction import alleles
from bcaller.models.fraction.alleles import DELETION, INSERTION, OBSERVED, flanked
from bcaller.models.fraction.fit import fit_noise
from bcaller.models.fraction.noise import Noise, repeat_classes
from bcaller.native.jit import Array
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import CELLS, INDEL, STRATA, PackedTallies

_COLUMNS = 40_000  # the most that are fitted to
_AHEAD = MAX_UNIT * MAX_COPIES


class _Sample(NamedTuple):
    places: Array  # of the columns, in order, as contig << 32 | position
    bases: Array
    flanks: Array  # the reference, from the base before
    indel_places: Array
    indels: Array


def fit_to_tallies(reference: Reference, parts: Sequence[tuple[int, PackedTallies]]) -> Noise:
    """`parts` are in order, each with its contig."""
    return fit_noise(_possible_errors(_sampled(reference, parts)))


def _sampled(reference: Reference, parts: Sequence[tuple[int, PackedTallies]]) -> _Sample:
    """At most _COLUMNS, drawn in proportion to depth, with every indel."""
    lots = [
        ((contig << 32 | part.positions) * 0x9E3779B1 & 0xFFFFFFFF) / (part.depths() + 1)
        for contig, part in parts
    ]
    highest = np.sort(np.concatenate([[0], *lots]))[: _COLUMNS + 1][-1]
    numbers = np.empty(0, np.int64)
    blank = np.empty((0, STRATA, 4), np.int32), np.empty((0, _AHEAD + 2), np.uint8)
    found = [(numbers, *blank, numbers)]
    for (contig, part), own in zip(parts, lots, strict=True):
        positions, bases, _ = part.at(part.positions[own <= highest]).unpacked()
        flanks = flanked(reference, contig, positions, 1, _AHEAD)
        indel_places = contig << 32 | part.indels["position"].astype(np.int64)
        found.append((contig << 32 | positions, bases, flanks, indel_places))
    places, bases, flanks, indel_places = map(np.concatenate, zip(*found, strict=True))
    return _Sample(
        places, bases, flanks, indel_places, joined([part.indels for _, part in parts], INDEL)
    )


def _possible_errors(sample: _Sample) -> Array:
    """Each column's three SNPs, and a unit more and less of each repeat that begins there."""
    places, bases, flanks = sample.places, sample.bases, sample.flanks
    snps = alleles.snps(places & 0xFFFFFFFF, bases, flanks[:, :3], 0)
    shown = alleles.indels(sample.indels)
    kept = np.isin(sample.indel_places, places) & (repeat_classes(shown)[1] == 1)
    shown, shown_at = take(shown, kept), np.searchsorted(places, sample.indel_places[kept])
    stutters, stutters_at = _stutters(flanks)
    keys = (
        at << 16 | repeat_classes(rows)[0]
        for at, rows in ((stutters_at, stutters), (shown_at, shown))
    )
    absent = ~np.isin(*keys)
    stutters, stutters_at = take(stutters, absent), stutters_at[absent]
    # Fewer fragments cross a repeat than cover its first base.
    crossing = min((shown["depth"].sum() + 1) / (bases[shown_at, :CELLS].sum() + 1), 1)
    stutters["depths"] = np.rint(np.einsum("csb->cs", bases) * crossing)[stutters_at]
    stutters["depth"] = stutters["depths"][:, :CELLS].sum(1)
    return joined([snps, shown, stutters], OBSERVED)


def _stutters(flanks: Array) -> tuple[Array, Array]:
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
    return joined(tables, OBSERVED), np.concatenate([columns for columns, *_ in found])
