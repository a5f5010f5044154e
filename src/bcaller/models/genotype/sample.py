"""One sample's evidence in a chunk, with the prior of each of its alleles."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.evidence import schema
from bcaller.evidence.schema import (
    GENOTYPED,
    IMPUTED,
    KNOWN,
    MARKER,
    REQUESTED,
    ROW,
    SHALLOW,
    Evidence,
    find_keys,
)
from bcaller.formats.genome.alleles import ALLELE_FIELDS, vcf_positions
from bcaller.formats.genome.regions import Regions, Span
from bcaller.models.frequencies import Frequencies, Population
from bcaller.models.genotype.genotypes import LONE, Genotypes, genotype
from bcaller.models.genotype.imputation import impute
from bcaller.models.genotype.site_calls import HETEROZYGOUS_COST, HOMOZYGOUS_COST, block_at
from bcaller.models.ploidy import Ploidy
from bcaller.native.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Panel, Prior

_NEAREST_READ = 50_000  # further from any read than this, nothing is imputed
_WORTH_A_ROW = 0.02  # the prior of carrying an allele that no read covers


class Sample(NamedTuple):
    evidence: Evidence
    frequencies: Frequencies
    ploidies: Array
    copied_odds: Array  # in place of `frequencies`, for the rows flagged IMPUTED
    sides: Array  # 1 if the panel puts a row's allele on the first haplotype only, -1 the second

    def odds(self, factors: Array | float = 1.0) -> Array:
        """As `Frequencies.odds`, times what a cohort says of the alleles that are not imputed."""
        odds = self.frequencies.odds() * factors
        odds[self.evidence.rows["flags"] & IMPUTED > 0] = self.copied_odds
        return odds

    def genotype(self, factors: Array | float = 1.0) -> Genotypes:
        return genotype(self.evidence, self.odds(factors), self.ploidies)

    def likelihoods(self, genotypes: Genotypes) -> Array:
        """[row, copies]: the posteriors of `genotype()`, less each allele's own prior."""
        odds = self.odds()
        diploid = (genotypes.calls["ploidy"] == 2)[:, None]
        priors = np.where(diploid, odds[:, :3] * [1, 2, 1], odds[:, [0, LONE, LONE]])
        return genotypes.calls["dosages"] / priors + 1e-30


