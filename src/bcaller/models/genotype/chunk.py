"""The genotype model over one chunk of the genome, for one sample or a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bcaller.call.sources import Source
from bcaller.evidence.schema import ARTEFACTS, CHUNK, IMPUTED, find_keys, take, with_flanks
from bcaller.formats.genome.alleles import ALLELE, plain
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import Sites, group_alleles
from bcaller.models.frequencies import Frequencies, Population
from bcaller.models.genotype.cohort_prior import SUPPORT, cohort_factors
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.phase import join_to_panel, phase_by_reads
from bcaller.models.genotype.records import (
    FILTER_NAMES,
    MAX_QUAL,
    AltValues,
    Annotations,
    allele_copies,
    phred,
    record_lines,
)
from bcaller.models.genotype.sample import Preparer, Sample
from bcaller.models.genotype.site_calls import SiteCalls, call_sites
from bcaller.models.ploidy import Ploidy
from bcaller.models.theta import theta
from bcaller.native.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

_PLAUSIBLE = 0.05  # an allele this likely in one sample alone is genotyped in the whole cohort
_ARTEFACT_FILTERS = np.array([FILTER_NAMES.index(name) for name in ARTEFACTS])


@dataclass(frozen=True)
class Cohort:
    """The samples of a run, often just one, and what they are called against."""

    reference: Reference
    prior: "Prior | None"
    sources: Sequence[Source]
    ploidies: Sequence[Ploidy]
    prior_level: str

    @property
    def copies_haplotypes(self) -> bool:
        return bool(self.prior and self.prior.has_haplotypes and self.prior_level == "haplotypes")


class Chunk:
    """Calls for `owned`, regions in one cell of the CHUNK grid, from the evidence around."""

    def __init__(self, cohort: Cohort, owned: Regions) -> None:
        self.cohort, self.owned = cohort, owned
        self.regions = with_flanks(owned, cohort.reference)
        (self.span,) = self.regions.cells(1 << 31)
        # A cohort looks for alleles in the flanks too, which have flanks of their own.
        self._read = (
            with_flanks(owned, cohort.reference, copying=True) if cohort.copies_haplotypes else None
        )
        (self.extent,) = (self._read or with_flanks(self.regions, cohort.reference)).cells(1 << 31)
        self.population = Population(
            cohort.reference, cohort.prior, self.extent, cohort.prior_level
        )
        self._preparer = Preparer(
            self.population, cohort.prior if cohort.copies_haplotypes else None, self.extent
        )
        self.samples: list[Sample] = []
        self.genotypes: list[Genotypes] = []

    def _load(
        self, number: int, regions: Regions, requested: Array | None, owned: Regions
    ) -> Sample:
        evidence = self.cohort.sources[number].evidence(self._read or regions, owned, requested)
        return self._preparer.prepare(evidence, self.cohort.ploidies[number], regions, requested)

    def plausible_sites(self, in_flanks: bool) -> Sites:
        """What a cohort is genotyped at: the alleles that any sample, taken alone, may have."""
        reference, found = self.cohort.reference, [np.empty(0, ALLELE)]
        regions = with_flanks(self.regions, reference) if in_flanks else self.regions
        for number in range(len(self.cohort.sources)):
            genotypes = self._load(number, regions, None, Regions()).genotype()
            calls = genotypes.calls
            likely = (calls["dosages"][:, 0] < 1 - _PLAUSIBLE) & (calls["ploidy"] > 0)
            found.append(_alleles_shown(genotypes, likely | (calls["mixed"] > 0.5)))
        alleles = np.concatenate(found, dtype=ALLELE)
        alleles = alleles[np.unique(alleles["key"], return_index=True)[1]]
        return group_alleles(reference, self.span.contig, alleles, np.ones(len(alleles), np.bool_))

    def genotype(self, requested: Array | None) -> None:
        """Genotype every sample. In a cohort each takes the others' reads into its prior."""
        self.samples = [
            self._load(each, self.regions, requested, self.owned)
            for each in range(len(self.cohort.sources))
        ]
        self.genotypes = [each.genotype() for each in self.samples]
        if len(self.samples) == 1 or requested is None:
            return
        keys = np.unique(requested["key"])
        known, chosen, supports = Frequencies(*np.ones((4, len(keys)))), [], []
        for sample, genotypes in zip(self.samples, self.genotypes, strict=True):
            rows = find_keys(sample.evidence.rows, keys)
            support = _support(sample, genotypes, rows)
            rows = rows[support["allele"]]
            for shared, own in zip(known, sample.frequencies, strict=True):
                shared[support["allele"]] = own[rows]
            chosen.append(rows)
            supports.append(support)
        artefacts = float(np.mean([source.profile.artefacts for source in self.cohort.sources]))
        for number, found in enumerate(cohort_factors(known, supports, artefacts)):
            factors = np.ones((len(self.samples[number].evidence.rows), 4))
            factors[chosen[number]] = found
            self.genotypes[number] = self.samples[number].genotype(factors)

    def called_sites(self) -> Sites:
        """Sites for the alleles called in any sample, or explained away by an artefact."""
        called, rejected = (
            np.concatenate(
                [_alleles_shown(each, each.calls[field] > 0) for each in self.genotypes],
                dtype=ALLELE,
            )
            for field in ("copies", "rejected")
        )
        rejected = rejected[~np.isin(rejected["key"] >> 31, called["key"] >> 31)]
        alleles = np.concatenate([called, rejected], dtype=ALLELE)
        firsts = np.unique(alleles["key"], return_index=True)[1]
        return group_alleles(
            self.cohort.reference, self.span.contig, alleles[firsts], firsts < len(called)
        )

    def site_calls(self, sites: Sites) -> list[SiteCalls]:
        calls = []
        for sample, genotypes, ploidy in zip(
            self.samples, self.genotypes, self.cohort.ploidies, strict=True
        ):
            phase = phase_by_reads(genotypes)
            if self.cohort.copies_haplotypes:
                first = next(iter(self.owned)).start // CHUNK * CHUNK + 1
                phase = join_to_panel(phase, genotypes, sample.sides, first)
            calls.append(
                call_sites(sites, genotypes, phase, ploidy.at(self.span.contig, sites.positions))
            )
        return calls

    def carried(self, sites: Sites, or_filtered: bool) -> Sites:
        """The sites where some sample has an ALT, or else has reads that a filter explains."""
        calls = self.site_calls(sites)
        kept = np.any([_carries_alt(sites, own) for own in calls], axis=0)
        if or_filtered:
            filters = self.annotate(sites, calls).filters
            kept |= (filters > 0) & (filters != FILTER_NAMES.index("NoGenotype"))
        return sites[kept]

    def lines(self, sites: Sites, calls: Sequence[SiteCalls]) -> Text:
        if not len(sites):
            return Text.of([])
        rates, extras = self.population.paper_rates(sites.alleles), []
        for source, genotypes, own in zip(self.cohort.sources, self.genotypes, calls, strict=True):
            alt_reads = np.delete(own.allele_depths, sites.firsts + np.arange(len(sites)))
            depths = np.repeat(own.calls["depth"], sites.sizes)
            dosages = None
            if self.cohort.copies_haplotypes:
                dosages = np.append(genotypes.calls["dosages"] @ [0, 1, 2], 0)[own.rows]
            extras.append(
                AltValues(theta(alt_reads, depths, source.profile.mean_depth, rates), dosages)
            )
        name = self.cohort.reference.names[self.span.contig]
        return record_lines(name, sites, self.annotate(sites, calls), calls, extras)

    def annotate(self, sites: Sites, calls: Sequence[SiteCalls]) -> Annotations:
        """QUAL, FILTER and the prior. A site passes if any sample's ALT call is probably right."""
        filters = np.full(len(sites), FILTER_NAMES.index("NoGenotype"))
        priors, artefacts = np.full(len(sites.alleles), np.nan), np.zeros(len(sites), np.int64)
        carried, sure = np.zeros(len(sites), np.bool_), np.zeros(len(sites), np.bool_)
        mixed = np.zeros(len(sites), np.bool_)
        site_of = np.repeat(np.arange(len(sites)), sites.sizes)
        for sample, genotypes, own in zip(self.samples, self.genotypes, calls, strict=True):
            filters[own.calls["first"] >= 0] = 0
            carries = _carries_alt(sites, own)
            carried, sure = carried | carries, sure | (carries & (own.calls["wrong"] < 0.5))
            alts, rows = np.flatnonzero(own.rows >= 0), own.rows[own.rows >= 0]
            frequencies = Frequencies(*(column[rows] for column in sample.frequencies))
            priors[alts] = -10 * np.log10(2 * frequencies.odds()[:, 1])
            mixed[site_of[alts[genotypes.calls["mixed"][rows] > 0.5]]] = True
            rejected = genotypes.calls["rejected"][rows]
            artefacts[site_of[alts[rejected]]] = _ARTEFACT_FILTERS[
                genotypes.evidence.rows["artefact"][rows[rejected]]
            ]
        filters = np.where(artefacts * ~carried, artefacts, filters)
        filters[carried & ~sure] = FILTER_NAMES.index("Ambiguous")
        filters[mixed & ~sure] = FILTER_NAMES.index("Mixture")
        qualities = np.sum([phred(own.calls["reference"], MAX_QUAL) for own in calls], axis=0)
        return Annotations(np.minimum(qualities, MAX_QUAL), filters, priors)


