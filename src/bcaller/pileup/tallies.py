"""Counts of fragments at every column and indel, which depend on no error model.

A fragment falls in one cell, by its quality class and kind, and also in any suspect stratum that
describes it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE_FIELDS, vcf_positions
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.records import joined, take
from bcaller.formats.vcf.sites import spread
from bcaller.native.jit import Array, inline, kernel
from bcaller.pileup.alignments import KINDS, MAX_BASE_QUALITY

QUALITY_EDGES = (10, 20, 30, 40, 60)  # where each class begins; worse bases are not counted
FIRST_CONSENSUS_CLASS = 3
BOTH_MATES = len(QUALITY_EDGES)  # the class of mates that agree, both below FIRST_CONSENSUS_CLASS
CLASSES = BOTH_MATES + 1
CELLS = CLASSES * len(KINDS)  # cell = class * 4 + kind
# Near an end of the read; in a read that may be from elsewhere; near (another) indel of the read.
AT_END, DOUBTFUL, NEAR_INDEL = range(CELLS, CELLS + 3)
DELETED = CELLS + 3  # lacks the column, and so every SNP: its cell counts it as the reference
NEAR_TIP = CELLS + 4  # near an end of the molecule, which end repair may have rewritten
STRATA = CELLS + 5
TIP_DISTANCE = 25
QUALITY_CLASS = np.searchsorted(QUALITY_EDGES, np.arange(MAX_BASE_QUALITY + 1), "right") - 1

ALLELE_NOTES = [
    ("rate", np.float32),  # as in `haplotypes.rows`
    ("repeat_length", np.int16),
    ("repeat_unit", np.uint8),
]
INDEL = np.dtype(
    [*ALLELE_FIELDS, *ALLELE_NOTES, ("counts", np.int32, (STRATA, 2))],  # without it, with it
    align=True,
)


@inline
def class_of_mates(one: int, other: int) -> int:
    """The quality class of two reads that agree."""
    best = max(one, other)
    return BOTH_MATES if best < FIRST_CONSENSUS_CLASS else best


class Tallies(NamedTuple):
    """One sample on part of one contig."""

    positions: Array  # of the covered columns, in order
    bases: Array  # int32 [column, stratum, base]
    indels: Array  # INDEL, in key order: each that any fragment shows

    def depths(self) -> Array:
        return np.einsum("csb->c", self.bases[:, :CELLS])

    def at(self, positions: Array) -> "Tallies":
        """The columns at these sorted positions, and the indels whose POS is among them."""
        columns = _places_of(positions, self.positions)
        indels = take(self.indels, np.isin(vcf_positions(self.indels), positions))
        return Tallies(self.positions[columns], self.bases[columns], indels)

    def within(self, contig: int, regions: Regions) -> "Tallies":
        kept = regions.contains(contig, self.positions)
        columns = slice(None) if kept.all() else kept
        indels = take(self.indels, regions.contains(contig, vcf_positions(self.indels)))
        return Tallies(self.positions[columns], self.bases[columns], indels)

    def packed(self) -> "PackedTallies":
        return PackedTallies(self.positions, *pack(self.bases), self.indels)


class PackedTallies(NamedTuple):
    """The same without the zeros, which most of a column is."""

    positions: Array
    sizes: Array  # how many counts each column has
    slots: Array  # uint8: stratum * 4 + base
    counts: Array
    indels: Array

    def _columns(self, chosen: Array, indels: Array) -> "PackedTallies":
        entries = spread((np.cumsum(self.sizes) - self.sizes)[chosen], self.sizes[chosen])
        own = self.positions[chosen], self.sizes[chosen], self.slots[entries], self.counts[entries]
        return PackedTallies(*own, take(self.indels, indels))

    def within(self, contig: int, regions: Regions) -> "PackedTallies":
        kept = regions.contains(contig, self.positions)
        indels = regions.contains(contig, vcf_positions(self.indels))
        return self if kept.all() and indels.all() else self._columns(kept, indels)

    def at(self, positions: Array) -> "PackedTallies":
        """As `Tallies.at`."""
        indels = np.isin(vcf_positions(self.indels), positions)
        return self._columns(_places_of(positions, self.positions), indels)

    def in_order(self) -> "PackedTallies":
        indels = np.argsort(self.indels["key"], kind="stable")
        if (np.diff(self.positions) > 0).all():
            return self._replace(indels=take(self.indels, indels))
        return self._columns(np.argsort(self.positions), indels)

    def depths(self) -> Array:
        voting = self.counts * (self.slots < 4 * CELLS)
        return np.diff(np.r_[0, np.cumsum(voting)][np.cumsum(self.sizes)], prepend=0)

    def pieces(self, size: int) -> Iterator["PackedTallies"]:
        """Runs of at most `size` columns. The first has all the indels."""
        edges = np.r_[0, np.cumsum(self.sizes)]
        for first in range(0, max(len(self.positions), 1), size):
            columns = slice(first, first + size)
            entries = slice(edges[first], edges[min(first + size, len(self.positions))])
            own = self.positions[columns], self.sizes[columns], self.slots[entries]
            yield PackedTallies(*own, self.counts[entries], self.indels[: 0 if first else None])

    def unpacked(self) -> Tallies:
        return Tallies(self.positions, unpack(self.sizes, self.slots, self.counts, 4), self.indels)


def join_tallies(parts: Sequence[PackedTallies]) -> PackedTallies:
    """Of parts in order."""
    kinds = (np.int64, np.int64, np.uint8, np.int32)
    columns = (
        np.concatenate([np.empty(0, kind), *(part[field] for part in parts)])
        for field, kind in enumerate(kinds)
    )
    return PackedTallies(*columns, joined([part.indels for part in parts], INDEL))  # type: ignore[call-arg]


def _places_of(wanted: Array, positions: Array) -> Array:
    places = np.searchsorted(positions, wanted)
    return places[np.append(positions, -1)[places] == wanted]


@kernel
def pack(counts: Array) -> tuple[Array, Array, Array]:
    """[row, stratum, side] without its zeros: each row's size, the slots and the counts."""
    flat = counts.reshape(len(counts), counts.shape[1] * counts.shape[2])
    total = 0
    for count in flat.ravel():
        total += count != 0
    sizes, slots = np.zeros(len(flat), np.int64), np.empty(total + 1, np.uint8)
    values, filled = np.empty(total + 1, np.int32), 0
    for row in range(len(flat)):
        before = filled
        for slot in range(flat.shape[1]):
            slots[np.uint64(filled)], values[np.uint64(filled)] = slot, flat[row, slot]
            filled += flat[row, slot] != 0
        sizes[row] = filled - before
    return sizes, slots[:total], values[:total]


def unpack(sizes: Array, slots: Array, counts: Array, sides: int) -> Array:
    flat = np.zeros((len(sizes), STRATA * sides), np.int32)
    flat[np.repeat(np.arange(len(sizes)), sizes), slots] = counts
    return flat.reshape(-1, STRATA, sides)
