"""The models of fractions: each sample has any share of each allele."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence, Needs
from bcaller.formats.genome.alleles import ALLELE, plain, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.records import joined, take
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import Sites, lone_sites, merge_sites
from bcaller.haplotypes.candidates import Search
from bcaller.models.describing import allele_names, table, touches
from bcaller.models.fields import FILTER_NAMES
from bcaller.models.fraction import records
from bcaller.models.fraction.alleles import described, unobserved_like
from bcaller.models.fraction.noise import Noise
from bcaller.models.fraction.noise_sites import fit_to_tallies
from bcaller.models.fraction.normals import Panel
from bcaller.models.fraction.observing import observe, screen_tallies, tested_alleles
from bcaller.models.fraction.sample import SampleCalls, call_sample
from bcaller.models.frequencies import Population
from bcaller.models.interface import Asked, Calls, Cohort, Model, Screen
from bcaller.native.jit import Array
from bcaller.pileup.blocks import GRID
from bcaller.pileup.tallies import PackedTallies

# Tallies cannot count an indel near the ends of reads, so the plain ones are realigned for from 1%.
_SEARCH = Search(
    plain_indel_share=0.01, snp_gap=20, leaders=8, leader_gain=50.0, phases=False, thins=False
)
_LEAST_COPY = 0.3  # in a pool, an allele at less than this share of one copy is an error


class FractionModel(Model):
    needs = Needs(
        "low-frequency",
        _SEARCH,
        known_alleles=False,
        tallies=True,
        flank=GRID,
        stored_chunk=128 * GRID,
    )
    is_pool = False

    def fields(self) -> list[str]:
        return records.POOL_DEFINITIONS if self.is_pool else records.DEFINITIONS

    def fit_noise(
        self, reference: Reference, tallies: Sequence[tuple[int, PackedTallies]]
    ) -> dict[str, Any]:
        return fit_to_tallies(reference, tallies).stored()

    def screen(self, reference: Reference, profile: Profile) -> Screen:
        return partial(screen_tallies, reference, Noise.of(profile))

    def calls(self, cohort: Cohort, owned: Regions) -> Calls:
        return _FractionCalls(cohort, owned, self)


class PoolModel(FractionModel):
    """Too many copies to list their genotypes: GT has as many ALTs as the fraction comes to."""

    is_pool = True


class _FractionCalls(Calls):
    def __init__(self, cohort: Cohort, owned: Regions, model: FractionModel) -> None:
        super().__init__(cohort, owned)
        self._regions, self._is_pool = model.needs.context(owned, cohort.reference), model.is_pool
        self.span = self.extent = self._regions.span
        self._population = Population(
            cohort.reference, cohort.prior, self.span, cohort.settings.prior_level
        )
        self._noises = [Noise.of(source.profile) for source in cohort.sources]
        self._blocks = Evidence().blocks
        self._sites, self._is_reported = merge_sites([]), np.empty(0, np.bool_)
        self._samples: list[SampleCalls] = []

    def _tested(self, sample: int, owned: Regions) -> Array:
        """OBSERVED, in VCF order."""
        evidence = self.cohort.sources[sample].evidence(self._regions, owned, None)
        self._blocks = self._blocks if sample else evidence.blocks
        rows = tested_alleles(self.cohort.reference, self.contig, evidence, self._noises[sample])
        return take(rows, np.argsort(vcf_positions(rows), kind="stable"))

    def _call(self, sample: int, rows: Array, panel: Panel) -> SampleCalls:
        ploidies = self.cohort.ploidies[sample].at(self.contig, vcf_positions(rows))
        calls = call_sample(
            rows, self._noises[sample], panel, self._population.frequencies(rows), ploidies
        )
        if self._is_pool:
            _, _, highest = calls.found.fractions
            calls.found.log_wrong[highest * ploidies < _LEAST_COPY] = 0.0
        return calls

    def _reaches_threshold(self, calls: SampleCalls) -> Array:
        return calls.probabilities >= self.cohort.settings.min_probability

    def plausible_sites(self, in_flanks: bool) -> Sites:
        found = []
        for sample in range(len(self.cohort.sources)):
            if not len(rows := self._tested(sample, Regions())):
                continue
            calls = self._call(sample, rows, Panel([]))
            found.append(plain(take(calls.rows, calls.is_called | self._reaches_threshold(calls))))
        return self._sites_of(joined(found, ALLELE))

    def _sites_of(self, alleles: Array) -> Sites:
        alleles = take(alleles, np.unique(alleles["key"], return_index=True)[1])
        alleles = take(alleles, np.argsort(vcf_positions(alleles), kind="stable"))
        return lone_sites(self.cohort.reference, self.contig, alleles)

    def call(self, asked: Asked | None) -> None:
        cohort = self.cohort
        if asked:
            listed = asked.sites.alleles
            self._sites = (
                self._sites_of(take(listed, listed["key"] >= 0))
                if asked.discovered
                else asked.sites.split()
            )
            observed = [self._observe(each, asked.alleles) for each in range(len(cohort.sources))]
        else:
            observed = [self._tested(0, self.owned)]
            self._sites = lone_sites(cohort.reference, self.contig, observed[0])
        if not len(self._sites):
            return
        panel = Panel.at(cohort.reference, self.contig, cohort.normals, observed[0])
        self._samples = [self._call(sample, rows, panel) for sample, rows in enumerate(observed)]
        self._is_reported = np.any([self._reaches_threshold(own) for own in self._samples], axis=0)
        if asked and not asked.discovered:
            self._is_reported[:] = True
        if cohort.settings.variants_only:
            self._is_reported &= np.any([own.is_called for own in self._samples], axis=0)

    def _observe(self, sample: int, requested: Array) -> Array:
        evidence = self.cohort.sources[sample].evidence(self._regions, self.owned, requested)
        self._blocks = self._blocks if sample else evidence.blocks
        reference, alleles = self.cohort.reference, self._sites.alleles
        is_usable = alleles["key"] >= 0
        usable = described(reference, self.contig, take(alleles, is_usable))
        observed = unobserved_like(alleles)
        observed[is_usable] = observe(reference, self.contig, evidence, usable)
        return observed

    def blocks(self) -> Array:
        return self._blocks

    def lines(self, regions: Regions) -> Text:
        kept = self._is_reported & regions.contains(self.contig, self._sites.positions)
        if not kept.any():
            return Text.of([])
        phase_sets = [own.phase_sets(self._is_reported)[kept] for own in self._samples]
        samples, name = (
            [own.of(kept) for own in self._samples],
            self.cohort.reference.names[self.contig],
        )
        return records.record_lines(name, self._sites[kept], samples, phase_sets, self._is_pool)

    def _touching(self, position: int) -> Array:
        return touches(self._samples[0].rows, position) if self._samples else self._is_reported

    def describe(self, position: int) -> Iterator[str]:
        if not (here := self._touching(position)).any():
            return
        own = self._samples[0].of(here)
        yield from ("", "Alleles that stand out from the errors")
        yield from table(
            ("allele", "fragments", "of", "errors expected", "fraction", "P(real)", "verdict"),
            zip(
                allele_names(self.cohort.reference, self.contig, own.rows),
                own.rows["alt_count"],
                own.rows["fragments"],
                (f"{each:.3g}" for each in own.found.expected),
                (
                    f"{middle:.3g} ({low:.3g} to {high:.3g})"
                    for low, middle, high in own.found.fractions.T
                ),
                (f"{each:.4f}" for each in own.probabilities),
                (FILTER_NAMES[each] for each in own.filters()),
                strict=True,
            ),
        )

    def why_no_record(self, position: int) -> str:
        here, least = self._touching(position), self.cohort.settings.min_probability
        if self._is_reported[here].any():
            return "the allele that was called is written at another POS, above."
        if here.any():
            return f"no allele is real with a probability of {least:g}; see --min-probability."
        return "no allele is in two fragments, and in clearly more than errors would give."
