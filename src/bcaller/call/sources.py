"""Where a sample's evidence comes from: its counts files, or its reads, counted as needed."""

import threading
from collections import Counter as Totals
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bcaller.count.counter import Counter
from bcaller.count.wanted import wanted_alleles
from bcaller.errors import InputError
from bcaller.evidence import schema
from bcaller.evidence.schema import Evidence, Needs
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.vcf.sites import Sites, merge_sites
from bcaller.native.jit import Array
from bcaller.pileup.alignments import OUTCOMES

if TYPE_CHECKING:
    from bcaller.evidence.storage import CountsFile
    from bcaller.prior.schema import Prior


class ReadsSource:
    def __init__(self, counter: Counter, prior: "Prior | None") -> None:
        self.counter, self.profile = counter, counter.profile
        self._prior = prior if counter.needs.known_alleles else None
        self.outcomes: dict[str, int] = Totals(dict.fromkeys(OUTCOMES, 0))
        self.contigs = counter.reads.contigs
        self._lock = threading.Lock()

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        span = regions.span
        wanted = wanted_alleles(span, self.counter.search, self._prior, requested)
        evidence, outcomes, _ = self.counter.count(regions, owned, wanted)
        with self._lock:
            self.outcomes.update(dict(zip(OUTCOMES, outcomes.tolist(), strict=True)))
        return evidence


class CountsSource:
    def __init__(
        self,
        files: Sequence["CountsFile"],
        needs: Needs,
        reference: Reference,
        prior: "Prior | None",
    ) -> None:
        made = files[0].provenance
        self.path, self.profile = files[0].path, made.profile
        self.requested, self.discovered = made.requested, made.discovered
        self.outcomes: dict[str, int] = {}
        self.contigs = sorted({contig for file in files for contig in file.contigs})
        self.owned = Regions()
        for file in files:
            if shared := list(file.provenance.owned & self.owned):
                contig, start, _ = shared[0]
                raise InputError(
                    file.path,
                    f"overlaps other counts of {self.profile.sample} "
                    f"at {reference.names[contig]}:{start + 1}",
                    "give each region once, and each sample its own name",
                )
            if replace(file.provenance, owned=made.owned) != made:
                raise InputError(
                    file.path,
                    f"was counted with other options than {self.path}",
                    "count all shards alike",
                )
            self.owned |= file.provenance.owned
        copying = bool(prior and prior.has_haplotypes and prior.identity == made.prior)
        # Where their flanks overlap files agree, but only a position's owner has its tallies.
        self._parts = [(file, file.provenance.owned) for file in files if needs.tallies]
        self._parts += [
            (file, needs.context(file.provenance.owned, reference, copying)) for file in files
        ]

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        return schema.merge([file.evidence(part) for file, part in self._shares(regions)])

    def within(self, span: Span) -> Sites:
        """The records that `count --alleles` was given."""
        parts = []
        for file, part in self._shares(Regions([span])):
            sites = file.requests(span)
            parts.append(sites[part.contains(span.contig, sites.positions)])
        return merge_sites(parts)

    def alleles_for(self, span: Span) -> Array:
        return self.within(span).alleles

    def _shares(self, regions: Regions) -> Iterator[tuple["CountsFile", Regions]]:
        """A file for each part of `regions`."""
        span = regions.span
        for file, counted in self._parts:
            if (near := counted.within(span)) and (part := near & regions):
                yield file, part
                regions -= part
