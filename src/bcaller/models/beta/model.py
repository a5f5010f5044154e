"""The beta model, from evidence or from a VCF of pileups."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bcaller.evidence.schema import Evidence, Needs
from bcaller.formats.genome.alleles import plain
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.records import take
from bcaller.formats.tables.text import Text
from bcaller.formats.vcf.sites import lone_sites
from bcaller.haplotypes.candidates import Search
from bcaller.haplotypes.rows import UNKNOWN_MAPPING_QUALITY
from bcaller.models.beta.pileups import PileupVcf, SnpCounts
from bcaller.models.describing import allele_names, table
from bcaller.models.fields import MAX_QUAL, PASS, phred
from bcaller.models.frequencies import Population
from bcaller.models.genotype.records import DEFINITIONS, AltValues, Annotations, record_lines
from bcaller.models.genotype.site_calls import SITE_CALL, SiteCalls
from bcaller.models.interface import Asked, Calls, Cohort, Model
from bcaller.models.theta import theta
from bcaller.native.jit import Array

_ERROR = 0.01  # the model has no base qualities; GT, GQ, PL and GP assume this rate


class BetaModel(Model):
    needs = Needs("every-mismatch", Search(every_mismatch=True))

    def fields(self) -> list[str]:
        return DEFINITIONS

    def calls(self, cohort: Cohort, owned: Regions) -> Calls:
        return _BetaCalls(cohort, owned, self.needs)

    def call_pileups(
        self, path: Path, cohort: Cohort, regions: Regions | None
    ) -> tuple[str, Iterator[Text]]:
        pileups = PileupVcf(path, cohort.reference)
        depth = cohort.settings.coverage or pileups.mean_depth()
        return pileups.sample, (_lines(cohort, snps, depth) for snps in pileups.counts(regions))


class _BetaCalls(Calls):
    def __init__(self, cohort: Cohort, owned: Regions, needs: Needs) -> None:
        super().__init__(cohort, owned)
        self._regions, self._evidence = needs.context(owned, cohort.reference), Evidence()
        self.span = self.extent = self._regions.span
        self._depth = cohort.settings.coverage or cohort.sources[0].profile.mean_depth

    def call(self, asked: Asked | None) -> None:
        self._evidence = self.cohort.sources[0].evidence(self._regions, self.owned, None)

    def blocks(self) -> Array:
        return self._evidence.blocks

    def lines(self, regions: Regions) -> Text:
        return _lines(self.cohort, self._counts(regions), self._depth)

    def _counts(self, regions: Regions) -> SnpCounts:
        rows = self._evidence.rows
        is_shown = (rows["deleted"] == 1) & (rows["inserted"] == 1) & (rows["aligned_count"] > 0)
        rows = take(rows, is_shown & regions.contains(self.contig, rows["position"]))
        rows = take(rows, np.argsort(rows["key"], kind="stable"))
        _, column = np.unique(rows["position"], return_inverse=True)
        alts, depths = rows["aligned_count"], rows["aligned_depth"]
        refs = np.maximum(depths - np.bincount(column, alts)[column], 0)
        return SnpCounts(self.contig, plain(rows), refs, alts, depths)

    def describe(self, position: int) -> Iterator[str]:
        snps = self._counts(Regions([(self.contig, position, position + 1)]))
        if len(snps.alleles):
            names = allele_names(self.cohort.reference, self.contig, snps.alleles)
            thetas = _thetas(self.cohort, snps, self._depth).round(6)
            yield from ("", f"SNPs as aligned, at a mean depth of {self._depth:g}")
            columns = zip(names, snps.alt_reads, snps.reads, thetas, strict=True)
            yield from table(("allele", "fragments", "of", "THETA"), columns)

    def why_no_record(self, position: int) -> str:
        return f"no SNP here has a THETA of {self.cohort.settings.min_theta:g} or more."


def _thetas(cohort: Cohort, snps: SnpCounts, mean_depth: float) -> Array:
    positions = snps.alleles["position"]
    span = Span(snps.contig, int(positions.min()), int(positions.max()) + 1)
    rates = Population(cohort.reference, cohort.prior, span).paper_rates(snps.alleles)
    return theta(snps.alt_reads, snps.reads, mean_depth, rates)


def _lines(cohort: Cohort, snps: SnpCounts, mean_depth: float) -> Text:
    """A record for each ALT."""
    thetas = _thetas(cohort, snps, mean_depth) if len(snps.alleles) else np.empty(0)
    kept = (thetas >= cohort.settings.min_theta) & (snps.alt_reads > 0)
    if not kept.any():
        return Text.of([])
    snps, thetas = SnpCounts(snps.contig, *(column[kept] for column in snps[1:])), thetas[kept]
    sites, filters = (
        lone_sites(cohort.reference, snps.contig, snps.alleles),
        np.full(len(thetas), PASS),
    )
    notes = Annotations(
        phred(1 - thetas, MAX_QUAL), filters, [filters], np.full(len(sites), np.nan)
    )
    name = cohort.reference.names[snps.contig]
    return record_lines(name, sites, notes, [_genotypes(snps)], [AltValues(thetas)])


def _genotypes(snps: SnpCounts) -> SiteCalls:
    """Each is the likelier of the two that carry the ALT."""
    shares = np.array([_ERROR, 0.5, 1 - _ERROR])
    costs = -10 * (
        np.outer(snps.alt_reads, np.log10(shares)) + np.outer(snps.ref_reads, np.log10(1 - shares))
    )
    costs -= costs.min(axis=1, keepdims=True)
    probabilities = 10 ** (-costs / 10)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    calls = np.zeros(len(costs), SITE_CALL)
    calls["alleles"][:, 0], calls["alleles"][:, 1] = costs[:, 2] < costs[:, 1], 1
    calls["ploidy"], calls["genotypes"] = 2, len(shares)
    calls["depth"], calls["mapping_quality"] = snps.reads, UNKNOWN_MAPPING_QUALITY
    calls["wrong"] = probabilities[:, 0] + probabilities[:, 1:].min(axis=1)
    depths = np.column_stack([snps.ref_reads, snps.alt_reads]).ravel()
    without_strands = np.column_stack([depths, np.full(len(depths), np.nan)])
    return SiteCalls(
        calls, np.full(len(calls), -1), without_strands, costs.ravel(), probabilities.ravel()
    )
