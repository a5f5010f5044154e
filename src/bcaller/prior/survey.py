"""Sum a prior's alleles, and the reference that they cover, by window and by triplet."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array, inline, kernel, unsigned
from bcaller.prior.coverage import heterozygosities
from bcaller.prior.schema import ENTRY_COLUMNS
from bcaller.prior.sorter import CELL
from bcaller.prior.table import TableReader

CODING_WINDOWS = 10  # to one window elsewhere
# Rarer alleles are left out of densities: only the largest sources have them, and there CpGs
# saturate.
_RAREST = 1e-4
# A longer stretch with no allele, in median spacings and in bases, is one where no source looked.
_GAP_SPACINGS, _SHORTEST_GAP = 50, 1000
_RARER_SHARE = 0.25
_MOST_COPIES = 4096
_SITE = np.dtype(
    [("position", "<i4"), ("deleted", "<i2"), ("inserted", "<i2"), ("low_bases", "<u8")]
    + [(name, ENTRY_COLUMNS[name]) for name in ("basis", "count", "total")],
    align=True,
)
WINDOW = np.dtype(
    [("contig", "<i4"), ("start", "<i4"), ("end", "<i4"), ("coding", "u1")]
    + [(name, "<f4") for name in ("total", "bases")]
    + [(name, "<f4", (2,)) for name in ("snps", "indels")]  # the rarer sites, and the others
)


class Block(NamedTuple):
    span: Span
    # The covered pieces, counted from the span's start, and each one's row in `windows`.
    starts: Array
    ends: Array
    owners: Array
    windows: Array


class Survey:
    """Triplets are indexed by the base before, the base and the base after, with N as 4."""

    def __init__(self, reference: Reference, coding: Regions, window: int) -> None:
        self._reference, self.coding = reference, coding
        self._step = CELL // window * window or CELL
        self._sizes = np.array([window, max(window // CODING_WINDOWS, 1)])
        self.blocks: list[Block] = []
        self.occurrences = np.zeros((5, 5, 5), np.int64)
        self.changes = np.zeros((5, 5, 5, 4), np.int64)
        # By AC: the number of SNPs, and how many of them one person is heterozygous for.
        self.spectrum = np.zeros((2, _MOST_COPIES + 1))

    def read(self, table: TableReader, least_basis: int) -> None:
        for contig in np.flatnonzero(np.diff(table.contig_rows)).tolist():
            length = self._reference.lengths[contig]
            for start in range(0, length, self._step):
                span = Span(contig, start, min(start + self._step, length))
                sites = table.read(*span, _SITE)[1]
                sites = sites.compress(sites["basis"] >= least_basis)
                if len(sites):
                    self._add(span, sites)

    @property
    def windows(self) -> Array:
        """WINDOW records of those with a covered base, by contig."""
        return np.concatenate([np.zeros(0, WINDOW), *(block.windows for block in self.blocks)])

    def weigh(self, weights: Array) -> Iterator[Array]:
        """For the windows in turn, the sum of their covered triplets' weights."""
        for block in self.blocks:
            sums = _weigh(self.bases(block.span), block.starts, block.ends, weights.ravel())
            yield np.bincount(block.owners, sums)

    def bases(self, span: Span) -> Array:
        """With one more on each side, which the first and last triplets need."""
        return self._reference.fetch(span.contig, span.start - 1, span.end + 1)

    def _add(self, span: Span, sites: Array) -> None:
        offsets = sites["position"].astype(np.int64) - span.start
        counts, totals = (sites[name].astype(np.float64) for name in ("count", "total"))
        is_snp = (sites["deleted"] == 1) & (sites["inserted"] == 1)
        seen = counts >= _RAREST * totals
        block = self._cut(span, offsets)
        bases, windows = self.bases(span), block.windows
        known = _count_triplets(bases, block.starts, block.ends, self.occurrences.ravel())
        windows["bases"] = np.bincount(block.owners, known)

        owners = block.owners[np.searchsorted(block.starts, offsets, "right") - 1]
        frequencies = counts / totals
        for name, kind in (("snps", seen & is_snp), ("indels", seen & ~is_snp)):
            if kind.any():
                is_common = frequencies[kind] > np.quantile(frequencies[kind], _RARER_SHARE)
                slots = 2 * owners[kind] + is_common
                windows[name] = np.bincount(slots, minlength=2 * len(windows)).reshape(-1, 2)
        alleles, sums = (np.bincount(owners, each, len(windows)) for each in (None, totals))
        nearby = np.interp(windows["start"] - span.start, offsets, totals)
        windows["total"] = np.where(alleles, sums / np.maximum(alleles, 1), nearby)
        self.blocks.append(block)

        at, alts = offsets[seen & is_snp], sites["low_bases"][seen & is_snp].astype(np.int64)
        changes = np.ravel_multi_index(
            (bases[at], bases[at + 1], bases[at + 2], alts), (5, 5, 5, 4)
        )
        self.changes += np.bincount(changes, minlength=self.changes.size).reshape(5, 5, 5, 4)
        counts, totals = counts[is_snp], totals[is_snp]
        heterozygous = heterozygosities(counts, totals)
        copies = np.rint(counts).clip(0, _MOST_COPIES).astype(np.int64)
        self.spectrum += [
            np.bincount(copies, each, _MOST_COPIES + 1) for each in (None, heterozygous)
        ]

    def _cut(self, span: Span, offsets: Array) -> Block:
        """Cut the span wherever a window, a coding region or a covered stretch begins or ends."""
        length = span.end - span.start
        covered = _covered_edges(offsets, length)
        coding = self.coding.within(span).table()[:, 1:].ravel() - span.start
        grids = [np.arange(0, length, size) for size in self._sizes[: 1 + bool(len(coding))]]
        edges = np.unique(np.concatenate([covered, coding, *grids, [length]]))
        kept = np.searchsorted(covered, edges[:-1], "right") % 2 == 1
        starts, ends = edges[:-1][kept], edges[1:][kept]
        is_coding = np.searchsorted(coding, starts, "right") % 2
        sizes = self._sizes[is_coding]
        keys, owners = np.unique(starts // sizes * sizes * 2 + is_coding, return_inverse=True)
        windows = np.zeros(len(keys), WINDOW)
        windows["contig"], windows["coding"] = span.contig, keys % 2
        windows["start"] = span.start + keys // 2
        windows["end"] = span.start + np.minimum(keys // 2 + self._sizes[keys % 2], length)
        return Block(span, starts, ends, owners, windows)


def _covered_edges(offsets: Array, length: int) -> Array:
    """Starts and ends, in turn, of what is left of [0, length) without the gaps between alleles."""
    spacing = np.median(np.diff(offsets)) if len(offsets) > 1 else 0
    starts, ends = np.append(0, offsets + 1), np.append(offsets, length)
    gaps = ends - starts > max(_GAP_SPACINGS * spacing, _SHORTEST_GAP)
    return np.concatenate([[0], np.column_stack([starts[gaps], ends[gaps]]).ravel(), [length]])


@inline
def _triplet(bases: Array, at: int) -> int:
    first = unsigned(at)
    return unsigned(bases[first] * 25 + bases[first + unsigned(1)] * 5 + bases[first + unsigned(2)])


@kernel
def _count_triplets(bases: Array, starts: Array, ends: Array, occurrences: Array) -> Array:
    """Add to `occurrences`, and return each piece's number of bases that are not N."""
    known = np.zeros(len(starts), np.int64)
    for piece in range(len(starts)):
        count = 0
        for at in range(starts[piece], ends[piece]):
            occurrences[_triplet(bases, at)] += 1
            count += bases[unsigned(at + 1)] != N
        known[piece] = count
    return known


@kernel
def _weigh(bases: Array, starts: Array, ends: Array, weights: Array) -> Array:
    sums = np.zeros(len(starts), np.float64)
    for piece in range(len(starts)):
        total = 0.0
        for at in range(starts[piece], ends[piece]):
            total += weights[_triplet(bases, at)]
        sums[piece] = total
    return sums
