"""`bcaller profile` and `bcaller count`, as library functions."""

import logging
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bcaller.count.counter import Counter, CountOptions
from bcaller.count.places import find_places
from bcaller.count.survey import survey
from bcaller.count.wanted import Requests, wanted_alleles
from bcaller.errors import InputError
from bcaller.evidence.profile import Profile, read_profile, write_profile
from bcaller.evidence.schema import CHUNK, with_flanks
from bcaller.formats.bam.read_groups import choose_sample
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span, read_bed, select_regions
from bcaller.formats.io.output import staged
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.sites import merge_sites
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup import alignments
from bcaller.pileup.alignments import FATES
from bcaller.pileup.columns import known_bases
from bcaller.pileup.filters import ReadFilters, holds_sample, read_primers, selection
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
    targets: Path | None = None

    @property
    def inputs(self) -> list[Location | None]:
        return [
            self.fasta,
            self.bed,
            self.prior,
            self.alleles,
            self.profile,
            self.primers,
            self.targets,
        ]

    def target_regions(self, reference: Reference) -> Regions | None:
        """What the library was made to cover, as far as the options tell."""
        if self.targets:
            return read_bed(self.targets, reference)
        return select_regions(reference, self.regions, self.bed)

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
    given = job.given_filters
    if job.primers:
        given["primers"] = read_primers(job.primers, reads.reference)
    profile = _stored_profile(job, reads, given) if job.profile else None
    needs_noise = job.model == LOW_FREQUENCY and not (profile and profile.low_frequency)
    if profile and not needs_noise:
        return profile
    sample = profile.sample if profile else choose_sample(reads.read_groups, job.sample, reads.path)
    filters = profile.filters if profile else ReadFilters(**given)
    targets = job.target_regions(reads.reference)
    places = find_places(reads, partial(selection, reads, sample, filters), targets, workers)
    profile = profile or survey(reads, sample, filters, places, targets, workers)
    if not needs_noise:
        return profile
    from bcaller.count.deep_counter import DeepCounter  # the default model starts sooner without
    from bcaller.models.fraction.noise_sites import survey_noise

    return profile.with_noise(survey_noise(DeepCounter(reads, sample, filters), places, workers))


def _stored_profile(job: Job, reads: ReadsFile, given: dict[str, Any]) -> Profile:
    assert job.profile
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
    from bcaller.evidence.storage import CountsWriter, Provenance, tabulate  # pyarrow is slow too

    if job.model == LOW_FREQUENCY:
        return _count_deep_reads(path, job)
    reference = Reference(job.fasta)
    reads, prior = ReadsFile(path, reference), open_prior(job.prior, reference)
    owned = owned_regions(job, reference, [reads])
    counted = with_flanks(owned, reference, bool(prior and prior.has_haplotypes))
    targets = _owned_targets(job, reference, owned)
    restricted = bool(job.regions or job.bed)
    requests = (
        Requests(job.alleles, reference, counted if restricted else None) if job.alleles else None
    )
    counted = counted.on([*reads.contigs, *(requests.contigs if requests else ())])

    def count_chunk(span: Span) -> tuple[Span, list[Any], Array, int]:
        wanted = wanted_alleles(span, prior, requests.alleles_for(span) if requests else None)
        evidence, fates, depth = counter.count(counted.within(span), owned, wanted, targets)
        sites = requests.within(span) if requests else merge_sites([])
        return span, tabulate(reference, span.contig, evidence, sites, owned), fates, depth

    totals, depths = np.zeros(len(FATES), np.int64), 0
    with staged(job.output, [path, *job.inputs]) as unfinished, Workers(job.threads) as workers:
        profile = load_profile(job, reads, workers)
        counter = Counter(reads, profile, CountOptions(every_mismatch=job.model == "beta"))
        identity = prior.identity if prior else None
        rule, discovered = RULES[job.model][0], bool(requests and requests.discovered)
        provenance = Provenance(profile, owned, rule, identity, requests is not None, discovered)
        with (
            closing(CountsWriter(unfinished, reference, provenance)) as writer,
            progress("counting", counted.bases) as advance,
        ):
            for span, tables, fates, depth in workers.map(count_chunk, counted.cells(CHUNK)):
                writer.add(span, tables)
                totals += fates
                depths += depth
                advance(counted.within(span).bases)
            tally = dict(zip(FATES, totals.tolist(), strict=True))
            writer.finish(tally, depths, _known_bases(reference, targets))
    report_fates(profile.sample, tally)
    return tally


def _owned_targets(job: Job, reference: Reference, owned: Regions) -> Regions:
    return owned & read_bed(job.targets, reference) if job.targets else owned


def _known_bases(reference: Reference, regions: Regions) -> int:
    return sum(
        known_bases(reference.fetch(*span), span.start, regions.within(span).table())
        for span in regions.cells(CHUNK)
    )


def _count_deep_reads(path: Location, job: Job) -> dict[str, int]:
    from bcaller.count.deep_counter import DeepCounter, parts
    from bcaller.evidence.columns import SCHEMA, tabulate
    from bcaller.evidence.storage import CountsWriter, Provenance

    if job.alleles:
        raise InputError(f"--model {job.model}", "counts every allele", "leave out --alleles")
    reference = Reference(job.fasta)
    reads = ReadsFile(path, reference)
    owned = owned_regions(job, reference, [reads])
    counted = owned.on(reads.contigs)

    targets = _owned_targets(job, reference, owned)

    def count_part(part: Regions) -> tuple[Regions, list[tuple[Span, list[Any]]], Array, int]:
        fates, pieces, depth = np.zeros(len(FATES), np.int64), [], 0
        for tallies in counter.tallies(part, fates):
            pieces.append(tabulate(reference, tallies))
            depth += int(tallies.depths() @ targets.contains(tallies.contig, tallies.positions))
        return part, pieces, fates, depth

    totals, depths = np.zeros(len(FATES), np.int64), 0
    with staged(job.output, [path, *job.inputs]) as unfinished, Workers(job.threads) as workers:
        profile = load_profile(job, reads, workers)
        counter = DeepCounter(reads, profile.sample, profile.filters)
        provenance = Provenance(profile, owned, LOW_FREQUENCY, None, False)
        with (
            closing(CountsWriter(unfinished, reference, provenance, SCHEMA)) as writer,
            progress("counting", counted.bases) as advance,
        ):
            for part, pieces, fates, depth in workers.map(count_part, parts(counted)):
                for piece in pieces:
                    writer.add(*piece)
                totals += fates
                depths += depth
                advance(part.bases)
            tally = dict(zip(FATES, totals.tolist(), strict=True))
            writer.finish(tally, depths, _known_bases(reference, targets))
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
