"""`bcaller call` and `bcaller alleles`, as library functions."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import numpy as np

from bcaller.call.sources import CountsSource, file_kind, open_counts, open_reads
from bcaller.count.run import LOW_FREQUENCY, Job, open_prior, report_fates
from bcaller.count.wanted import DISCOVERED, Requests
from bcaller.errors import InputError
from bcaller.evidence.schema import BLOCK, CHUNK, with_flanks
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, select_regions
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import Inputs, staged
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.text import concat
from bcaller.formats.vcf.sites import ANY_OTHER, Sites
from bcaller.formats.vcf.writer import check_sample_name, header_text, vcf_writer
from bcaller.models.beta import MIN_THETA, PileupVcf, beta_lines, tallies_from_evidence
from bcaller.models.genotype import gvcf
from bcaller.models.genotype.chunk import Chunk, Cohort
from bcaller.models.genotype.header import call_header
from bcaller.models.ploidy import sample_ploidies
from bcaller.parallel import Workers
from bcaller.progress import progress

Result = TypeVar("Result")
_SAMPLES_A_CHUNK = 32  # larger cohorts get shorter chunks, which bounds memory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallJob(Job):
    prior_level: str = "haplotypes"
    ploidy: int = 2
    sex: tuple[str, ...] = ()
    par: Path | None = None
    haploid_regions: Path | None = None
    gvcf: Path | None = None
    callable: Path | None = None
    callable_depth: int = 5
    variants_only: bool = False
    coverage: float | None = None
    min_theta: float = MIN_THETA
    normal: tuple[Location, ...] = ()
    min_probability: float = 0.9

    @property
    def inputs(self) -> list[Location | None]:
        return [*super().inputs, self.par, self.haploid_regions, *self.normal]


class _Written(NamedTuple):
    records: bytes
    gvcf: bytes = b""
    callable: Regions = Regions()


def open_cohort(
    paths: Sequence[Location], job: CallJob, workers: Workers, complete: bool
) -> tuple[Cohort, Regions]:
    """The samples in counts or reads files, and the regions to write.

    Without `complete`, reads are not counted for reference blocks or sites that cannot be called.
    """
    reference = Reference(job.fasta)
    prior, kinds = open_prior(job.prior, reference), [file_kind(path) for path in paths]
    if "variants" in kinds:
        raise InputError(
            paths[kinds.index("variants")],
            "is a VCF",
            "give reads or counts; only --model beta takes one VCF",
        )
    if len(set(kinds)) > 1:
        raise InputError(
            paths[kinds.index("reads")], "is given beside counts", "give all reads or all counts"
        )
    if kinds[0] == "counts":
        sources, owned = open_counts(cast(Sequence[Path], paths), job, reference, prior)
    else:
        complete = complete or len(paths) > 1 or bool(prior and prior.has_haplotypes)
        sources, owned = open_reads(paths, job, reference, prior, workers, complete)
    samples = [source.profile.sample for source in sources]
    ploidies = sample_ploidies(
        reference, samples, job.ploidy, job.sex, job.par, job.haploid_regions
    )
    return Cohort(reference, prior, sources, ploidies, job.prior_level), owned


def _contigs_to_call(cohort: Cohort) -> set[int]:
    """Those with evidence, or with haplotypes to impute from. A draft genome has many others."""
    contigs = {contig for source in cohort.sources for contig in source.contigs}
    return contigs.union(cohort.prior.contigs if cohort.prior and cohort.copies_haplotypes else ())


def _chunks(cohort: Cohort, owned: Regions) -> list[Regions]:
    size = CHUNK
    while (
        size > CHUNK // 32
        and size * len(cohort.sources) > CHUNK * _SAMPLES_A_CHUNK
        and not cohort.copies_haplotypes
    ):
        size //= 2
    return [owned.within(span) for span in owned.cells(size)]


def _with_idle_contigs(parts: list[Regions], idle: Regions) -> list[Regions]:
    """Parts in order, with the `idle` regions between them, many contigs to a part."""
    cells = np.array(list(idle.cells(CHUNK)), np.int64).reshape(-1, 3)
    before = np.searchsorted([part.contigs[0] for part in parts], cells[:, 0])
    filled = np.cumsum(cells[:, 2] - cells[:, 1]) // CHUNK
    cuts = np.flatnonzero(np.diff(before) | np.diff(filled)) + 1
    batches = [Regions(each) & idle for each in np.split(cells, cuts) if len(each)]
    return sorted([*parts, *batches], key=lambda part: part.table()[0].tolist())


def _each_part(
    parts: list[Regions], workers: Workers, work: Callable[[Regions], Result]
) -> Iterator[Result]:
    with progress("calling", sum(part.bases for part in parts)) as advance:
        for part, result in zip(parts, workers.map(work, parts), strict=True):
            advance(part.bases)
            yield result


def call_variants(paths: Sequence[Location], job: CallJob) -> None:
    """Write a VCF from counts files, or from reads files of one sample each."""
    if job.model == LOW_FREQUENCY:
        return _call_low_frequency(paths, job)
    if job.normal:
        raise InputError("--normal", "is for --model low-frequency", "add that, or leave it out")
    if job.model == "beta" and len(paths) == 1 and file_kind(paths[0]) == "variants":
        return _call_pileup_vcf(cast(Path, paths[0]), job)
    inputs = [*paths, *job.inputs]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(job.threads))
        cohort, owned = open_cohort(
            paths, job, workers, bool(job.gvcf or job.callable or job.alleles)
        )
        reference, samples = cohort.reference, [source.profile.sample for source in cohort.sources]
        caller = _BetaCaller(cohort, job) if job.model == "beta" else _Caller(cohort, job, owned)
        header = call_header(reference, samples, job.model)
        write = stack.enter_context(vcf_writer(job.output, reference, header, inputs))
        write_gvcf = (
            stack.enter_context(vcf_writer(job.gvcf, reference, header, inputs))
            if job.gvcf
            else None
        )
        bed = (
            stack.enter_context(_bed_writer(job.callable, reference, inputs))
            if job.callable
            else None
        )
        called = owned.on(caller.contigs)
        parts = _chunks(cohort, called)
        if write_gvcf:
            parts = _with_idle_contigs(parts, owned - called)
        for written in _each_part(parts, workers, caller.call):
            write(written.records)
            if write_gvcf:
                write_gvcf(written.gvcf)
            if bed:
                bed.add(written.callable)
    for source in cohort.sources:
        if source.fates:
            report_fates(source.profile.sample, source.fates)
    return None


@contextmanager
def _bed_writer(path: Path, reference: Reference, inputs: Inputs) -> Iterator[gvcf.BedWriter]:
    with staged(path, inputs) as partial, partial.open("wb") as handle:
        writer = gvcf.BedWriter(handle, reference)
        yield writer
        writer.finish()


class _Caller:
    def __init__(self, cohort: Cohort, job: CallJob, owned: Regions) -> None:
        self._cohort, self._job, first = cohort, job, cohort.sources[0]
        self._stored = first if isinstance(first, CountsSource) and first.requested else None
        self._requests = None
        if job.alleles:
            near = (
                with_flanks(owned, cohort.reference, cohort.copies_haplotypes)
                if job.regions or job.bed
                else None
            )
            self._requests = Requests(job.alleles, cohort.reference, near)
        self.contigs = _contigs_to_call(cohort).union(
            self._requests.contigs if self._requests else ()
        )
        given = self._requests or self._stored
        self._discovered = given.discovered if given else True
        if (job.gvcf or job.callable) and (
            len(cohort.sources) > 1 or self._stored or self._requests
        ):
            raise InputError(
                job.gvcf or job.callable,
                "is for one sample, with no given alleles",
                "call that sample alone",
            )
        if len(cohort.sources) > 1 and isinstance(first, CountsSource) and not first.requested:
            log.warning(
                "these counts lack weak evidence for each other's alleles; "
                "run `bcaller alleles`, then `bcaller count --alleles`"
            )

    def call(self, owned: Regions) -> _Written:
        if owned.contigs[0] not in self.contigs:
            return _Written(b"", self._uncovered(owned))
        chunk, job = Chunk(self._cohort, owned), self._job
        contig, asked = chunk.span.contig, None
        if self._requests:
            asked = self._requests.within(chunk.span)
            for source in self._cohort.sources:
                if isinstance(source, CountsSource):
                    source.require(chunk.span, asked[owned.contains(contig, asked.positions)])
            chunk.genotype(self._requests.alleles_for(chunk.extent))
        elif self._stored:
            asked = self._stored.requests(chunk.span)
            chunk.genotype(asked.alleles)
        elif len(self._cohort.sources) > 1:
            asked = chunk.plausible_sites(in_flanks=True)
            chunk.genotype(asked.alleles)
        else:
            chunk.genotype(None)
        if not (
            asked or job.gvcf or job.callable or any(len(each.calls) for each in chunk.genotypes)
        ):
            return _Written(b"")
        near = chunk.called_sites() if asked is None else asked
        sites = near[owned.contains(contig, near.positions)]
        if len(sites) and (job.variants_only or (asked is not None and self._discovered)):
            sites = chunk.carried(sites, or_filtered=not job.variants_only)
        records = bgzf.compress(chunk.lines(sites, chunk.site_calls(sites)).tobytes())
        return _Written(records, self._gvcf(chunk, near), self._callable(chunk, near))

    def _uncovered(self, owned: Regions) -> bytes:
        reference, (ploidy,) = self._cohort.reference, self._cohort.ploidies
        lines = gvcf.block_lines(reference, owned, np.empty(0, BLOCK), ploidy)[1]
        return bgzf.compress(lines.tobytes())

    def _gvcf(self, chunk: Chunk, near: Sites) -> bytes:
        if not self._job.gvcf:
            return b""
        sites = near[chunk.owned.contains(chunk.span.contig, near.positions)]
        sites = sites.with_alt(np.ones(len(sites), np.bool_), "<*>", ANY_OTHER)
        between = chunk.owned - gvcf.site_regions(chunk.span.contig, near)
        blocks = chunk.genotypes[0].evidence.blocks
        lines = gvcf.block_lines(self._cohort.reference, between, blocks, self._cohort.ploidies[0])
        return bgzf.compress(
            gvcf.interleave((sites.positions, chunk.lines(sites, chunk.site_calls(sites))), lines)
        )

    def _callable(self, chunk: Chunk, near: Sites) -> Regions:
        if not self._job.callable:
            return Regions()
        contig, least = chunk.span.contig, self._job.callable_depth
        covered = gvcf.callable_regions(contig, chunk.genotypes[0].evidence.blocks, least)
        # Reads have no base under a deletion, yet they call it.
        covered |= gvcf.site_regions(
            contig, near[chunk.site_calls(near)[0].calls["depth"] >= least]
        )
        return (covered & chunk.owned) - self._cohort.ploidies[0].absent


class _BetaCaller:
    def __init__(self, cohort: Cohort, job: CallJob) -> None:
        self._cohort, self._job, self.contigs = cohort, job, _contigs_to_call(cohort)
        if len(cohort.sources) > 1:
            raise InputError(
                "--model beta", "calls one sample at a time", "give one, or use the default model"
            )
        _check_beta_options(job)

    def call(self, owned: Regions) -> _Written:
        cohort, (source,) = self._cohort, self._cohort.sources
        evidence = source.evidence(with_flanks(owned, cohort.reference), owned, None)
        tallies = tallies_from_evidence(owned.contigs[0], evidence, owned)
        depth = self._job.coverage or source.profile.mean_depth
        return _Written(
            bgzf.compress(
                beta_lines(cohort.reference, cohort.prior, tallies, depth, self._job.min_theta)
            )
        )


def _check_beta_options(job: CallJob) -> None:
    if job.gvcf or job.callable or job.alleles or job.sex or job.haploid_regions or job.ploidy != 2:
        raise InputError(
            "--model beta", "has no ploidy, gVCF or given alleles", "use the default model"
        )


def _call_pileup_vcf(path: Path, job: CallJob) -> None:
    _check_beta_options(job)
    reference = Reference(job.fasta)
    pileup, prior = PileupVcf(path, reference), open_prior(job.prior, reference)
    header = call_header(
        reference, [check_sample_name(job.sample or pileup.sample, path)], job.model
    )
    depth = job.coverage or pileup.mean_depth()
    with vcf_writer(job.output, reference, header, [path, *job.inputs]) as write:
        for tallies in pileup.tallies(select_regions(reference, job.regions, job.bed)):
            write(bgzf.compress(beta_lines(reference, prior, tallies, depth, job.min_theta)))


def _call_low_frequency(paths: Sequence[Location], job: CallJob) -> None:
    from bcaller.count.deep_counter import parts
    from bcaller.models.fraction.model import (
        LowFrequencyCaller,  # the default starts sooner without
    )

    model = f"--model {job.model}"
    if job.gvcf or job.callable or job.alleles:
        raise InputError(model, "has no gVCF, callable BED or given alleles", "leave that out")
    if own := [path for path in job.normal if path in paths]:
        raise InputError(own[0], "is both the sample and a normal", "give another normal")
    with Workers(job.threads) as workers:
        cohort, owned = open_cohort(paths, job, workers, complete=False)
        source, *others = cohort.sources
        if others:
            raise InputError(model, "calls one sample at a time", "give normals with --normal")
        caller, shares = (
            LowFrequencyCaller(cohort, job.normal, owned, job.min_probability),
            parts(owned.on(source.contigs)),
        )
        header = call_header(cohort.reference, [source.profile.sample], job.model)
        with vcf_writer(job.output, cohort.reference, header, [*paths, *job.inputs]) as write:
            for lines in _each_part(shares, workers, caller.lines):
                write(bgzf.compress(lines))
    if source.fates:
        report_fates(source.profile.sample, source.fates)


def list_alleles(paths: Sequence[Location], job: CallJob) -> None:
    """Write a VCF, without genotypes, of every allele that any of the samples may have."""

    def lines(owned: Regions) -> bytes:
        sites, (contig,) = Chunk(cohort, owned).plausible_sites(in_flanks=False), owned.contigs
        sites = sites[owned.contains(contig, sites.positions)]
        return bgzf.compress(
            concat(sites.columns(cohort.reference.names[contig]), "\t.\t.\t.\n").tobytes()
        )

    with Workers(job.threads) as workers:
        cohort, regions = open_cohort(paths, job, workers, complete=False)
        header = header_text(cohort.reference, [DISCOVERED], [])
        with vcf_writer(job.output, cohort.reference, header, [*paths, *job.inputs]) as write:
            parts = _chunks(cohort, regions.on(_contigs_to_call(cohort)))
            for records in _each_part(parts, workers, lines):
                write(records)
