"""From files of reads to samples, each with its profile."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bcaller.count.job import Job
from bcaller.count.places import find_places
from bcaller.count.survey import survey
from bcaller.errors import InputError
from bcaller.evidence.profile import Profile, read_profile
from bcaller.formats.bam.read_groups import choose_sample, sample_names
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.remote import Location
from bcaller.models.interface import Model
from bcaller.parallel import Workers
from bcaller.pileup.alignments import OTHER_SAMPLE, OUTCOMES, USED
from bcaller.pileup.filters import ReadFilters, SampleReads, holds_sample, read_primers

log = logging.getLogger(__name__)


def open_samples(paths: Sequence[Location], job: Job, reference: Reference) -> list[SampleReads]:
    """Files with one SM are one sample, and so are files with none if the job names the sample."""
    files = [ReadsFile(path, reference) for path in paths]
    given = job.given_filters
    if job.primers:
        given["primers"] = read_primers(job.primers, reference)
    name, filters = job.sample, ReadFilters(**given)
    if job.profile:
        profile = _stored_profile(job, files, given)
        name, filters = profile.sample, profile.filters
    if name:
        _check_one_sample(files, name)
    by_sample: dict[str, list[ReadsFile]] = defaultdict(list)
    for file in files:
        own = by_sample[choose_sample(file.read_groups, name, file.path)]
        if any(_identity(each.path) == _identity(file.path) for each in own):
            raise InputError(
                file.path, "is given twice, so its reads would count twice", "give it once"
            )
        if own and not (name or all(sample_names(each.read_groups) for each in (own[0], file))):
            raise InputError(
                file.path,
                f"would share a sample's name with {own[0].path}, though no SM says so",
                "rename one, or give --sample if they are one sample",
            )
        own.append(file)
    return [SampleReads(own, sample, filters) for sample, own in by_sample.items()]


def _identity(path: Location) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if isinstance(path, Path) else str(path)


def _check_one_sample(files: list[ReadsFile], name: str) -> None:
    """One sample may be given another name, but two may not be given the same."""
    named = [(file, sample_names(file.read_groups)) for file in files]
    own = [(file, name if name in names else names[0]) for file, names in named if names]
    for file, sample in own:
        if sample != own[0][1]:
            raise InputError(
                file.path,
                "is a second sample",
                "leave out --sample and --profile, or count each first",
            )


def _stored_profile(job: Job, files: list[ReadsFile], given: dict[str, object]) -> Profile:
    assert job.profile
    profile = read_profile(job.profile)
    for file in files:
        if not (job.sample or holds_sample(file, profile.sample)):
            raise InputError(
                job.profile,
                f"is of sample {profile.sample}, which {file.path} does not name",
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


def load_profile(reads: SampleReads, job: Job, model: Model, workers: Workers) -> Profile:
    """The job's own profile, or else one measured now, with all that the model needs."""
    stored = read_profile(job.profile) if job.profile else None
    needs_noise = model.needs.tallies and not (stored and stored.low_frequency)
    if stored and not needs_noise:
        return stored
    targets = job.target_regions(reads.reference)
    places = find_places(reads, targets, workers)
    measured, tallies = survey(reads, places, targets, needs_noise, workers)
    profile = stored or measured
    if needs_noise:
        profile = replace(profile, low_frequency=model.fit_noise(reads.reference, tallies))
    return profile


def owned_regions(job: Job, samples: Sequence[SampleReads]) -> Regions:
    """The regions asked for, or else every contig, once it is known that no read lies elsewhere."""
    reference = samples[0].reference
    if (chosen := job.chosen_regions(reference)) is not None:
        return chosen
    for file in (file for reads in samples for file in reads.files):
        file.require_all_contigs()
    return Regions.whole(reference)


def report_outcomes(sample: str, outcomes: dict[str, int]) -> None:
    """Say how many reads were used, and why the others were not."""
    dropped = {name: count for name, count in outcomes.items() if name != OUTCOMES[OTHER_SAMPLE]}
    used, total = dropped.pop(OUTCOMES[USED]), sum(dropped.values())
    reasons = (f"{name.replace('_', ' ')} {count:,}" for name, count in dropped.items() if count)
    summary = f"{sample}: used {used:,} of {used + total:,} reads"
    summary += f" ({', '.join(reasons)})" if total else ""
    if total > used:
        log.warning("most reads were dropped; %s", summary)
    else:
        log.info("%s", summary)
