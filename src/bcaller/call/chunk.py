"""The genotype model over one chunk of the genome, for one sample or a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bcaller.call.frequencies import Frequencies, Population
from bcaller.call.genotypes import Genotypes
from bcaller.call.phase import join_to_panel, phase_by_reads
from bcaller.call.ploidy import Ploidy
from bcaller.call.records import (
    FILTER_NAMES,
    MAX_QUAL,
    AltValues,
    Annotations,
    allele_copies,
    phred,
    record_lines,
)
from bcaller.call.sample import Preparer, Sample
from bcaller.call.site_calls import SiteCalls, call_sites
from bcaller.call.sources import Source
from bcaller.call.theta import theta
from bcaller.count.schema import ARTEFACTS, CHUNK, IMPUTED, take, with_flanks
from bcaller.formats.alleles import ALLELE, plain
from bcaller.formats.reference import Reference
from bcaller.formats.regions import Regions
from bcaller.formats.sites import Sites, group_alleles
from bcaller.formats.text import Text
from bcaller.jit import Array

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

_PLAUSIBLE = 0.05  # an allele this likely in one sample alone is genotyped in the whole cohort
_COHORT_ROUNDS = 3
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
            found.append(_alleles_shown(genotypes, likely))
        alleles = np.concatenate(found, dtype=ALLELE)
        alleles = alleles[np.unique(alleles["key"], return_index=True)[1]]
        return group_alleles(reference, self.span.contig, alleles, np.ones(len(alleles), np.bool_))

    def genotype(self, requested: Array | None) -> None:
        """Genotype every sample. In a cohort each takes the others' counts into its prior."""
        self.samples = [
            self._load(each, self.regions, requested, self.owned)
            for each in range(len(self.cohort.sources))
        ]
        self.genotypes = [each.genotype() for each in self.samples]
        if len(self.samples) == 1 or requested is None:
            return
        keys = np.append(np.unique(requested["key"]), np.iinfo(np.int64).max)
        places = [np.searchsorted(keys, each.evidence.rows["key"]) for each in self.samples]
        # A sample with no reads, or none of the requested rows, adds nothing.
        shared = [
            (keys[at] == each.evidence.rows["key"]) & (each.evidence.rows["depth"] > 0)
            for at, each in zip(places, self.samples, strict=True)
        ]
        for _ in range(_COHORT_ROUNDS):
            own = [
                np.array([each.calls["dosages"] @ [0, 1, 2], each.calls["ploidy"]])
                * mask
                * (each.calls["ploidy"] > 0)
                for each, mask in zip(self.genotypes, shared, strict=True)
            ]
            totals = np.zeros((2, len(keys)))
            for at, tallies in zip(places, own, strict=True):
                totals += [np.bincount(at, tally, len(keys)) for tally in tallies]
            for number, sample in enumerate(self.samples):
                others = np.maximum(totals[:, places[number]] - own[number], 0) * shared[number]
                self.genotypes[number] = sample.genotype(*others)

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
        site_of = np.repeat(np.arange(len(sites)), sites.sizes)
        for sample, genotypes, own in zip(self.samples, self.genotypes, calls, strict=True):
            filters[own.calls["first"] >= 0] = 0
            carries = carries_alt(sites, own)
            carried, sure = carried | carries, sure | (carries & (own.calls["wrong"] < 0.5))
            alts, rows = np.flatnonzero(own.rows >= 0), own.rows[own.rows >= 0]
            frequencies = Frequencies(*(column[rows] for column in sample.frequencies))
            priors[alts] = -10 * np.log10(2 * frequencies.odds()[:, 1])
            rejected = genotypes.calls["rejected"][rows]
            artefacts[site_of[alts[rejected]]] = _ARTEFACT_FILTERS[
                genotypes.evidence.rows["artefact"][rows[rejected]]
            ]
        filters = np.where(artefacts * ~carried, artefacts, filters)
        filters[carried & ~sure] = FILTER_NAMES.index("Ambiguous")
        qualities = np.sum([phred(own.calls["reference"], MAX_QUAL) for own in calls], axis=0)
        return Annotations(np.minimum(qualities, MAX_QUAL), filters, priors)


def carries_alt(sites: Sites, own: SiteCalls) -> Array:
    """Whether the sample has one of each site's own alleles, `*` aside."""
    copies = allele_copies(sites, own.calls) * (sites.alleles["key"] >= 0)
    return np.add.reduceat(copies, sites.firsts) > 0


def _alleles_shown(genotypes: Genotypes, chosen: Array) -> Array:
    """Of the chosen rows, those with reads or haplotypes to go on."""
    rows = genotypes.evidence.rows
    return plain(take(rows, chosen & ((rows["depth"] > 0) | (rows["flags"] & IMPUTED > 0))))
