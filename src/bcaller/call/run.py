"""`bcaller call` and `bcaller alleles`, as library functions."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from bcaller.call.callable import bed_writer, callable_regions
from bcaller.call.cohort import VARIANTS, file_kind, lacks_alleles, open_cohort
from bcaller.call.job import CallJob
from bcaller.call.sources import CountsSource
from bcaller.count.parts import cut_into_parts, each_part
from bcaller.count.samples import report_outcomes
from bcaller.count.wanted import DISCOVERED, Requests
from bcaller.errors import InputError
from bcaller.evidence.schema import CHUNK
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io import bgzf
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.text import Text, concat
from bcaller.formats.vcf import merging
from bcaller.formats.vcf.writer import (
    check_sample_name,
    header_text,
    provenance,
    sample_line,
    vcf_writer,
)
from bcaller.models.interface import Asked, Calls, Cohort, Model
from bcaller.parallel import Workers

__all__ = ["CallJob", "call_variants", "list_alleles"]

log = logging.getLogger(__name__)


class _Written(NamedTuple):
    records: bytes = b""
    gvcf: bytes = b""
    callable: Regions = Regions()


def call_variants(paths: Sequence[Location], job: CallJob) -> None:
    """Write a VCF from counts files, or from reads. Files with one SM are one sample."""
    if len(paths) == 1 and file_kind(paths[0]) == VARIANTS:
        _call_pileups(cast(Path, paths[0]), job)
        return
    model, inputs = job.load_model(), [*paths, *job.inputs]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(job.threads))
        complete = bool(job.gvcf or job.callable or job.alleles)
        cohort, owned = open_cohort(paths, job, model, workers, complete)
        reference, caller = cohort.reference, _Caller(cohort, job, model, owned)
        sexes = [ploidy.sex for ploidy in cohort.ploidies]
        header = _header(
            cohort, job, model, [each.profile.sample for each in cohort.sources], sexes
        )
        write = stack.enter_context(vcf_writer(job.output, reference, header, inputs))
        write_gvcf = job.gvcf and stack.enter_context(
            vcf_writer(job.gvcf, reference, header, inputs)
        )
        bed = job.callable and stack.enter_context(bed_writer(job.callable, reference, inputs))
        called = owned.on(caller.contigs)
        parts = _parts(cohort, model, called, job.threads)
        if write_gvcf:
            parts = _with_idle_contigs(parts, owned - called)
        for written in each_part("calling", parts, workers, caller.call):
            write(written.records)
            if write_gvcf:
                write_gvcf(written.gvcf)
            if bed:
                bed.add(written.callable)
    for source in cohort.sources:
        if source.outcomes:
            report_outcomes(source.profile.sample, source.outcomes)


def list_alleles(paths: Sequence[Location], job: CallJob) -> None:
    """Write a VCF, without genotypes, of every allele that any of the samples may have."""

    def lines(owned: Regions) -> bytes:
        calls = model.calls(cohort, owned)
        sites = calls.plausible_sites(in_flanks=False)
        columns = sites[owned.contains(calls.contig, sites.positions)].columns(names[calls.contig])
        return bgzf.compress(concat(columns, "\t.\t.\t.\n").tobytes())

    model = job.load_model("joint")
    with Workers(job.threads) as workers:
        cohort, regions = open_cohort(paths, job, model, workers, complete=False)
        names, header = cohort.reference.names, header_text(cohort.reference, [DISCOVERED], [])
        with vcf_writer(job.output, cohort.reference, header, [*paths, *job.inputs]) as write:
            parts = _parts(cohort, model, regions.on(_contigs_to_call(cohort)), job.threads)
            for records in each_part("listing", parts, workers, lines):
                write(records)


def _call_pileups(path: Path, job: CallJob) -> None:
    model, reference = job.load_model("pileup"), Reference(job.fasta)
    if job.callable:
        raise InputError(job.callable, f"cannot be made from {path}", "give reads or counts")
    cohort = Cohort(reference, job.open_prior(reference), job.settings, [], [])
    sample, pieces = model.call_pileups(path, cohort, job.chosen_regions(reference))
    header = _header(cohort, job, model, [check_sample_name(job.sample or sample, path)], [None])
    with vcf_writer(job.output, reference, header, [path, *job.inputs]) as write:
        for lines in pieces:
            write(bgzf.compress(lines.tobytes()))


def _header(
    cohort: Cohort, job: CallJob, model: Model, samples: list[str], sexes: Iterable[str | None]
) -> str:
    prior = (job.prior, cohort.prior.identity) if cohort.prior else None
    lines = [f"bcaller_model={model.name}", *provenance(cohort.reference, job.command, prior)]
    lines += [sample_line(name, sex, job.ploidy) for name, sex in zip(samples, sexes, strict=True)]
    return header_text(cohort.reference, [*lines, *model.fields()], samples)


def _contigs_to_call(cohort: Cohort) -> set[int]:
    """Those with evidence, or with haplotypes to impute from. A draft genome has many others."""
    contigs = {contig for source in cohort.sources for contig in source.contigs}
    return contigs.union(cohort.prior.contigs if cohort.prior and cohort.copies_haplotypes else ())


def _parts(cohort: Cohort, model: Model, regions: Regions, threads: int) -> list[Regions]:
    if cohort.copies_haplotypes:  # which haplotypes depends on the chunk
        return cut_into_parts(regions, CHUNK)
    is_stored = isinstance(cohort.sources[0], CountsSource)
    return cut_into_parts(
        regions, model.needs.stored_chunk if is_stored else CHUNK, threads, len(cohort.sources)
    )


def _with_idle_contigs(parts: list[Regions], idle: Regions) -> list[Regions]:
    """Parts in order, with the `idle` regions between them, many contigs to a part."""
    cells = np.array(list(idle.cells(CHUNK)), np.int64).reshape(-1, 3)
    before = np.searchsorted([part.contigs[0] for part in parts], cells[:, 0])
    filled = np.cumsum(cells[:, 2] - cells[:, 1]) // CHUNK
    cuts = np.flatnonzero(np.diff(before) | np.diff(filled)) + 1
    batches = [Regions(each) & idle for each in np.split(cells, cuts) if len(each)]
    return sorted([*parts, *batches], key=lambda part: part.table()[0].tolist())


class _Caller:
    """Safe to share among threads."""

    def __init__(self, cohort: Cohort, job: CallJob, model: Model, owned: Regions) -> None:
        self._cohort, self._job, self._model, first = cohort, job, model, cohort.sources[0]
        self.contigs, is_joint = _contigs_to_call(cohort), len(cohort.sources) > 1
        self._requests: Requests | CountsSource | None = None
        if job.alleles:
            near = model.needs.context(owned, cohort.reference, cohort.copies_haplotypes)
            self._requests = Requests(
                job.alleles, cohort.reference, near if job.regions or job.bed else None
            )
            self.contigs.update(self._requests.contigs)
        elif isinstance(first, CountsSource) and first.requested:
            self._requests = first
        elif isinstance(first, CountsSource) and is_joint and not model.needs.tallies:
            log.warning(
                "these counts lack weak evidence for each other's alleles; "
                "run `bcaller alleles`, then `bcaller count --alleles`"
            )
        if (job.gvcf or job.callable) and (is_joint or self._requests):
            raise InputError(
                job.gvcf or job.callable,
                "is for one sample, with no given alleles",
                "call that sample alone",
            )

    def call(self, owned: Regions) -> _Written:
        if owned.contigs[0] not in self.contigs:
            return _Written(gvcf=bgzf.compress(self._model.uncovered_lines(self._cohort, owned)))
        calls, job = self._model.calls(self._cohort, owned), self._job
        calls.call(self._asked(calls))
        return _Written(
            bgzf.compress(self._lines(calls).tobytes()),
            bgzf.compress(calls.gvcf_lines()) if job.gvcf else b"",
            callable_regions(calls, job.callable_depth) if job.callable else Regions(),
        )

    def _asked(self, calls: Calls) -> Asked | None:
        if self._requests is None:
            if len(self._cohort.sources) == 1:
                return None
            sites = calls.plausible_sites(in_flanks=True)
            return Asked(sites, sites.alleles, discovered=True)
        sites = self._requests.within(calls.span)
        # Sites that were not counted would look like the reference.
        keys = sites[calls.owned.contains(calls.contig, sites.positions)].alleles["key"]
        stored = (each for each in self._cohort.sources if isinstance(each, CountsSource))
        for source in stored if self._job.alleles else ():
            if not np.isin(keys[keys >= 0], source.alleles_for(calls.span)["key"]).all():
                raise lacks_alleles(source.path)
        return Asked(sites, self._requests.alleles_for(calls.extent), self._requests.discovered)

    def _lines(self, calls: Calls) -> Text:
        if self._job.merge_nearby is None:
            return calls.lines(calls.owned)
        reference = self._cohort.reference
        lines = calls.lines(calls.owned.widened(reference, merging.FLANK))
        positions, lines = merging.merge_nearby(
            lines, reference, calls.contig, self._job.merge_nearby
        )
        return lines[calls.owned.contains(calls.contig, positions)]
