"""`bcaller profile` and `bcaller count`, as library functions."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bcaller.count import alignments
from bcaller.count.alignments import FATES
from bcaller.count.counter import Counter, CountOptions
from bcaller.count.profile import Profile, read_profile, write_profile
from bcaller.count.sample import ReadFilters, holds_sample, read_primers
from bcaller.count.schema import CHUNK, with_flanks
from bcaller.count.survey import strata_of, survey
from bcaller.count.wanted import Requests, wanted_alleles
from bcaller.errors import InputError
from bcaller.formats.output import staged
from bcaller.formats.reads import ReadsFile
from bcaller.formats.reference import Reference
from bcaller.formats.regions import Regions, Span, select_regions
from bcaller.formats.remote import Location
from bcaller.formats.sites import merge_sites
from bcaller.jit import Array
from bcaller.parallel import Workers
from bcaller.progress import progress

if TYPE_CHECKING:
    from bcaller.prior.schema import Prior

LOW_FREQUENCY = "low-frequency"
# For each model, the rule that its counts are made under, then any other that will do.
RULES = {
    "genotype": ("genotype", "every-mismatch"),
    "beta": ("every-mismatch",),
    LOW_FREQUENCY: (LOW_FREQUENCY,),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What every tool that reads a sample is told. The fields are named as the options are."""

    fasta: Path
    output: Path
    regions: tuple[str, ...] = ()
    bed: Path | None = None
    threads: int = 1
    prior: Location | None = None
    alleles: Path | None = None
    model: str = "genotype"
    profile: Path | None = None
    sample: str | None = None
    min_mapping_quality: int | None = None
    keep_duplicates: bool | None = None
    default_base_quality: int | None = None
    primers: Path | None = None

    @property
    def inputs(self) -> list[Location | None]:
        return [self.fasta, self.bed, self.prior, self.alleles, self.profile, self.primers]

    @property
    def given_filters(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in vars(ReadFilters())}
        return {name: value for name, value in values.items() if value is not None}


def open_prior(path: Location | None, reference: Reference) -> "Prior | None":
    if path is None:
        return None
    from bcaller.prior.schema import Prior  # h5py takes a while to import

    return Prior(path, reference)


def load_profile(job: Job, reads: ReadsFile, workers: Workers) -> Profile:
    """The job's own profile, or else one measured now, with all that the job's model needs."""
    if job.model != LOW_FREQUENCY:
        return _basic_profile(job, reads, workers, strata_of)
    from bcaller.count.deep.counter import DeepCounter  # the default model starts sooner without
    from bcaller.count.deep.survey import deep_strata, survey_noise

    profile = _basic_profile(job, reads, workers, deep_strata)
    if profile.low_frequency:
        return profile
    counter = DeepCounter(reads, profile.sample, profile.filters)
    return profile.with_noise(survey_noise(counter, workers))


def _basic_profile(
    job: Job, reads: ReadsFile, workers: Workers, strata: Callable[[ReadsFile], list[list[Span]]]
) -> Profile:
    given = job.given_filters
    if job.primers:
        given["primers"] = read_primers(job.primers, reads.reference)
    if job.profile is None:
        return survey(reads, job.sample, ReadFilters(**given), workers, strata(reads))
    profile = read_profile(job.profile)
    if not (job.sample or holds_sample(reads, profile.sample)):
        raise InputError(
            job.profile,
            f"is of sample {profile.sample}, which {reads.path} does not name",
            "give that file's own profile, or confirm the name with --sample",
        )
    stored = vars(profile.filters) | {"sample": profile.sample}
    for name, value in (given | {"sample": job.sample or profile.sample}).items():
        if value != stored[name]:
            raise InputError(
                job.profile,
                f"was made with another --{name.replace('_', '-')}",
                "leave that option out, or make the profile again",
            )
    return profile


def profile_reads(path: Location, job: Job, whole_genome: bool = False) -> Profile:
    reads = ReadsFile(path, Reference(job.fasta))
    if whole_genome:
        reads.require_all_contigs()
    with Workers(job.threads) as workers:
        profile = load_profile(job, reads, workers)
    write_profile(profile, job.output, [path, *job.inputs])
    return profile


def owned_regions(job: Job, reference: Reference, files: list[ReadsFile]) -> Regions:
    """The regions asked for, or else every contig, once it is known that no read lies elsewhere."""
    chosen = select_regions(reference, job.regions, job.bed)
    if chosen is not None:
        return chosen
    for reads in files:
        reads.require_all_contigs()
    return Regions.whole(reference)


