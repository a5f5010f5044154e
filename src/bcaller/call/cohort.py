"""Open a run's inputs as a cohort for its model."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from bcaller.call.job import CallJob
from bcaller.call.sources import CountsSource, ReadsSource
from bcaller.count.counter import Counter, CountOptions
from bcaller.count.samples import load_profile, open_samples, owned_regions
from bcaller.errors import InputError
from bcaller.evidence.profile import Profile
from bcaller.formats.bam.read_groups import choose_sample
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.writer import check_sample_name
from bcaller.models.interface import Cohort, Model, Normal, Source
from bcaller.models.ploidy import sample_ploidies
from bcaller.parallel import Workers
from bcaller.pileup.filters import SampleReads

if TYPE_CHECKING:
    from bcaller.evidence.storage import CountsFile
    from bcaller.prior.schema import Prior

COUNTS, READS, VARIANTS = "counts", "reads", "variants"

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    job: CallJob
    model: Model
    reference: Reference
    prior: "Prior | None"


def file_kind(path: Location) -> str:
    if not isinstance(path, Path):
        return READS  # nothing else is read by ranges
    with path.open("rb") as handle:
        if handle.read(4) == b"PAR1":
            return COUNTS
    return VARIANTS if {".vcf", ".bcf"} & set(path.suffixes[-2:]) else READS


def open_cohort(
    paths: Sequence[Location], job: CallJob, model: Model, workers: Workers, complete: bool
) -> tuple[Cohort, Regions]:
    """The samples in counts or reads files, and the regions to write.

    Without `complete`, reads are not counted for reference blocks or sites that cannot be called.
    """
    reference = Reference(job.fasta)
    prior, kinds = job.open_prior(reference), [file_kind(path) for path in paths]
    if VARIANTS in kinds:
        raise InputError(
            paths[kinds.index(VARIANTS)], "is a VCF", "give reads or counts, or this file alone"
        )
    if len(set(kinds)) > 1:
        raise InputError(
            paths[kinds.index(READS)], "is given beside counts", "give all reads or all counts"
        )
    if own := [path for path in job.normal if path in paths]:
        raise InputError(own[0], "is both the sample and a normal", "give another normal")
    run, has_panel = (
        _Run(job, model, reference, prior),
        bool(model.imputes and prior and prior.has_haplotypes),
    )
    if kinds[0] == COUNTS:
        sources, owned = _open_counts(cast(Sequence[Path], paths), run)
    else:
        sources, owned = _open_reads(paths, run, workers, complete or has_panel)
    samples = [source.profile.sample for source in sources]
    ploidies = sample_ploidies(
        reference, samples, job.ploidy, job.sex, job.par, job.haploid_regions
    )
    normals = _open_normals(run, sources[0].profile, owned)
    copies = has_panel and job.prior_level == "haplotypes"
    return Cohort(reference, prior, job.settings, sources, ploidies, normals, copies), owned


def _check_sample_count(run: _Run, count: int) -> None:
    if count > 1:
        run.job.load_model("joint")


def _open_reads(
    paths: Sequence[Location], run: _Run, workers: Workers, complete: bool
) -> tuple[list[Source], Regions]:
    job, model, reference, prior = run
    samples = open_samples(paths, job, reference)
    _check_sample_count(run, len(samples))
    owned, sources = owned_regions(job, samples), list[Source]()
    for reads in samples:
        profile = load_profile(reads, job, model, workers)
        options = CountOptions(
            complete or len(samples) > 1, screen=model.screen(reference, profile)
        )
        sources.append(ReadsSource(Counter(reads, profile, model.needs, options), prior))
    return sources, owned


def _open_counts(paths: Sequence[Path], run: _Run) -> tuple[list[Source], Regions]:
    job, model, reference, prior = run
    if job.profile or job.given_filters:
        raise InputError(
            paths[0], "is counted already", "give read filters and --profile to `bcaller count`"
        )
    by_sample = defaultdict(list)
    for file in (_open_file(path, run) for path in paths):
        by_sample[file.provenance.profile.sample].append(file)
        if job.alleles and not file.provenance.requested:
            raise lacks_alleles(file.path)
        if (job.callable or job.gvcf) and "block" not in file.kinds:
            raise InputError(
                file.path, "is of version 1, which kept no depth for this", "count it again"
            )
    _check_sample_count(run, len(by_sample))
    if prior and model.needs.known_alleles:
        unaware = [
            file for file, *_ in by_sample.values() if file.provenance.prior != prior.identity
        ]
        for file in unaware[:1]:
            log.warning(
                "%s was not counted with this prior, so weak known alleles are missed", file.path
            )
    sources = [CountsSource(files, model.needs, reference, prior) for files in by_sample.values()]
    if job.sample:
        if len(sources) > 1:
            raise InputError(paths[-1], "is a second sample", "leave out --sample")
        sources[0].profile = replace(
            sources[0].profile, sample=check_sample_name(job.sample, paths[0])
        )
    owned = reduce(Regions.__or__, (source.owned for source in sources))
    if (chosen := job.chosen_regions(reference)) is not None:
        if chosen and not chosen & owned:
            raise InputError(paths[0], "has none of the regions asked for", "count those regions")
        owned &= chosen
    for source in sources:
        if owned - source.owned or source.requested != sources[0].requested:
            raise InputError(
                source.path,
                "has other regions or alleles than the other samples",
                "count all samples alike",
            )
    return list(sources), owned


def _open_file(path: Path, run: _Run) -> "CountsFile":
    """Counts that hold all that the model needs."""
    from bcaller.evidence.storage import CountsFile  # pyarrow takes a while to import

    file, needs = CountsFile(path, run.reference), run.model.needs
    made, options = file.provenance, f"--model {run.model.name}"
    options += f" --ploidy {run.model.ploidy}" * (run.model.ploidy > 2)
    lacks = (
        (
            made.rule not in (needs.rule, *needs.other_rules),
            "lacks the sites that this model needs",
        ),
        (
            needs.classes and made.version == 1,
            "is of version 1, which kept likelihoods of two copies only",
        ),
        (made.share > needs.search.share, "lacks the weak sites that this ploidy needs"),
    )
    for cause in (cause for applies, cause in lacks if applies):
        raise InputError(path, cause, f"count with {options}")
    return file


def lacks_alleles(path: Path) -> InputError:
    return InputError(path, "has no evidence at the given alleles", "count with the same --alleles")


def _open_normals(run: _Run, profile: Profile, owned: Regions) -> list[Normal]:
    """Reads are filtered and costed as the sample's are."""
    normals, needs = [], run.model.needs
    for path in dict.fromkeys(run.job.normal):
        if file_kind(path) == COUNTS:
            source = CountsSource([_open_file(cast(Path, path), run)], needs, run.reference, None)
            normals.append(Normal(source, source.owned))
            continue
        file = ReadsFile(path, run.reference)
        reads = SampleReads([file], choose_sample(file.read_groups, None, path), profile.filters)
        counter = Counter(
            reads, replace(profile, read_groups=[]), needs, CountOptions(complete=False)
        )
        normals.append(Normal(ReadsSource(counter, None), needs.context(owned, run.reference)))
    if normals and (missed := reduce(Regions.__sub__, (each.covered for each in normals), owned)):
        log.warning("no normal was counted on %s of the bases to call", f"{missed.bases:,}")
    return normals
