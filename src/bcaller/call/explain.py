"""`bcaller explain`: why a position was called as it was."""

from collections import Counter as Totals
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bcaller.call.cohort import open_cohort
from bcaller.call.job import CallJob
from bcaller.call.reads_shown import ReadsShown, reads_at
from bcaller.call.sources import ReadsSource
from bcaller.errors import InputError
from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.remote import Location
from bcaller.models.describing import NEAR, table
from bcaller.models.fields import FILTERS
from bcaller.models.interface import Calls
from bcaller.parallel import Workers
from bcaller.pileup.blocks import block_at


def explain(place: str, path: Location, job: CallJob, reads_shown: int) -> str:
    """A description of one position (`contig:position`) of one sample's reads or counts."""
    model, job = job.load_model(), replace(job, regions=(place,))
    with Workers(job.threads) as workers:
        cohort, owned = open_cohort([path], job, model, workers, complete=True)
    if owned.bases != 1:
        raise InputError(f"position {place}", "is not one position", "write contig:position")
    ((contig, position, _),), (source,) = owned, cohort.sources
    calls = model.calls(cohort, owned)
    calls.call(None)
    base, name = (
        int(cohort.reference.fetch(contig, position, position + 1)[0]),
        cohort.reference.names[contig],
    )
    lines = [f"{source.profile.sample} at {name}:{position + 1}, reference {BASES[base]}"]
    if isinstance(source, ReadsSource):
        lines += _reads(reads_at(source.counter, contig, position), reads_shown)
    verdict = list(_records(calls, position)) or [f"No record: {_why_none(calls, position, base)}"]
    return "\n".join(
        [*lines, *calls.describe(position), "", "Verdict", *(f"  {line}" for line in verdict)]
    )


def _listed(values: Iterable[str]) -> str:
    totals = Totals(value for value in values if value not in ("", "."))
    return ", ".join(f"{value} ({count})" for value, count in totals.most_common()) or "none"


def _reads(seen: ReadsShown, shown: int) -> list[str]:
    lines = ["", f"Reads: {_listed(seen.outcomes.tolist())}"]
    lines += [f"  bases: {_listed(seen.bases.tolist())}"]
    lines += [f"  indels within {NEAR} bases: {_listed(seen.indels.tolist())}"]
    if len(seen.names) and shown:
        header = ("name", "strand", "MAPQ", "outcome", "base", "quality", "indels")
        lines += ["", *table(header, zip(*(each[:shown].tolist() for each in seen), strict=True))]
    if len(seen.names) > shown > 0:
        lines += [f"  and {len(seen.names) - shown} more; see --reads-shown"]
    return lines


def _records(calls: Calls, position: int) -> Iterator[str]:
    for line in calls.lines(Regions([calls.span._replace(end=position + 1)])).tolist():
        _, pos, _, ref, _, _, reason, _ = line.split("\t", 7)
        if position < int(pos) - 1 + len(ref):
            yield line.rstrip()
            yield f"Filtered as {reason}. {FILTERS[reason]}." if reason in FILTERS else "Called."


def _why_none(calls: Calls, position: int, base: int) -> str:
    place, blocks = np.array([position]), calls.blocks()
    if base == N:
        return "the reference is not A, C, G or T here."
    if not calls.cohort.ploidies[0].at(calls.contig, place)[0]:
        return "a sample of this sex has no copy of this contig."
    (depth,), _ = block_at(blocks, place)
    if not depth and not any(calls.describe(position)):
        return "no usable read covers this position, so it has no genotype."
    return calls.why_no_record(position)
