"""SNPs and indels in one table, each with the fragments over it and those that show it."""

from collections.abc import Sequence

import numpy as np

from bcaller.evidence.schema import SNP_RATE, take
from bcaller.formats.genome.alleles import ALLELE_FIELDS, snp_key
from bcaller.formats.genome.reference import N, Reference
from bcaller.native.jit import Array
from bcaller.pileup.tallies import ALLELE_NOTES, CELLS, DELETED, NEAR_INDEL, STRATA, Tallies

INSERTION, DELETION, CHANGES = 16, 17, 18  # a SNP's `change` is its REF * 4 + ALT

OBSERVED = np.dtype(
    [
        *ALLELE_FIELDS,
        *ALLELE_NOTES,
        ("change", np.uint8),
        ("neighbours", np.uint8),  # of a SNP: the base before * 5 + the base after
        ("depth", np.int32),
        ("ref_count", np.int32),
        ("alt_count", np.int32),
        ("depths", np.int32, STRATA),
        ("alt_counts", np.int32, STRATA),
    ],
    align=True,
)


def joined(tables: Sequence[Array]) -> Array:
    opaque = f"V{OBSERVED.itemsize}"
    return np.concatenate([np.empty(0, opaque), *(each.view(opaque) for each in tables)]).view(
        OBSERVED
    )


def flanked(reference: Reference, tallies: Tallies, before: int, after: int) -> Array:
    """[column, offset]: the reference around each column."""
    if not len(tallies.positions):
        return np.empty((0, before + 1 + after), np.uint8)
    first, last = int(tallies.positions[0]), int(tallies.positions[-1])
    bases = reference.fetch(tallies.contig, first - before, last + 1 + after)
    views = np.lib.stride_tricks.sliding_window_view(bases, before + 1 + after)
    return views[tallies.positions - first]


def snps(positions: Array, counts: Array, triplets: Array, least: int) -> Array:
    """Those that at least `least` fragments show, from columns and the reference around them."""
    totals, refs = np.einsum("csb->cb", counts[:, :CELLS]), triplets[:, 1]
    possible = (np.arange(4) != refs[:, None]) & (refs[:, None] != N)
    columns, alts = np.nonzero(possible & (totals >= least))
    rows = np.zeros(len(columns), OBSERVED)
    rows["key"], rows["position"] = snp_key(positions[columns], alts), positions[columns]  # type: ignore[arg-type]
    rows["low_bases"], rows["deleted"], rows["inserted"], rows["rate"] = alts, 1, 1, SNP_RATE
    rows["change"] = refs[columns] * 4 + alts
    rows["neighbours"] = triplets[columns, 0] * 5 + triplets[columns, 2]
    rows["depth"], rows["alt_count"] = totals.sum(1)[columns], totals[columns, alts]
    rows["ref_count"] = totals[columns, refs[columns]] - counts[columns, DELETED, refs[columns]]
    rows["depths"] = np.einsum("csb->cs", counts)[columns]
    rows["alt_counts"] = counts[columns, :, alts]
    return rows


def indels(tallied: Array) -> Array:
    rows, counts = np.zeros(len(tallied), OBSERVED), tallied["counts"]
    for name, _ in (*ALLELE_FIELDS, *ALLELE_NOTES):
        rows[name] = tallied[name]
    rows["change"] = np.where(tallied["deleted"], DELETION, INSERTION)
    rows["depths"], rows["alt_counts"] = counts.sum(2), counts[:, :, 1]
    rows["depth"], rows["alt_count"] = counts[:, :CELLS].sum((1, 2)), counts[:, :CELLS, 1].sum(1)
    rows["ref_count"] = rows["depth"] - rows["alt_count"] - counts[:, NEAR_INDEL, 0]
    return rows


def observed(reference: Reference, tallies: Tallies, least: int) -> Array:
    """Every allele that at least `least` fragments show: the SNPs, then the indels."""
    gaps = indels(tallies.indels)
    triplets = flanked(reference, tallies, 1, 1)
    return joined(
        [
            snps(tallies.positions, tallies.bases, triplets, least),
            take(gaps, gaps["alt_count"] >= least),
        ]
    )
