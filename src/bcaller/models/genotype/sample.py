"""One sample's evidence in a chunk, with the prior of each of its alleles."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcaller.evidence import schema
from bcaller.evidence.artefacts import TYPICAL_FACTOR
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import ALLELE_FIELDS, key_position, key_site, vcf_positions
from bcaller.formats.genome.regions import Regions, Span
from bcaller.haplotypes.rows import (
    GENOTYPED,
    IMPUTED,
    KNOWN,
    MARKER,
    MAX_HAPLOTYPES,
    REQUESTED,
    ROW,
    SHALLOW,
    find_keys,
)
from bcaller.models.combinations import ways_to_carry
from bcaller.models.frequencies import Frequencies, Population
from bcaller.models.genotype import constants, paralogs
from bcaller.models.genotype.doubt import doubts
from bcaller.models.genotype.genotypes import Genotypes, genotype
from bcaller.models.genotype.imputation import impute
from bcaller.models.genotype.likelihoods import Likelihoods, Tendencies, genotype_likelihoods
from bcaller.models.genotype.site_calls import HETEROZYGOUS_COST
from bcaller.models.ploidy import Ploidy
from bcaller.native.jit import Array
from bcaller.pileup.blocks import block_at
from bcaller.pileup.error_model import TYPICAL_COST
from bcaller.pileup.repeats import SNP_RATE

if TYPE_CHECKING:
    from bcaller.prior.schema import Panel, Prior

_NEAREST_READ = 50_000  # further from any read than this, nothing is imputed
_WORTH_A_ROW = 0.02  # the prior of carrying an allele that no read covers


class Sample(NamedTuple):
    evidence: Evidence
    likelihoods: Likelihoods
    frequencies: Frequencies
    ploidies: Array
    copied_odds: Array | None  # in place of `frequencies`, for the rows flagged IMPUTED
    sides: Array  # 1 if the panel puts a row's allele on the first haplotype only, -1 the second

    def odds(self, factors: Array | float = 1.0) -> Array:
        """As `Frequencies.odds`, times what a cohort says of the alleles that are not imputed."""
        odds = self.frequencies.odds(self.ploidies) * factors
        if self.copied_odds is not None:
            odds[self.evidence.rows["flags"] & IMPUTED > 0] = self.copied_odds
        return odds

    def genotype(self, factors: Array | float = 1.0) -> Genotypes:
        return genotype(self.likelihoods, self.odds(factors), self.ploidies)

    def by_copies(self, genotypes: Genotypes) -> Array:
        """[row, copies]: the posteriors of `genotype()`, less each allele's own prior."""
        odds = self.odds()
        return genotypes.dosages / (odds * ways_to_carry(self.ploidies, odds.shape[1])) + 1e-30


def tendencies_of(profile: Profile, ploidy: Ploidy, contig: int) -> Tendencies:
    # A profile takes any allele in a small minority of reads for an artefact, as a polyploid's are.
    artefacts = min(profile.artefacts, TYPICAL_FACTOR if ploidy.copies > 2 else np.inf)
    is_organelle = contig == ploidy.organelle  # whose depth is never the genome's
    duplicated = np.inf if is_organelle else profile.duplicated_depth or np.inf
    return Tendencies(float(artefacts), float(duplicated), constants.FITTED.artefacts)


