"""The prior of each allele's genotypes, from a population, a cohort, or neither."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.formats.reference import N, Reference
from bcaller.formats.regions import Span
from bcaller.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

_TRANSITIONS = np.array([[0, 1, 4, 1], [1, 0, 1, 4], [4, 1, 0, 1], [1, 4, 1, 0], [2, 2, 2, 2]]) / 6
_NO_WINDOW_RATE = 1.1e-8  # the paper's floor
_INBREEDING = 0.01  # a sample is never quite from the panel's population
# The share of a person's variants that any panel lacks, through its filters and its ancestries.
_MISSED_SNPS, _MISSED_INDELS = 0.05, 0.5


class Frequencies(NamedTuple):
    """What is known of some alleles before the sample's reads are seen."""

    rates: Array  # the chance of being heterozygous for each, were it never seen in a panel
    counts: Array  # AC
    totals: Array  # AN; 0 where no panel looked
    missed: Array  # the part of `rates` that a panel would not have shown

    def odds(self, counts: Array | float = 0.0, totals: Array | float = 0.0) -> Array:
        """[allele, copies]: the prior odds of an ordered pair of haplotypes with 0, 1 or 2.

        Column 3 is for a lone haplotype. Allele frequencies have a Dirichlet prior whose
        pseudo-count is the rate; with no counts that is the neutral spectrum. The arguments add a
        cohort's counts to the panel's.
        """
        seen, total = self.counts + counts + self.rates, self.totals + totals + 1 + self.rates
        frequency = seen / total
        correlation = np.minimum(1 / (total + 1) + _INBREEDING * (total > 2), 0.5)
        same = frequency * (1 - frequency) * correlation
        neither = (1 - frequency) ** 2 + same
        odds = np.ones((len(seen), 4))
        odds[:, 1] = frequency * (1 - frequency) * (1 - correlation) / neither + self.missed / 2
        odds[:, 2] = (frequency**2 + same) / neither + self.missed / 4
        odds[:, 3] = frequency / (1 - frequency) + self.missed
        return odds


class Population:
    """Looks up the alleles of one span, in a prior if there is one."""

    def __init__(self, reference: Reference, prior: "Prior | None", span: Span) -> None:
        self._prior, self._contig, self._origin = prior, span.contig, span.start - 512
        self._bases = reference.fetch(span.contig, self._origin, span.end + 512)
        self._known = (
            prior.known(Span(span.contig, max(self._origin, 0), span.end + 512)) if prior else None
        )

    def _substitutions(self, alleles: Array) -> tuple[Array, Array, Array]:
        """Whether each allele is a SNP and, if it is, its two bases."""
        is_snp = (alleles["deleted"] == 1) & (alleles["inserted"] == 1)
        refs = self._bases[(alleles["position"] - self._origin).clip(0, len(self._bases) - 1)]
        return is_snp, refs, (alleles["low_bases"] & 3).astype(np.int64)

    def frequencies(self, rows: Array) -> Frequencies:
        is_snp, refs, alts = self._substitutions(rows)
        rates = rows["rate"] * np.where(is_snp, 3 * _TRANSITIONS[refs, alts], 1)
        counts, totals = np.zeros(len(rows)), np.zeros(len(rows))
        if self._prior and self._known and len(keys := self._known.alleles["key"]):
            places = np.searchsorted(keys, rows["key"]).clip(0, len(keys) - 1)
            covered = self._prior.mutation_rates(self._contig, rows["position"]) > _NO_WINDOW_RATE
            counts += self._known.counts[places] * (keys[places] == rows["key"])
            totals += self._known.totals[places] * (covered | (counts > 0))
        missed = rates * np.where(is_snp, _MISSED_SNPS, _MISSED_INDELS) * (totals > 0)
        return Frequencies(rates, counts, totals, missed)

    def paper_rates(self, alleles: Array) -> Array:
        """The paper's m = p(B1->B2) P_mut for SNPs, and NaN for other alleles."""
        is_snp, refs, alts = self._substitutions(alleles)
        rates = np.full(len(alleles), _NO_WINDOW_RATE / 3)
        if self._prior:
            shares = self._prior.substitution[refs % N, alts]
            rates = shares * self._prior.mutation_rates(self._contig, alleles["position"])
        return np.where(is_snp, rates, np.nan)
