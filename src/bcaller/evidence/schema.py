"""Evidence in memory: what `count` hands to `call`. `evidence.storage` keeps it as Parquet.

A locus is a set of alleles that were weighed together, as up to 64 haplotypes. Haplotype 0 is
the reference. Its likelihoods are for pairs of haplotypes, in VCF order: 0/0, 0/1, 1/1, 0/2, ...
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE_FIELDS
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array, Record, inline, signed, unsigned

GRID = 1024  # windows and reference blocks break at its multiples, whatever the shards
FLANK = 4 * GRID  # evidence this near a record can change its phase set
CHUNK = 1024 * GRID  # what a thread takes at a time
COPYING_FLANK = 192 * GRID  # and this near a chunk, which haplotypes it copies
MAX_HAPLOTYPES = 64
SHALLOW = 12  # up to this depth one read can decide a genotype, so nothing is approximated
LINK_DISTANCE = 384  # the furthest apart that two loci are phased with each other

SNP_RATE = 1e-3 / 3
# How often one wrong base recurs at a site, and the Beta distribution of its rate there.
SITE_ERRORS = (4e-4, 1, 36)

# Bits of `flags`. An allele with none of the first three is there only for the beta model.
CANDIDATE, KNOWN, REQUESTED = 1, 2, 4
REALIGNED = 8
MARKER = 16  # tells its locus's two likeliest haplotypes apart; `link` phases it
IMPUTED = 32  # set by `call`: its prior is from the haplotypes that the sample copies
GENOTYPED = CANDIDATE | KNOWN | REQUESTED

# A fragment's kind is the strand and mate number of its first read over the site.
KINDS = ("forward_1", "reverse_1", "forward_2", "reverse_2")
# What else could have put an allele in the reads. These are also FILTER names.
ARTEFACTS = ("SiteError", "StrandBias", "Orientation", "ReadPosition", "Mismapped", "ExcessDepth")

ROW = np.dtype(
    [
        *ALLELE_FIELDS,
        ("flags", np.uint8),
        ("haplotypes", np.int8),  # how many its locus has
        ("locus", np.int64),  # the key of the locus's first allele
        ("carriers", np.uint64),  # bit h: haplotype h has this allele
        ("pairs", np.int64),  # where the locus's likelihoods begin
        ("depth", np.int32),  # fragments over the allele
        ("aligned_depth", np.int32),  # the same, and those with the allele, before realignment
        ("aligned_count", np.int32),
        ("ref_counts", np.int32, 4),  # by kind
        ("alt_counts", np.int32, 4),
        (
            "rate",
            np.float32,
        ),  # of heterozygotes for such an allele in people, from its repeat alone
        ("link", np.int16),  # Phred odds that it is in cis with the marker before it
        ("repeat_length", np.uint8),  # of the tandem repeat that an indel changes, in bases
        ("repeat_unit", np.uint8),
        ("alt_quality", np.uint8),  # means over the fragments with the allele
        ("alt_mapping_quality", np.uint8),
        ("artefact", np.uint8),  # the likeliest, as an index into ARTEFACTS
    ],
    align=True,
)

# Columns of the likelihoods, which are Phred-scaled and relative to the locus's best pair.
PLAIN = 0  # independent errors
ROBUST = 1  # artefacts and unequal allele balance allowed for

# A run of covered positions with like depth and confidence. No block means no reads.
BLOCK = np.dtype(
    [("start", np.int32), ("end", np.int32), ("depth", np.int32), ("confidence", np.int32)]
)
DEPTH_BANDS = (1, 5, 10, 20)
CONFIDENCE_BANDS = (1, 10, 20, 30, 40, 50, 60)  # Phred odds of 0/0 over a heterozygote


class Evidence(NamedTuple):
    """One sample on part of one contig. Rows are sorted by locus, then by key."""

    rows: Array
    likelihoods: Array  # float32, (pairs of all loci, 2)
    blocks: Array

    def within(self, regions: Regions) -> "Evidence":
        """The loci and blocks that begin in `regions`, which lie on this contig."""
        (contig,) = regions.contigs
        rows = take(self.rows, regions.contains(contig, self.rows["locus"] >> 32))
        blocks = take(self.blocks, regions.contains(contig, self.blocks["start"]))
        return Evidence(rows, self.likelihoods, blocks)

    def loci_with(self, chosen: Array) -> "Evidence":
        """The loci that have a chosen row."""
        firsts = np.flatnonzero(self.rows["key"] == self.rows["locus"])
        kept = np.repeat(
            np.logical_or.reduceat(chosen, firsts), np.diff(firsts, append=len(chosen))
        )
        return self._replace(rows=take(self.rows, kept))


def take(records: Array, chosen: Array) -> Array:
    """records[chosen], several times faster: numpy copies records field by field."""
    return _opaque(records)[chosen].view(records.dtype)


def _opaque(records: Array) -> Array:
    return records.view(f"V{records.itemsize}")


def find_keys(records: Array, keys: Array) -> Array:
    """Where each key is among records in any order, or -1."""
    own = np.ascontiguousarray(records["key"])
    order = np.argsort(own, kind="stable")
    if "flags" in (records.dtype.names or ()) and (np.diff(own[order]) == 0).any():
        # Respelling can give a realigned locus an allele that also has a row of its own.
        order = np.lexsort((~records["flags"] & REALIGNED, own))
    places = np.append(order, -1)[np.searchsorted(own[order], keys)]
    return np.where(np.append(own, 0)[places] == keys, places, -1)


def concatenate(parts: Sequence[Evidence]) -> Evidence:
    parts = [Evidence(np.empty(0, ROW), np.empty((0, 2), np.float32), np.empty(0, BLOCK)), *parts]
    rows = np.concatenate([_opaque(part.rows) for part in parts]).view(ROW)
    shifts = np.cumsum([0, *(len(part.likelihoods) for part in parts[:-1])])
    rows["pairs"] += np.repeat(shifts, [len(part.rows) for part in parts])
    likelihoods = np.concatenate([part.likelihoods for part in parts])
    blocks = np.concatenate([_opaque(part.blocks) for part in parts]).view(BLOCK)
    return Evidence(rows, likelihoods, blocks)


def merge(parts: Sequence[Evidence]) -> Evidence:
    """Like `concatenate`, for parts in any order."""
    rows, likelihoods, blocks = concatenate(parts)
    rows = take(rows, rows["locus"].argsort(kind="stable"))
    return Evidence(rows, likelihoods, take(blocks, blocks["start"].argsort(kind="stable")))


def with_flanks(regions: Regions, reference: Reference, copying: bool = False) -> Regions:
    """The evidence that decides the records in `regions`, with or without a haplotype prior."""
    if copying:
        return regions.widened(reference, COPYING_FLANK, CHUNK)
    return regions.widened(reference, FLANK, GRID)


@inline
def pair_index(first: int, second: int) -> int:
    low, high = min(first, second), max(first, second)
    return high * (high + 1) // 2 + low


@inline
def pair_count(haplotypes: int) -> int:
    return haplotypes * (haplotypes + 1) // 2


@inline
def carries(row: Record, haplotype: int) -> int:
    return signed(row["carriers"] >> unsigned(haplotype)) & 1


@inline
def locus_end(rows: Array, first: int) -> int:
    """The row after the last one of the locus that begins at `first`."""
    end = first + 1
    while end < len(rows) and rows[end]["locus"] == rows[first]["locus"]:
        end += 1
    return end


@inline
def clustered(rate: float) -> float:
    """An allele's rate if it travels with another nearby: one event often changes several bases."""
    return max(rate, min(30 * rate, 0.02))
