"""SNPs and indels in one table, each with the fragments over it and those that show it."""

import numpy as np

from bcaller.formats.genome.alleles import ALLELE_FIELDS, MAX_DELETED, MAX_SHIFT, snp_key
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.tables.records import joined, take
from bcaller.haplotypes.rows import UNKNOWN_MAPPING_QUALITY
from bcaller.native.jit import Array, kernel
from bcaller.pileup.repeats import SNP_RATE, describe_repeats
from bcaller.pileup.tallies import (
    ALLELE_NOTES,
    BOTH_MATES,
    CELLS,
    DELETED,
    NEAR_INDEL,
    STRATA,
    Tallies,
)

INSERTION, DELETION, CHANGES = 16, 17, 18  # a SNP's `change` is its REF * 4 + ALT

OBSERVED = np.dtype(
    [
        *ALLELE_FIELDS,
        *ALLELE_NOTES,
        ("change", np.uint8),
        ("neighbours", np.uint8),  # of a SNP: the base before * 5 + the base after
        ("mapping_quality", np.uint8),
        ("is_unspanned", np.bool_),
        ("locus", np.int64),
        ("haplotypes", np.uint64),  # the leading ones of a realigned locus that have it, as bits
        ("fragments", np.int32),  # that vote
        ("depth", np.int32),  # the same, scaled where the allele changes the odds of being read
        ("ref_count", np.int32),
        ("alt_count", np.int32),
        ("forward_shares", np.float32, 2),  # of those two
        ("depths", np.int32, STRATA),
        ("alt_counts", np.int32, STRATA),
    ],
    align=True,
)
_FORWARD_SHARES = np.where(np.arange(CELLS) // 4 == BOTH_MATES, 0.5, np.arange(CELLS) % 2 == 0)


def flanked(reference: Reference, contig: int, positions: Array, before: int, after: int) -> Array:
    """[position, offset]: the reference around each."""
    if not len(positions):
        return np.empty((0, before + 1 + after), np.uint8)
    first, last = int(positions.min()), int(positions.max())
    bases = reference.fetch(contig, first - before, last + 1 + after)
    return np.lib.stride_tricks.sliding_window_view(bases, before + 1 + after)[positions - first]


def unobserved_like(alleles: Array) -> Array:
    """With no counts, and all else that these records have."""
    rows = np.zeros(len(alleles), OBSERVED)
    rows["rate"], rows["mapping_quality"] = SNP_RATE, UNKNOWN_MAPPING_QUALITY
    for name in (*(name for name, _ in (*ALLELE_FIELDS, *ALLELE_NOTES)), "change", "neighbours"):
        if name in (alleles.dtype.names or ()):
            rows[name] = alleles[name]
    return rows


def unobserved(alleles: Array, triplets: Array) -> Array:
    """From records with ALLELE_NOTES, and the reference around their positions."""
    rows = unobserved_like(alleles)
    is_snp = (rows["deleted"] == 1) & (rows["inserted"] == 1)
    gaps = np.where(rows["deleted"], DELETION, INSERTION)
    rows["change"] = np.where(is_snp, triplets[:, 1] % N * 4 + (rows["low_bases"] & 3), gaps)
    rows["neighbours"] = (triplets[:, 0] * 5 + triplets[:, 2]) * is_snp
    return rows


def described(reference: Reference, contig: int, alleles: Array) -> Array:
    """Bare alleles, with their ALLELE_NOTES."""
    rows = unobserved_like(alleles)
    if len(rows):
        origin, last = int(rows["position"].min()), int(rows["position"].max())
        _describe(rows, reference.fetch(contig, origin, last + MAX_DELETED + MAX_SHIFT + 1), origin)
    return rows


@kernel
def _describe(rows: Array, bases: Array, origin: int) -> None:
    describe_repeats(rows, bases, origin)


def _note_strands(rows: Array, ref_counts: Array) -> None:
    for side, counts in enumerate((ref_counts[:, :CELLS], rows["alt_counts"][:, :CELLS])):
        rows["forward_shares"][:, side] = counts @ _FORWARD_SHARES / np.maximum(counts.sum(1), 1)


def snps(positions: Array, counts: Array, triplets: Array, least: int) -> Array:
    """Those that at least `least` fragments show, from columns and the reference around them."""
    totals, refs = np.einsum("csb->cb", counts[:, :CELLS]), triplets[:, 1]
    possible = (np.arange(4) != refs[:, None]) & (refs[:, None] != N)
    columns, alts = np.nonzero(possible & (totals >= least))
    rows = np.zeros(len(columns), OBSERVED)
    rows["key"], rows["position"] = snp_key(positions[columns], alts), positions[columns]  # type: ignore[arg-type]
    rows["low_bases"], rows["deleted"], rows["inserted"] = alts, 1, 1
    rows["rate"], rows["mapping_quality"] = SNP_RATE, UNKNOWN_MAPPING_QUALITY
    rows["change"] = refs[columns] * 4 + alts
    rows["neighbours"] = triplets[columns, 0] * 5 + triplets[columns, 2]
    rows["fragments"] = rows["depth"] = totals.sum(1)[columns]
    rows["alt_count"] = totals[columns, alts]
    rows["ref_count"] = totals[columns, refs[columns]] - counts[columns, DELETED, refs[columns]]
    rows["depths"] = np.einsum("csb->cs", counts)[columns]
    rows["alt_counts"] = counts[columns, :, alts]
    _note_strands(rows, counts[columns, :, refs[columns]])
    return rows


def indels(tallied: Array) -> Array:
    rows, counts = unobserved_like(tallied), tallied["counts"]
    rows["change"] = np.where(tallied["deleted"], DELETION, INSERTION)
    rows["depths"], rows["alt_counts"] = counts.sum(2), counts[:, :, 1]
    rows["fragments"] = rows["depth"] = counts[:, :CELLS].sum((1, 2))
    rows["alt_count"] = counts[:, :CELLS, 1].sum(1)
    rows["ref_count"] = rows["depth"] - rows["alt_count"] - counts[:, NEAR_INDEL, 0]
    _note_strands(rows, counts[:, :, 0])
    return rows


def observed(reference: Reference, contig: int, tallies: Tallies, least: int) -> Array:
    """Every allele that at least `least` fragments show: the SNPs, then the indels."""
    gaps, triplets = indels(tallies.indels), flanked(reference, contig, tallies.positions, 1, 1)
    shown = (
        snps(tallies.positions, tallies.bases, triplets, least),
        take(gaps, gaps["alt_count"] >= least),
    )
    return joined(shown, OBSERVED)
