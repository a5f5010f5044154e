"""Where a sample's evidence comes from: its counts files, or its reads, counted as needed."""

import logging
import threading
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bcaller.count.counter import Counter, CountOptions
from bcaller.count.run import LOW_FREQUENCY, RULES, Job, load_profile, owned_regions
from bcaller.count.wanted import wanted_alleles
from bcaller.errors import InputError
from bcaller.evidence import schema
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence, with_flanks
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span, select_regions
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.sites import Sites, merge_sites
from bcaller.formats.vcf.writer import check_sample_name
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import FATES

if TYPE_CHECKING:
    from bcaller.evidence.storage import CountsFile
    from bcaller.prior.schema import Prior

log = logging.getLogger(__name__)


class Source(Protocol):
    profile: Profile
    fates: dict[str, int]  # of the reads counted in this run
    contigs: list[int]  # it has no evidence on any other

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        """The loci that begin in `regions`, cells of one contig. Reads in `owned` are tallied."""


class ReadsSource:
    def __init__(self, counter: Counter, prior: "Prior | None") -> None:
        self.counter, self.profile, self._prior = counter, counter.profile, prior
        self.fates: dict[str, int] = Tally(dict.fromkeys(FATES, 0))
        self.contigs = counter.reads.contigs
        self._lock = threading.Lock()

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        (span,) = regions.cells(1 << 31)
        evidence, fates, _ = self.counter.count(
            regions, owned, wanted_alleles(span, self._prior, requested)
        )
        self.note(fates)
        return evidence

    def note(self, fates: Array) -> None:
        with self._lock:
            self.fates.update(dict(zip(FATES, fates.tolist(), strict=True)))


class CountsSource:
    def __init__(
        self, files: Sequence["CountsFile"], reference: Reference, prior: "Prior | None"
    ) -> None:
        self.files, self.profile = files, files[0].provenance.profile
        self.fates: dict[str, int] = {}
        self.contigs = sorted({contig for file in files for contig in file.contigs})
        self.requested = files[0].provenance.requested
        self.discovered = files[0].provenance.discovered
        copying = bool(
            prior and prior.has_haplotypes and prior.identity == files[0].provenance.prior
        )
        self._files = [
            (file, with_flanks(file.provenance.owned, reference, copying)) for file in files
        ]
        self.owned = Regions()
        for file in files:
            made = file.provenance
            if shared := list(made.owned & self.owned):
                contig, start, _ = shared[0]
                raise InputError(
                    file.path,
                    f"overlaps other counts of {self.profile.sample} "
                    f"at {reference.names[contig]}:{start + 1}",
                    "give each region once, and each sample its own name",
                )
            if replace(made, owned=files[0].provenance.owned) != files[0].provenance:
                raise InputError(
                    file.path,
                    f"was counted with other options than {files[0].path}",
                    "count all shards alike",
                )
            self.owned |= made.owned

    def evidence(self, regions: Regions, owned: Regions, requested: Array | None) -> Evidence:
        return schema.merge([file.evidence(part) for file, part in self._shares(regions)])

    def requests(self, span: Span) -> Sites:
        """The records that `count --alleles` was given."""
        parts = []
        for file, part in self._shares(Regions([span])):
            sites = file.requests(span)
            parts.append(sites[part.contains(span.contig, sites.positions)])
        return merge_sites(parts)

    def require(self, span: Span, sites: Sites) -> None:
        """Refuse sites that were not counted: they would look like the reference."""
        keys = sites.alleles["key"]
        if not np.isin(keys[keys >= 0], self.requests(span).alleles["key"]).all():
            raise _lacks_alleles(self._files[0][0])

    def _shares(self, regions: Regions) -> Iterator[tuple["CountsFile", Regions]]:
        """A file for each part of `regions`. Where their flanks overlap, files agree."""
        (span,) = regions.cells(1 << 31)
        for file, counted in self._files:
            if (near := counted.within(span)) and (part := near & regions):
                yield file, part
                regions -= part


