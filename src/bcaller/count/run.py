"""`bcaller profile` and `bcaller count`, as library functions."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from bcaller.count.counter import Counter, CountOptions
from bcaller.count.job import Job
from bcaller.count.parts import cut_into_parts, each_part
from bcaller.count.samples import load_profile, open_samples, owned_regions, report_outcomes
from bcaller.count.wanted import Requests, wanted_alleles
from bcaller.errors import InputError
from bcaller.evidence.profile import Profile, write_profile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span, read_bed
from bcaller.formats.io.output import staged
from bcaller.formats.io.remote import Location
from bcaller.formats.vcf.sites import merge_sites
from bcaller.models.catalogue import load_model
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.pileup.alignments import OUTCOMES
from bcaller.pileup.blocks import known_bases
from bcaller.pileup.filters import SampleReads

__all__ = ["Job", "count_reads", "profile_reads"]

Files = Location | Sequence[Location]  # of one sample


def _open_sample(path: Files, job: Job) -> tuple[SampleReads, list[Location | None]]:
    """Also returns all the job's inputs."""
    paths = list(path) if isinstance(path, Sequence) else [path]
    reads, *others = open_samples(paths, job, Reference(job.fasta))
    if others:
        raise InputError(others[0].files[0].path, "is a second sample", "give each its own run")
    return reads, [*paths, *job.inputs]


def profile_reads(path: Files, job: Job, whole_genome: bool = False) -> Profile:
    model, (reads, inputs) = load_model(job.model, job.ploidy), _open_sample(path, job)
    for file in reads.files if whole_genome else ():
        file.require_all_contigs()
    with Workers(job.threads) as workers:
        profile = load_profile(reads, job, model, workers)
    write_profile(profile, job.output, inputs)
    return profile


def count_reads(path: Files, job: Job) -> dict[str, int]:
    """Write a sample's evidence. Returns how many reads had each outcome."""
    from bcaller.evidence.storage import CountsWriter, Provenance  # pyarrow is slow to import
    from bcaller.evidence.tables import tabulate

    model, (reads, inputs) = load_model(job.model, job.ploidy), _open_sample(path, job)
    needs, reference, owned = model.needs, reads.reference, owned_regions(job, [reads])
    prior = job.open_prior(reference) if needs.known_alleles else None
    counted = needs.context(owned, reference, bool(prior and prior.has_haplotypes))
    targets = owned & read_bed(job.targets, reference) if job.targets else owned
    near = counted if job.regions or job.bed else None
    requests = Requests(job.alleles, reference, near) if job.alleles else None
    counted = counted.on([*reads.contigs, *(requests.contigs if requests else ())])

    def count_part(part: Regions) -> tuple[Span, list[Any], Array, int]:
        span = part.span
        requested = requests.alleles_for(span) if requests else None
        wanted = wanted_alleles(span, counter.search, prior, requested)
        evidence, outcomes, depth = counter.count(part, owned, wanted, targets)
        sites = requests.within(span) if requests else merge_sites([])
        return span, tabulate(reference, span.contig, evidence, sites, owned), outcomes, depth

    totals, depths = np.zeros(len(OUTCOMES), np.int64), 0
    with staged(job.output, inputs) as unfinished, Workers(job.threads) as workers:
        profile = load_profile(reads, job, model, workers)
        options = CountOptions(all_columns=True, screen=model.screen(reference, profile))
        counter = Counter(reads, profile, needs, options)
        provenance = Provenance(
            profile,
            owned,
            needs.rule,
            needs.search.share,
            prior.identity if prior else None,
            requested=requests is not None,
            discovered=bool(requests and requests.discovered),
        )
        parts = cut_into_parts(counted, needs.stored_chunk, job.threads)
        with closing(CountsWriter(unfinished, reference, provenance)) as writer:
            for span, piece, outcomes, depth in each_part("counting", parts, workers, count_part):
                writer.add(span, piece)
                totals += outcomes
                depths += depth
            by_outcome = dict(zip(OUTCOMES, totals.tolist(), strict=True))
            writer.finish(by_outcome, depths, known_bases(reference, targets))
    report_outcomes(profile.sample, by_outcome)
    return by_outcome