def count_reads(path: Location, job: Job) -> dict[str, int]:
    """Write a sample's evidence. Returns how many reads met each fate."""
    from bcaller.count.storage import CountsWriter, Provenance, tabulate  # pyarrow is slow too

    if job.model == LOW_FREQUENCY:
        return _count_deep_reads(path, job)
    reference = Reference(job.fasta)
    reads, prior = ReadsFile(path, reference), open_prior(job.prior, reference)
    owned = owned_regions(job, reference, [reads])
    counted = with_flanks(owned, reference, bool(prior and prior.has_haplotypes))
    restricted = bool(job.regions or job.bed)
    requests = (
        Requests(job.alleles, reference, counted if restricted else None) if job.alleles else None
    )
    counted = counted.on([*reads.contigs, *(requests.contigs if requests else ())])

    def count_chunk(span: Span) -> tuple[Span, list[Any], Array]:
        wanted = wanted_alleles(span, prior, requests.alleles_for(span) if requests else None)
        evidence, fates = counter.count(counted.within(span), owned, wanted)
        sites = requests.within(span) if requests else merge_sites([])
        return span, tabulate(reference, span.contig, evidence, sites, owned), fates

    totals = np.zeros(len(FATES), np.int64)
    with staged(job.output, [path, *job.inputs]) as partial, Workers(job.threads) as workers:
        profile = load_profile(job, reads, workers)
        counter = Counter(reads, profile, CountOptions(every_mismatch=job.model == "beta"))
        identity = prior.identity if prior else None
        provenance = Provenance(profile, owned, RULES[job.model][0], identity, requests is not None)
        with (
            closing(CountsWriter(partial, reference, provenance)) as writer,
            progress("counting", counted.bases) as advance,
        ):
            for span, tables, fates in workers.map(count_chunk, counted.cells(CHUNK)):
                writer.add(span, tables)
                totals += fates
                advance(counted.within(span).bases)
            tally = dict(zip(FATES, totals.tolist(), strict=True))
            writer.finish(tally)
    report_fates(profile.sample, tally)
    return tally


def _count_deep_reads(path: Location, job: Job) -> dict[str, int]:
    from bcaller.count.deep.counter import DeepCounter, parts
    from bcaller.count.deep.storage import SCHEMA, tabulate
    from bcaller.count.storage import CountsWriter, Provenance

    if job.alleles:
        raise InputError(f"--model {job.model}", "counts every allele", "leave out --alleles")
    reference = Reference(job.fasta)
    reads = ReadsFile(path, reference)
    owned = owned_regions(job, reference, [reads])
    counted = owned.on(reads.contigs)

    def count_part(part: Regions) -> tuple[Regions, list[tuple[Span, list[Any]]], Array]:
        fates = np.zeros(len(FATES), np.int64)
        return part, [tabulate(reference, each) for each in counter.tallies(part, fates)], fates

    totals = np.zeros(len(FATES), np.int64)
    with staged(job.output, [path, *job.inputs]) as partial, Workers(job.threads) as workers:
        profile = load_profile(job, reads, workers)
        counter = DeepCounter(reads, profile.sample, profile.filters)
        provenance = Provenance(profile, owned, LOW_FREQUENCY, None, False)
        with (
            closing(CountsWriter(partial, reference, provenance, SCHEMA)) as writer,
            progress("counting", counted.bases) as advance,
        ):
            for part, pieces, fates in workers.map(count_part, parts(counted)):
                for piece in pieces:
                    writer.add(*piece)
                totals += fates
                advance(part.bases)
            tally = dict(zip(FATES, totals.tolist(), strict=True))
            writer.finish(tally)
    report_fates(profile.sample, tally)
    return tally


def report_fates(sample: str, tally: dict[str, int]) -> None:
    """Say how many reads were used, and why the others were not."""
    ours = {fate: count for fate, count in tally.items() if fate != FATES[alignments.OTHER_SAMPLE]}
    used, total = ours.pop(FATES[alignments.USED]), sum(ours.values())
    reasons = ", ".join(
        f"{fate.replace('_', ' ')} {count:,}" for fate, count in ours.items() if count
    )
    summary = f"{sample}: used {used:,} of {used + total:,} reads" + (
        f" ({reasons})" if total else ""
    )
    if total > used:
        log.warning("most reads were dropped; %s", summary)
    else:
        log.info("%s", summary)
