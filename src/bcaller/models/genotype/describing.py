"""A locus's alleles and genotypes, for `bcaller explain`."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from bcaller.formats.genome.reference import Reference
from bcaller.haplotypes.rows import ASSEMBLED, KNOWN, REALIGNED
from bcaller.models.describing import allele_names, table
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.likelihoods import PLAIN, ROBUST
from bcaller.models.genotype.sample import Sample
from bcaller.native.jit import Array

_GENOTYPES_SHOWN = 8


def describe_locus(
    reference: Reference, contig: int, sample: Sample, genotypes: Genotypes, indexes: Array
) -> Iterator[str]:
    rows, frequencies = genotypes.rows[indexes], sample.frequencies.of(indexes)
    names, ploidy = (
        allele_names(reference, contig, rows),
        max(genotypes.calls["ploidy"][indexes[0]], 1),
    )
    priors = -10 * np.log10(ploidy * sample.odds()[indexes, 1])
    how = "realigned" if rows["flags"][0] & REALIGNED else "as aligned"
    how = "assembled" if rows["flags"][0] & ASSEMBLED else how
    yield from ("", f"Alleles evaluated together ({how}; counts are forward+reverse fragments)")
    copies = ", ".join(map(str, range(ploidy + 1)))
    yield from table(
        ("", "allele", "ref", "alt", "panel AC/AN", "prior", f"P({copies} copies)"),
        (
            (
                f"a{at + 1}",
                names[at],
                *(_by_strand(row, side) for side in ("ref", "alt")),
                f"{frequencies.counts[at]:g}/{frequencies.totals[at]:g}"
                if row["flags"] & KNOWN
                else "-",
                f"{priors[at]:.1f}",
                " ".join(f"{share:.4f}" for share in genotypes.dosages[indexes[at], : ploidy + 1]),
            )
            for at, row in enumerate(rows)
        ),
    )
    yield ""
    first = genotypes.likelihoods.notes["first_genotype"][indexes[0]]
    yield from _genotype_table(rows, genotypes, first, max(ploidy, 2))


def _by_strand(row: np.void, side: str) -> str:
    forward = row[f"{side}_on_forward"]
    return f"{forward}+{row[f'{side}_counts'].sum() - forward}"


def _genotype_table(rows: Array, genotypes: Genotypes, first: int, ploidy: int) -> list[str]:
    carried = (
        np.flatnonzero(rows["carriers"] >> np.uint64(each) & 1)
        for each in range(rows["haplotypes"][0])
    )
    names = ["+".join(f"a{at + 1}" for at in alleles) or "ref" for alleles in carried]
    listed = sorted(
        combinations_with_replacement(range(len(names)), ploidy), key=lambda each: each[::-1]
    )
    own = slice(first, first + len(listed))
    costs, posteriors = genotypes.likelihoods.costs[own], genotypes.posteriors[own]
    shown = {0, int(costs[:, PLAIN].argmin()), *np.argsort(-posteriors)[:_GENOTYPES_SHOWN].tolist()}
    return table(
        ("haplotypes", "PL", "PL with artefacts", "posterior"),
        (
            (
                " / ".join(names[member] for member in listed[at]),
                f"{costs[at, PLAIN]:.0f}",
                f"{costs[at, ROBUST] - costs[:, ROBUST].min():.0f}",
                f"{posteriors[at]:.3g}",
            )
            for at in sorted(shown, key=lambda at: -posteriors[at])
        ),
    )