class Preparer:
    """Gives each sample's evidence over one span its likelihoods and priors."""

    def __init__(self, population: Population, prior: "Prior | None", span: Span) -> None:
        """With a `prior`, its haplotypes are copied."""
        self._population, self._prior, self._span = population, prior, span

    @cached_property
    def _panel(self) -> "Panel":
        assert self._prior
        return self._prior.panel(self._span)

    def prepare(
        self,
        evidence: Evidence,
        profile: Profile,
        ploidy: Ploidy,
        regions: Regions,
        requested: Array | None,
    ) -> Sample:
        """The sample in `regions`, less loci that plainly are reference and not asked for."""
        plain = partial(self._plain, profile, ploidy)
        if not (self._prior and len(evidence.blocks) and len(self._panel.alleles)):
            return plain(_what_matters(evidence.within(regions), requested))
        alleles = self._panel.alleles
        odds, sides = self._copy(plain(evidence), ploidy)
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
        return plain(evidence)._replace(
            copied_odds=odds[places[imputed]], sides=sides[places] * imputed
        )

    def _plain(self, profile: Profile, ploidy: Ploidy, evidence: Evidence) -> Sample:
        rows, tendencies = evidence.rows, tendencies_of(profile, ploidy, self._span.contig)
        ploidies = ploidy.at(self._span.contig, key_position(rows["locus"]))
        likelihoods = genotype_likelihoods(evidence, ploidies, tendencies)
        likelihoods.notes["doubt"] = doubts(rows, ploidies, profile.mapping_quality)
        frequencies = self._population.frequencies(rows)
        if tendencies.duplicated_depth < np.inf and (depth := paralogs.depth_of(profile)):
            paralogs.allow_for_paralogs(
                likelihoods, frequencies.rates, depth, constants.FITTED.paralogs
            )
        return Sample(evidence, likelihoods, frequencies, ploidies, None, np.zeros(len(rows), int))

    def _copy(self, sample: Sample, ploidy: Ploidy) -> tuple[Array, Array]:
        """Each panel allele's odds (zeros where the sample has no copy) and side."""
        assert self._prior
        panel, contig = self._panel, self._span.contig
        ploidies = ploidy.at(contig, panel.alleles["position"])
        likelihoods = _panel_likelihoods(panel.alleles, sample, ploidies)
        centimorgans = self._prior.centimorgans(contig, panel.alleles["position"])
        odds, sides = np.zeros((len(ploidies), 3)), np.zeros(len(ploidies), np.int64)
        for copies in set(np.unique(ploidies).tolist()) - {0}:
            part = ploidies == copies if (ploidies != copies).any() else slice(None)
            own = panel._replace(
                alleles=panel.alleles[part], bits=panel.bits[part], counts=panel.counts[part]
            )
            priors, copied = impute(
                own, centimorgans[part], likelihoods[part], copies, constants.FITTED.copying
            )
            odds[part] = priors / priors[:, :1] * [1, 1 / copies, 1]
            if copies == 1:
                odds[part, 2] = odds[part, 1]  # for a locus that begins where there are two
            sides[part] = (copied[:, 0] - copied[:, 1]) * (copies == 2)
        return odds, sides


def _panel_likelihoods(alleles: Array, sample: Sample, ploidies: Array) -> Array:
    """[allele, copies]: the posterior under allele frequencies, less the allele's own."""
    confidences = block_at(sample.evidence.blocks, vcf_positions(alleles))[1]
    costs = np.where(
        (ploidies == 2)[:, None], [0, 1, TYPICAL_COST / HETEROZYGOUS_COST], [0, 10, 10]
    )
    likelihoods = 10 ** (-np.minimum(confidences[:, None] * costs, 300) / 10)
    places = find_keys(sample.evidence.rows, alleles["key"])
    likelihoods[places >= 0] = sample.by_copies(sample.genotype())[places[places >= 0]]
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
    firsts = np.flatnonzero(np.diff(key_site(rows["key"]), prepend=-1))
    places = np.arange(len(rows)) - np.repeat(firsts, np.diff(firsts, append=len(rows)))
    places %= MAX_HAPLOTYPES - 1
    firsts = np.flatnonzero(places == 0)
    sizes = np.diff(firsts, append=len(rows))
    rows["locus"] = np.repeat(rows["key"][firsts], sizes)
    rows["haplotypes"] = np.repeat(sizes + 1, sizes)
    rows["carriers"] = np.uint64(2) << places.astype(np.uint64)
    rows["flags"], rows["rate"] = KNOWN, SNP_RATE
    return Evidence(rows)