def _support(sample: Sample, genotypes: Genotypes, rows: Array) -> Array:
    """What a sample adds to a cohort, where it has reads. `rows` has each allele's, or -1."""
    own = sample.evidence.rows
    has_reads = np.append((own["depth"] > 0) & (genotypes.calls["ploidy"] > 0), False)
    alleles = np.flatnonzero(has_reads[rows])
    support, rows = np.zeros(len(alleles), SUPPORT), rows[alleles]
    support["allele"], support["ploidy"] = alleles, genotypes.calls["ploidy"][rows]
    support["likelihoods"] = sample.likelihoods(genotypes)[rows]
    for side in ("ref", "alt"):
        support[f"{side}_count"] = own[f"{side}_counts"][rows].sum(axis=1)
    return support


def _carries_alt(sites: Sites, own: SiteCalls) -> Array:
    """Whether the sample has one of each site's own alleles, `*` aside."""
    copies = allele_copies(sites, own.calls) * (sites.alleles["key"] >= 0)
    return np.add.reduceat(copies, sites.firsts) > 0


def _alleles_shown(genotypes: Genotypes, chosen: Array) -> Array:
    """Of the chosen rows, those with reads or haplotypes to go on."""
    rows = genotypes.evidence.rows
    return plain(take(rows, chosen & ((rows["depth"] > 0) | (rows["flags"] & IMPUTED > 0))))
