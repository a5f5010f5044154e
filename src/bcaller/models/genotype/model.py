"""The genotype model: each sample has whole copies of each haplotype, up to its ploidy."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bcaller.evidence.schema import CHUNK, Needs
from bcaller.formats.genome.alleles import ALLELE, key_site, plain
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.records import joined, take
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import ANY_OTHER, Sites, group_alleles
from bcaller.haplotypes.candidates import HALF, Search
from bcaller.haplotypes.rows import IMPUTED
from bcaller.models.describing import touches
from bcaller.models.fields import MIXTURE, NO_GENOTYPE, PASS
from bcaller.models.frequencies import Population
from bcaller.models.genotype import gvcf
from bcaller.models.genotype.annotations import annotate, carries_alt
from bcaller.models.genotype.cohort_prior import genotype_jointly
from bcaller.models.genotype.describing import describe_locus
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.phase import Phase, join_to_panel, phase_by_reads
from bcaller.models.genotype.records import DEFINITIONS, AltValues, alt_depths, record_lines
from bcaller.models.genotype.sample import Preparer, Sample, tendencies_of
from bcaller.models.genotype.site_calls import SiteCalls, call_sites
from bcaller.models.interface import Asked, Calls, Cohort, Model
from bcaller.models.theta import theta
from bcaller.native.jit import Array
from bcaller.pileup.blocks import BLOCK, block_at

_PLAUSIBLE = 0.05  # an allele this likely in one sample alone is genotyped in the whole cohort
_USUAL_PLOIDY = 4  # up to this, the default search finds an allele with one copy


class GenotypeModel(Model):
    def __init__(self, name: str, ploidy: int) -> None:
        super().__init__(name, ploidy)
        search = Search(
            share=HALF if ploidy <= _USUAL_PLOIDY else 1 / ploidy,
        )
        self.needs = Needs("genotype", search, ("every-mismatch",), classes=ploidy > 2)
        self.imputes = ploidy <= 2

    def fields(self) -> list[str]:
        return DEFINITIONS

    def calls(self, cohort: Cohort, owned: Regions) -> Calls:
        return _GenotypeCalls(cohort, owned, self.needs)

    def uncovered_lines(self, cohort: Cohort, regions: Regions) -> bytes:
        _, lines = gvcf.block_lines(
            cohort.reference, regions, np.empty(0, BLOCK), cohort.ploidies[0]
        )
        return lines.tobytes()


class _GenotypeCalls(Calls):
    """With a haplotype prior, `owned` must lie in one cell of the CHUNK grid."""

    def __init__(self, cohort: Cohort, owned: Regions, needs: Needs) -> None:
        super().__init__(cohort, owned)
        reference, copying = cohort.reference, cohort.copies_haplotypes
        self._regions = needs.context(owned, reference)
        # A cohort looks for alleles in the flanks too, which have flanks of their own.
        self._wider = needs.context(self._regions, reference)
        self._copied = needs.context(owned, reference, copying=True) if copying else None
        self.span, self.extent = self._regions.span, (self._copied or self._wider).span
        self._population = Population(
            reference, cohort.prior, self.extent, cohort.settings.prior_level
        )
        self._preparer = Preparer(self._population, cohort.prior if copying else None, self.extent)
        self._samples: list[Sample] = []
        self._genotypes: list[Genotypes] = []
        self._asked: Asked | None = None

    def _load(self, regions: Regions, requested: Array | None, owned: Regions) -> Iterator[Sample]:
        for source, ploidy in zip(self.cohort.sources, self.cohort.ploidies, strict=True):
            evidence = source.evidence(self._copied or regions, owned, requested)
            yield self._preparer.prepare(evidence, source.profile, ploidy, regions, requested)

    def plausible_sites(self, in_flanks: bool) -> Sites:
        found = []
        for sample in self._load(self._wider if in_flanks else self._regions, None, Regions()):
            genotypes = sample.genotype()
            calls, notes = genotypes.calls, genotypes.likelihoods.notes
            is_likely = (genotypes.dosages[:, 0] < 1 - _PLAUSIBLE) & (calls["ploidy"] > 0)
            is_mixed = (calls["mixed"] > 0.5) | (calls["rejected"] & notes["may_be_mixed"])
            found.append(_alleles_shown(genotypes, is_likely | is_mixed))
        alleles = joined(found, ALLELE)
        alleles = take(alleles, np.unique(alleles["key"], return_index=True)[1])
        return group_alleles(
            self.cohort.reference, self.contig, alleles, np.ones(len(alleles), np.bool_)
        )

    def call(self, asked: Asked | None) -> None:
        self._asked = asked
        self._samples = list(
            self._load(self._regions, asked.alleles if asked else None, self.owned)
        )
        self._genotypes = [each.genotype() for each in self._samples]
        if asked and len(self._samples) > 1:
            each_sample = zip(self.cohort.sources, self.cohort.ploidies, strict=True)
            tendencies = (
                tendencies_of(own.profile, ploidy, self.contig) for own, ploidy in each_sample
            )
            artefacts = float(np.mean([each.artefacts for each in tendencies]))
            self._genotypes = genotype_jointly(
                self._samples, self._genotypes, asked.alleles, artefacts
            )

    def blocks(self) -> Array:
        return self._samples[0].evidence.blocks

    @cached_property
    def _sites(self) -> Sites:
        """Those asked for, or else of the alleles that are called or rejected as artefacts."""
        if self._asked:
            return self._asked.sites
        called, rejected = (
            joined(
                [_alleles_shown(each, each.calls[field] > 0) for each in self._genotypes], ALLELE
            )
            for field in ("copies", "rejected")
        )
        rejected = take(rejected, ~np.isin(key_site(rejected["key"]), key_site(called["key"])))
        alleles = joined([called, rejected], ALLELE)
        firsts = np.unique(alleles["key"], return_index=True)[1]
        return group_alleles(
            self.cohort.reference, self.contig, alleles[firsts], firsts < len(called)
        )

    @cached_property
    def _phases(self) -> list[Phase]:
        phases = [phase_by_reads(each) for each in self._genotypes]
        if not self.cohort.copies_haplotypes:
            return phases
        name = next(iter(self.owned)).start // CHUNK * CHUNK + 1
        each_sample = zip(phases, self._genotypes, self._samples, strict=True)
        return [join_to_panel(phase, own, sample.sides, name) for phase, own, sample in each_sample]

    def _site_calls(self, sites: Sites) -> list[SiteCalls]:
        each_sample = zip(
            self._samples, self._genotypes, self._phases, self.cohort.ploidies, strict=True
        )
        return [
            call_sites(
                sites, own, phase, sample.evidence.blocks, ploidy.at(self.contig, sites.positions)
            )
            for sample, own, phase, ploidy in each_sample
        ]

    def lines(self, regions: Regions) -> Text:
        if not (self._asked or any(len(each.calls) for each in self._genotypes)):
            return Text.of([])
        sites = self._sites[regions.contains(self.contig, self._sites.positions)]
        variants_only = self.cohort.settings.variants_only
        if len(sites) and (variants_only or (self._asked and self._asked.discovered)):
            calls = self._site_calls(sites)
            filters = annotate(sites, self._samples, self._genotypes, calls).filters
            is_shown = (
                filters == MIXTURE if variants_only else ~np.isin(filters, (PASS, NO_GENOTYPE))
            )
            sites = sites[is_shown | np.any([carries_alt(sites, own) for own in calls], axis=0)]
        return self._lines_at(sites)

    def _lines_at(self, sites: Sites) -> Text:
        if not len(sites):
            return Text.of([])
        calls, name = self._site_calls(sites), self.cohort.reference.names[self.contig]
        notes = annotate(sites, self._samples, self._genotypes, calls)
        return record_lines(name, sites, notes, calls, list(self._alt_values(sites, calls)))

    def _alt_values(self, sites: Sites, calls: Sequence[SiteCalls]) -> Iterator[AltValues]:
        rates = self._population.paper_rates(sites.alleles)
        for source, genotypes, own in zip(self.cohort.sources, self._genotypes, calls, strict=True):
            depths = np.repeat(own.calls["depth"], sites.sizes)
            thetas = theta(alt_depths(sites, own), depths, source.profile.mean_depth, rates)
            if self.cohort.copies_haplotypes:
                yield AltValues(thetas, np.append(genotypes.dosages @ [0, 1, 2], 0)[own.rows])
            else:
                yield AltValues(thetas)

    def gvcf_lines(self) -> bytes:
        sites = self._sites[self.owned.contains(self.contig, self._sites.positions)]
        sites = sites.with_alt(np.ones(len(sites), np.bool_), "<*>", ANY_OTHER)
        between = self.owned - gvcf.site_regions(self.contig, self._sites)
        blocks, ploidy = self.blocks(), self.cohort.ploidies[0]
        tiles = gvcf.block_lines(self.cohort.reference, between, blocks, ploidy)
        return gvcf.interleave((sites.positions, self._lines_at(sites)), tiles)

    def describe(self, position: int) -> Iterator[str]:
        sample, genotypes = self._samples[0], self._genotypes[0]
        loci = genotypes.rows["locus"]
        for locus in np.unique(loci[touches(genotypes.rows, position)]):
            rows = np.flatnonzero(loci == locus)
            yield from describe_locus(self.cohort.reference, self.contig, sample, genotypes, rows)

    def why_no_record(self, position: int) -> str:
        here = touches(self._genotypes[0].rows, position)
        if (self._genotypes[0].calls["copies"][here] > 0).any():
            return "the allele that was called is written at another POS, above."
        if here.any():
            return "with the prior, the reference is the likeliest genotype."
        (depth,), (confidence,) = block_at(self.blocks(), np.array([position]))
        return (
            "no other allele has enough good reads to be a candidate. "
            f"Its reference block has GQ {confidence} and MIN_DP {depth}."
        )


def _alleles_shown(genotypes: Genotypes, chosen: Array) -> Array:
    """Of the chosen rows, those with reads or haplotypes to go on."""
    rows = genotypes.rows
    return plain(take(rows, chosen & ((rows["depth"] > 0) | (rows["flags"] & IMPUTED > 0))))
