"""Evidence in memory: what `count` hands to a model. `evidence.storage` keeps it as Parquet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import key_position
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.records import joined, take
from bcaller.haplotypes.candidates import Search
from bcaller.haplotypes.rows import CLASS, MIGRATED, ROW
from bcaller.native.jit import Array
from bcaller.pileup.blocks import BLOCK, GRID
from bcaller.pileup.tallies import PackedTallies, join_tallies

FLANK = 4 * GRID  # evidence this near a record can change its phase set
CHUNK = 1024 * GRID  # the most that a thread takes at a time
COPYING_FLANK = 192 * GRID  # and this near a chunk, which haplotypes it copies


@dataclass(frozen=True)
class Needs:
    """What a model needs from the reads."""

    rule: str  # the name of these needs in a counts file
    search: Search
    other_rules: tuple[str, ...] = ()  # that will do too
    known_alleles: bool = True  # rows for those of the prior
    tallies: bool = False
    classes: bool = False  # likelihoods of pairs, which version 1 stored, will not do
    flank: int = FLANK
    stored_chunk: int = CHUNK  # in place of CHUNK, where all the evidence is held

    def context(self, regions: Regions, reference: Reference, copying: bool = False) -> Regions:
        """The evidence that decides the records in `regions`, with or without a haplotype prior."""
        if copying:
            return regions.widened(reference, COPYING_FLANK, CHUNK)
        return regions.widened(reference, self.flank, GRID)


class Evidence(NamedTuple):
    """One sample on part of one contig. Rows are sorted by locus, then by key."""

    rows: Array = np.empty(0, ROW)
    classes: Array = np.empty(0, CLASS)
    costs: Array = np.empty(0, np.uint8)
    blocks: Array = np.empty(0, BLOCK)
    tallies: PackedTallies = join_tallies([])
    pairs: Array = np.empty((0, 2), np.float32)  # see `evidence.migration`

    def within(self, regions: Regions) -> "Evidence":
        """All that begins in `regions`, which lie on this contig."""
        (contig,) = regions.contigs
        return self._replace(
            rows=take(self.rows, regions.contains(contig, key_position(self.rows["locus"]))),
            blocks=take(self.blocks, regions.contains(contig, self.blocks["start"])),
            tallies=self.tallies.within(contig, regions),
        )

    def loci_with(self, chosen: Array) -> "Evidence":
        """The loci that have a chosen row."""
        firsts = np.flatnonzero(self.rows["key"] == self.rows["locus"])
        sizes = np.diff(firsts, append=len(chosen))
        kept = np.repeat(np.logical_or.reduceat(chosen, firsts), sizes)
        return self._replace(rows=take(self.rows, kept))


def concatenate(parts: Sequence[Evidence]) -> Evidence:
    parts = [Evidence(), *parts]
    rows = joined([part.rows for part in parts], ROW)

    def offsets(field: str) -> Array:
        before = np.cumsum([0, *(len(getattr(part, field)) for part in parts[:-1])], dtype=np.int32)
        return np.repeat(before, [len(part.rows) for part in parts])

    rows["first_class"] += offsets("classes")
    rows["first_cost"] += np.where(rows["flags"] & MIGRATED, offsets("pairs"), offsets("costs"))
    return Evidence(
        rows,
        joined([part.classes for part in parts], CLASS),
        np.concatenate([part.costs for part in parts]),
        joined([part.blocks for part in parts], BLOCK),
        join_tallies([part.tallies for part in parts]),
        np.concatenate([part.pairs for part in parts]),
    )


def merge(parts: Sequence[Evidence]) -> Evidence:
    """Like `concatenate`, for parts in any order."""
    whole = concatenate(parts)
    return whole._replace(
        rows=take(whole.rows, whole.rows["locus"].argsort(kind="stable")),
        blocks=take(whole.blocks, whole.blocks["start"].argsort(kind="stable")),
        tallies=whole.tallies.in_order(),
    )