def file_kind(path: Location) -> str:
    """`counts`, `reads` or `variants`."""
    if not isinstance(path, Path):
        return "reads"  # nothing else is read by ranges
    with path.open("rb") as handle:
        if handle.read(4) == b"PAR1":
            return "counts"
    return "variants" if {".vcf", ".bcf"} & set(path.suffixes[-2:]) else "reads"


def open_reads(
    paths: Sequence[Location],
    job: Job,
    reference: Reference,
    prior: "Prior | None",
    workers: Workers,
    blocks: bool,
) -> tuple[list[Source], Regions]:
    """A source for each file, and the regions to write."""
    files = [ReadsFile(path, reference) for path in paths]
    if len(files) > 1 and (job.sample or job.profile):
        raise InputError(
            paths[1], "is a second sample", "leave out --sample and --profile, or count each first"
        )
    owned = owned_regions(job, reference, files)
    options = CountOptions(every_mismatch=job.model == "beta", complete=blocks)
    sources: dict[str, Source] = {}
    for reads in files:
        profile = load_profile(job, reads, workers)
        if profile.sample in sources:
            raise InputError(
                reads.path,
                f"is a second file of sample {profile.sample}",
                "join them with `samtools merge`",
            )
        sources[profile.sample] = ReadsSource(Counter(reads, profile, options), prior)
    return list(sources.values()), owned


def open_counts(
    paths: Sequence[Path], job: Job, reference: Reference, prior: "Prior | None"
) -> tuple[list[Source], Regions]:
    """A source for each sample, and the regions to write."""
    from bcaller.evidence.storage import CountsFile  # pyarrow takes a while to import

    if job.profile or job.given_filters:
        raise InputError(
            paths[0], "is counted already", "give read filters and --profile to `bcaller count`"
        )
    by_sample = defaultdict(list)
    for file in (CountsFile(path, reference) for path in paths):
        by_sample[file.provenance.profile.sample].append(file)
        _check_fit(file, job)
    unaware = [
        each[0].path
        for each in by_sample.values()
        if prior and job.model != LOW_FREQUENCY and each[0].provenance.prior != prior.identity
    ]
    if unaware:
        log.warning(
            "%s was not counted with this prior, so weak known alleles are missed",
            unaware[0],
        )
    sources = [CountsSource(files, reference, prior) for files in by_sample.values()]
    if job.sample:
        if len(sources) > 1:
            raise InputError(paths[-1], "is a second sample", "leave out --sample")
        sources[0].profile = replace(
            sources[0].profile, sample=check_sample_name(job.sample, paths[0])
        )
    owned = reduce(Regions.__or__, (source.owned for source in sources))
    if (chosen := select_regions(reference, job.regions, job.bed)) is not None:
        if chosen and not chosen & owned:
            raise InputError(paths[0], "has none of the regions asked for", "count those regions")
        owned &= chosen
    for source, files in zip(sources, by_sample.values(), strict=True):
        if owned - source.owned or source.requested != sources[0].requested:
            raise InputError(
                files[0].path,
                "has other regions or alleles than the other samples",
                "count all samples alike",
            )
    return list(sources), owned


def check_rule(file: "CountsFile", model: str) -> None:
    if file.provenance.rule not in RULES[model]:
        lacking = "likelihoods" if file.provenance.rule == LOW_FREQUENCY else "weak sites"
        raise InputError(
            file.path, f"lacks the {lacking} that this model needs", f"count with --model {model}"
        )


def _check_fit(file: "CountsFile", job: Job) -> None:
    check_rule(file, job.model)
    if job.alleles and not file.provenance.requested:
        raise _lacks_alleles(file)


def _lacks_alleles(file: "CountsFile") -> InputError:
    return InputError(
        file.path, "has no evidence at the given alleles", "count with the same --alleles"
    )