class Preparer:
    """Gives each sample's evidence over one span its priors."""

    def __init__(self, population: Population, prior: "Prior | None", span: Span) -> None:
        """With a `prior`, its haplotypes are copied."""
        self._population, self._prior, self._span, self._contig = (
            population,
            prior,
            span,
            span.contig,
        )

    @cached_property
    def _panel(self) -> "Panel":
        assert self._prior
        return self._prior.panel(self._span)

    def prepare(
        self, evidence: Evidence, ploidy: Ploidy, regions: Regions, requested: Array | None
    ) -> Sample:
        """The sample in `regions`, less loci that plainly are reference and not asked for."""
        if not (self._prior and len(evidence.blocks) and len(self._panel.alleles)):
            return self._plain(_what_matters(evidence.within(regions), requested), ploidy)
        alleles = self._panel.alleles
        odds, sides = self._copy(self._panel, evidence, ploidy)
        reached = _near_reads(evidence.blocks, alleles["position"]) & (odds[:, 0] > 0)
        wanted = odds[:, 1:].max(axis=1) > _WORTH_A_ROW / 2
        if requested is not None:
            wanted |= np.isin(alleles["key"], requested["key"])
        wanted &= reached & (block_at(evidence.blocks, alleles["position"])[0] == 0)
        wanted &= find_keys(evidence.rows, alleles["key"]) < 0
        evidence = schema.merge([_what_matters(evidence, requested), _unread(alleles[wanted])])
        evidence = evidence.within(regions)
        places = find_keys(alleles, evidence.rows["key"])
        imputed = (places >= 0) & reached[places]
        evidence.rows["flags"][imputed] |= IMPUTED
        sample = self._plain(evidence, ploidy)
        return sample._replace(copied_odds=odds[places[imputed]], sides=sides[places] * imputed)

    def _plain(self, evidence: Evidence, ploidy: Ploidy) -> Sample:
        rows = evidence.rows
        ploidies = ploidy.at(self._contig, rows["locus"] >> 32)
        frequencies = self._population.frequencies(rows)
        return Sample(
            evidence, frequencies, ploidies, np.empty((0, 4)), np.zeros(len(rows), np.int64)
        )

    def _copy(self, panel: "Panel", evidence: Evidence, ploidy: Ploidy) -> tuple[Array, Array]:
        """Each panel allele's odds (zeros where the sample has no copy) and side."""
        ploidies = ploidy.at(self._contig, panel.alleles["position"])
        likelihoods = self._likelihoods(panel.alleles, self._plain(evidence, ploidy), ploidies)
        assert self._prior
        centimorgans = self._prior.centimorgans(self._contig, panel.alleles["position"])
        odds, sides = np.zeros((len(ploidies), 4)), np.zeros(len(ploidies), np.int64)
        for copies in set(np.unique(ploidies).tolist()) - {0}:
            part = ploidies == copies if (ploidies != copies).any() else slice(None)
            own = panel._replace(
                alleles=panel.alleles[part], bits=panel.bits[part], counts=panel.counts[part]
            )
            priors, copied = impute(own, centimorgans[part], likelihoods[part], copies)
            odds[part] = priors[:, [0, 1, 2, 1]] / priors[:, :1] * [1, 0.5, 1, 1]
            sides[part] = (copied[:, 0] - copied[:, 1]) * (copies == 2)
        return odds, sides

    @staticmethod
    def _likelihoods(alleles: Array, sample: Sample, ploidies: Array) -> Array:
        """[allele, copies]: the posterior under allele frequencies, less the allele's own."""
        confidences = block_at(sample.evidence.blocks, vcf_positions(alleles))[1]
        costs = np.where(
            (ploidies == 2)[:, None], [0, 1, HOMOZYGOUS_COST / HETEROZYGOUS_COST], [0, 10, 10]
        )
        likelihoods = 10 ** (-np.minimum(confidences[:, None] * costs, 300) / 10)
        places = find_keys(sample.evidence.rows, alleles["key"])
        likelihoods[places >= 0] = sample.likelihoods(sample.genotype())[places[places >= 0]]
        return likelihoods / likelihoods.max(axis=1, keepdims=True)


def _what_matters(evidence: Evidence, requested: Array | None) -> Evidence:
    rows = evidence.rows
    matters = (rows["alt_counts"].any(axis=1) | (rows["aligned_depth"] <= SHALLOW)) & (
        rows["flags"] & GENOTYPED > 0
    )
    matters |= rows["flags"] & (REQUESTED | MARKER) > 0
    if requested is not None:
        matters |= np.isin(rows["key"], requested["key"])
    return evidence.loci_with(matters)


def _near_reads(blocks: Array, positions: Array) -> Array:
    first = np.searchsorted(blocks["end"], positions - _NEAREST_READ)
    return first < np.searchsorted(blocks["start"], positions + _NEAREST_READ)


def _unread(alleles: Array) -> Evidence:
    """Loci with no reads and even likelihoods: one for each site, with a haplotype for each ALT."""
    rows = np.zeros(len(alleles), ROW)
    for name, _ in ALLELE_FIELDS:
        rows[name] = alleles[name]
    firsts = np.flatnonzero(np.diff(rows["key"] >> 31, prepend=-1))
    within = np.arange(len(rows)) - np.repeat(firsts, np.diff(firsts, append=len(rows)))
    firsts = np.flatnonzero(within % (schema.MAX_HAPLOTYPES - 1) == 0)
    sizes = np.diff(firsts, append=len(rows))
    pairs = (sizes + 1) * (sizes + 2) // 2
    rows["locus"], rows["haplotypes"] = (
        np.repeat(rows["key"][firsts], sizes),
        np.repeat(sizes + 1, sizes),
    )
    rows["carriers"] = np.uint64(2) << (within % (schema.MAX_HAPLOTYPES - 1)).astype(np.uint64)
    rows["pairs"], rows["flags"], rows["rate"] = (
        np.repeat(np.cumsum(pairs) - pairs, sizes),
        KNOWN,
        schema.SNP_RATE,
    )
    return Evidence(rows, np.zeros((pairs.sum(), 2), np.float32), np.empty(0, schema.BLOCK))
