"""The tools: group reads, call their consensus, and merge the parts of a scattered run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from bcaller.consensus import headers
from bcaller.consensus.batches import Batch, fate_counts
from bcaller.consensus.molecules import (
    MAX_OPERATIONS,
    ReferenceBases,
    call_molecules,
    make_settings,
)
from bcaller.consensus.options import Calling, Grouping
from bcaller.consensus.outputs import (
    as_bytes,
    conclude,
    metrics_file,
    sorted_records,
    write_records,
)
from bcaller.consensus.schema import Metrics, read_metrics
from bcaller.consensus.source import Families, Source
from bcaller.consensus.tags import with_molecules
from bcaller.errors import InputError
from bcaller.formats.bam.whole_reads import WholeReads, by_place
from bcaller.formats.bam.writer import index_path, remove_indexes
from bcaller.formats.io.output import staged
from bcaller.formats.io.remote import Location
from bcaller.formats.tables.sorting import Keyed, Sorter, in_order, merge
from bcaller.formats.tables.text import Text
from bcaller.native.jit import Array
from bcaller.parallel import Workers
from bcaller.stopping import scratch_folder

Result = TypeVar("Result")


class _Run:
    """What `group` and `call` share: a source, threads, and the metrics."""

    def __init__(self, source: Source, workers: Workers, grouping: Grouping) -> None:
        self.source, self.workers, self._grouping = source, workers, grouping
        self.metrics = Metrics(source.sample, source.reading.duplex)
        self.inputs = [source.path, grouping.fasta, grouping.bed]

    def map(
        self, work: Callable[[Families, Metrics], Result], distant: bool
    ) -> Iterator[tuple[Result, int]]:
        """The result for each batch of one stage, with the least place in the batches after it."""

        def one(batch: Batch) -> tuple[Result, int, Metrics]:
            families = self.source.families(batch, distant)
            metrics = _measure(families, self.metrics.duplex)
            return work(families, metrics), batch.least, metrics

        stage = self.source.the_rest() if distant else self.source.in_order()
        for result, least, metrics in self.workers.map(one, stage):
            self.metrics.add(metrics)
            yield result, least
        if distant:
            self.metrics.reads += self.source.fates
            if not self._grouping.part:  # a part may be empty: `merge` judges the whole
                conclude(self.metrics, self.source.path)

    def both_stages(self, work: Callable[[Families, Metrics], Array]) -> Iterator[Array]:
        return (result for result, _ in chain(self.map(work, False), self.map(work, True)))


def _measure(families: Families, duplex: bool) -> Metrics:
    strands, edges = families.templates["strand"], families.edges
    starts = np.union1d(edges, np.flatnonzero(np.diff(strands)) + 1)
    sizes, counts = np.unique(np.diff(starts), return_counts=True)
    return Metrics(
        family_sizes=Counter(dict(zip(sizes.tolist(), counts.tolist(), strict=True))),
        molecules=len(edges) - 1,
        duplex_molecules=len(starts) - len(edges) if duplex else 0,
    )


@contextmanager
def _running(
    reads: Location, output: Path, metrics: Path | None, grouping: Grouping, regroup: bool
) -> Iterator[tuple[_Run, Path]]:
    """Yield the run, and a folder beside the output for what waits on disk."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(output.parent) as folder, Workers(grouping.threads) as workers:
        source = Source(reads, grouping, folder, regroup)
        run = _Run(source, workers, grouping)
        with source.stack, metrics_file(metrics, run.metrics, [*run.inputs, output]):
            yield run, folder


def group_reads(
    reads: Location, output: Path, grouping: Grouping, metrics: Path | None = None
) -> Metrics:
    """Write the reads molecule by molecule, each with an MI tag."""
    with _running(reads, output, metrics, grouping, regroup=True) as (run, _):

        def tag(families: Families, tally: Metrics) -> Array:
            tally.reads["used"] = tally.reads_written = len(families.records)
            return with_molecules(*families[:3], run.metrics.duplex)

        header = headers.grouped_header(run.source)
        write_records(
            output, header, run.both_stages(tag), run.workers, grouping.compression, run.inputs
        )
    return run.metrics


def call_consensus(
    reads: Location, output: Path, grouping: Grouping, calling: Calling, metrics: Path | None = None
) -> Metrics:
    """Write a consensus of each molecule, grouping the reads first if they have no MI tags."""
    with _running(reads, output, metrics, grouping, regroup=False) as (run, folder):
        prefix = headers.name_prefix(run.source, calling.prefix)
        settings = make_settings(calling, prefix, run.metrics.duplex)
        header = headers.consensus_header(run.source, calling.unmapped)

        def call(families: Families, tally: Metrics) -> Text:
            if families.records["operations"].max() > MAX_OPERATIONS:
                raise InputError(
                    reads,
                    f"has a read with over {MAX_OPERATIONS:,} CIGAR operations",
                    "leave it out",
                )
            try:
                rows, fates = call_molecules(*families, settings)
            except ReferenceBases:
                raise InputError(
                    reads, "has = in place of bases", "restore them, by way of a CRAM"
                ) from None
            tally.reads, tally.reads_written = fate_counts(fates), len(rows)
            return rows

        def write(path: Path, pieces: Iterable[Array]) -> None:
            write_records(path, header, pieces, run.workers, grouping.compression, run.inputs)

        def placed(families: Families, tally: Metrics) -> Keyed:
            return by_place(call(families, tally)).sorted()

        if calling.unmapped:
            write(output, run.both_stages(lambda families, tally: call(families, tally).data))
            return run.metrics
        with (
            staged(index_path(output, header), run.inputs) as partial_index,
            staged(output, run.inputs) as partial,
            Sorter(folder) as rest,
        ):
            near = folder / "near.bam"
            write(
                near, as_bytes(in_order((rows, 0, least) for rows, least in run.map(placed, False)))
            )
            for rows, _ in run.map(placed, True):
                rest.add(rows)
            if rest.rows:
                write(near, as_bytes(merge([sorted_records(near), rest.sorted()])))
            near.replace(partial)
            index_path(near, header).replace(partial_index)
            remove_indexes(output)
    return run.metrics


def merge_parts(
    parts: Sequence[Path], output: Path, metrics: Path | None = None, threads: int = 1
) -> Metrics:
    """Join the BAMs and the metrics (.json) that `call --part` wrote."""
    bams = [part for part in parts if part.suffix != ".json"]
    total = Metrics()
    for part in parts:
        if part.suffix == ".json":
            total.add(read_metrics(part))
    if len(parts) != 2 * len(bams) or len({part.resolve() for part in parts}) < len(parts):
        raise InputError(
            parts[0],
            "the parts are not one BAM and one .json each",
            "give both for each part, once",
        )
    first = WholeReads(bams[0])
    for other in map(WholeReads, bams):
        alike = all(other.fields.get(key) == first.fields.get(key) for key in ("SQ", "RG"))
        if not (other.is_sorted and alike):
            raise InputError(
                other.path,
                f"is not aligned consensus of the same reads as {first.path}",
                "merge the parts of one run",
            )
    conclude(total, bams[0])
    with metrics_file(metrics, total, [*parts, output]), Workers(threads) as workers:
        pieces = as_bytes(merge([sorted_records(path) for path in bams]))
        write_records(output, first.header, pieces, workers, Grouping.compression, parts)
    return total
