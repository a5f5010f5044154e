"""The prior of each allele's genotypes, from a population, a cohort, or neither."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Span
from bcaller.models.combinations import ways_to_carry
from bcaller.native.jit import Array
from bcaller.pileup.repeats import SNP_RATE

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

LEVELS = ("windows", "triplets", "frequencies", "haplotypes")  # each adds to the one before
_MARGIN = 1024  # a locus may reach past the span
_MAX_RATE = 0.2
_TRANSITIONS = np.array([[0, 1, 4, 1], [1, 0, 1, 4], [4, 1, 0, 1], [1, 4, 1, 0], [2, 2, 2, 2]]) / 6
_NO_WINDOW_RATE = 1.1e-8  # the paper's floor
INBREEDING = 0.01  # a sample is never quite from the panel's population
# The share of a person's variants that any panel lacks, through its filters and its ancestries.
_MISSED_SNPS, _MISSED_INDELS = 0.05, 0.5
# Alleles that everyone has, over a person's heterozygous ones: the reference's own, and its errors.
_FIXED_SNPS, _FIXED_INDELS = 0.07, 0.2


class Frequencies(NamedTuple):
    """What is known of some alleles before the sample's reads are seen."""

    rates: Array  # the chance of being heterozygous for each, were it never seen in a panel
    counts: Array  # AC
    totals: Array  # AN; 0 where no panel looked
    missed: Array  # the part of `rates` that a panel would not have shown
    fixed: Array  # the chance that everyone has it, and the panel dropped it for that

    def of(self, chosen: Array) -> "Frequencies":
        return Frequencies(*(column[chosen] for column in self))

    def odds(self, ploidies: Array) -> Array:
        """[allele, copies]: the prior odds that given ones of a sample's copies have the allele.

        Allele frequencies have a Dirichlet prior whose pseudo-count is the rate; with no counts
        that is the neutral spectrum. There are at least three columns.
        """
        seen, total = self.counts + self.rates, self.totals + 1 + self.rates
        correlation = np.minimum(1 / (total + 1) + INBREEDING * (total > 2), 0.5)
        ploidies, width = np.maximum(ploidies, 1), int(ploidies.max(initial=2)) + 1
        odds = ordered_odds(seen / total, correlation, ploidies, width)
        ways = ways_to_carry(ploidies, width)[:, 1:]
        odds[:, 1:] += self.missed[:, None] / (np.arange(1, width) ** 2 * ways)
        odds[np.arange(len(odds)), ploidies] += self.fixed
        return odds

    def heterozygote_costs(self) -> Array:
        """The Phred-scaled odds, in a diploid."""
        return -10 * np.log10(2 * self.odds(np.full(len(self.rates), 2))[:, 1])


def ordered_odds(
    frequencies: Array, correlation: Array | float, ploidies: Array, width: int
) -> Array:
    """[row, copies] under the beta-binomial distribution. Past a row's ploidy they mean nothing."""
    odds, alts = np.ones((len(frequencies), width)), frequencies * (1 - correlation)
    refs = (1 - frequencies) * (1 - correlation)
    for copies in range(1, width):
        step = (alts + (copies - 1) * correlation) / (
            refs + np.maximum(ploidies - copies, 0) * correlation
        )
        odds[:, copies] = odds[:, copies - 1] * step
    return odds


class Population:
    """Looks up the alleles in and just around one span, in a prior if there is one."""

    def __init__(
        self, reference: Reference, prior: "Prior | None", span: Span, level: str = LEVELS[-1]
    ) -> None:
        self._reference, self._prior, self._level = reference, prior, LEVELS.index(level)
        self._span = Span(span.contig, span.start - _MARGIN, span.end + _MARGIN)

    @cached_property
    def _bases(self) -> Array:
        return self._reference.fetch(*self._span)

    def _substitutions(self, alleles: Array) -> tuple[Array, Array, Array]:
        """Whether each allele is a SNP and, if it is, its triplet ([3, allele]) and its ALT."""
        is_snp = (alleles["deleted"] == 1) & (alleles["inserted"] == 1)
        places = alleles["position"] - self._span.start + np.arange(-1, 2)[:, None]
        return (
            is_snp,
            self._bases.take(places, mode="clip"),
            (alleles["low_bases"] & 3).astype(np.int64),
        )

    def frequencies(self, rows: Array) -> Frequencies:
        if not len(rows):
            return Frequencies(*np.zeros((len(Frequencies._fields), 0)))
        prior, (is_snp, triplets, alts) = self._prior, self._substitutions(rows)
        shares, counts, totals = (
            _TRANSITIONS[triplets[1], alts],
            np.zeros(len(rows)),
            np.zeros(len(rows)),
        )
        plain = rows["rate"] * np.where(is_snp, 3 * shares, 1)
        if prior is None:
            return Frequencies(plain, counts, totals, totals, totals)
        local = prior.local(self._span.contig, rows["position"])
        if self._level >= LEVELS.index("triplets"):
            shares = prior.triplets[(*triplets, alts)]
        diversity = prior.heterozygosity / (3 * SNP_RATE)  # of this species, over that of people
        factors = np.where(is_snp, 3 * shares * local.snp_factor, local.indel_factor) * diversity
        # The rates of a partial source tell how its alleles were chosen, not how they arise.
        fitted = np.minimum(rows["rate"] * factors, _MAX_RATE)
        rates = plain + prior.completeness * (fitted - plain)
        missed = np.where(is_snp, max(prior.novelty, _MISSED_SNPS), _MISSED_INDELS)
        fixed = np.zeros(len(rows))
        if self._level >= LEVELS.index("frequencies"):
            support = prior.support(self._span.contig, rows)
            counts, totals = support.counts, support.totals
            rates = np.maximum(rates, support.listed_rates)
            # A whole source's silence is an AC of 0. A partial one's only lowers the rate.
            silence = np.minimum(support.completeness, prior.completeness) * (totals == 0)
            fixed = (
                plain * np.where(is_snp, _FIXED_SNPS, _FIXED_INDELS) * silence * support.lacks_fixed
            )
            totals = np.where(silence == 1, local.totals, totals)
            rates = rates * (1 - silence * (1 - missed) * (totals == 0))
        return Frequencies(rates, counts, totals, rates * missed * (totals > 0), fixed)

    def paper_rates(self, alleles: Array) -> Array:
        """The paper's m = p(B1->B2) P_mut for SNPs, and NaN for other alleles."""
        is_snp, triplets, alts = self._substitutions(alleles)
        rates = np.full(len(alleles), _NO_WINDOW_RATE / 3)
        if self._prior:
            shares = self._prior.substitution[triplets[1] % N, alts]
            rates = shares * self._prior.mutation_rates(self._span.contig, alleles["position"])
        return np.where(is_snp, rates, np.nan)
