"""Cut the genome into the tasks of a scattered run.

The plan depends on the reference and the regions alone, so adding a sample leaves it as it was.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.evidence.schema import FLANK
from bcaller.formats.genome.reference import MAX_CONTIG_LENGTH, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.output import Inputs, staged
from bcaller.pileup.blocks import GRID

MAX_SHARDS = 10_000
# Shares of all the bases. Human chr21 is 1.5%, so each chromosome has a shard to itself.
SMALL_SHARE = 0.01
PACKED_SHARE = 0.05


@dataclass(frozen=True)
class CallShard:
    regions: Regions  # the records that it owns
    needs: list[int]  # the count shards that hold its evidence


@dataclass(frozen=True)
class Plan:
    """Each list is in reference order, and its members do not overlap."""

    prior: list[Regions]
    consensus: list[Regions]
    count: list[Regions]
    call: list[CallShard]
    targets: Regions  # what was asked for; the count shards take in flanks too


def context(regions: Regions, reference: Reference) -> Regions:
    """The regions whose counts any model may need for the records in `regions`.

    Counts made with a haplotype prior carry its wider context with them.
    """
    return regions.widened(reference, FLANK, GRID)


def plan_shards(reference: Reference, wanted: Regions | None, size: int | None = None) -> Plan:
    """Shards for the `wanted` regions (default: all), with contigs cut every `size` bases."""
    genome = Regions.whole(reference)
    wanted = genome if wanted is None else wanted
    if not wanted:
        raise InputError("regions", "select no bases", "give regions that overlap")
    count = _cut(context(wanted, reference), size or MAX_CONTIG_LENGTH)
    shards = np.repeat(np.arange(len(count)), [len(shard) for shard in count])
    starts = _on_one_line(np.concatenate([shard.table() for shard in count]))[:, 0]
    call = []
    for shard in count:
        if owned := shard & wanted:
            reach = _on_one_line(context(owned, reference).table())
            # Every base in reach is counted, so it lies in the last interval to start by then.
            first, last = shards[
                np.searchsorted(starts, [reach.min(), reach.max() - 1], "right") - 1
            ]
            call.append(CallShard(owned, list(range(first, last + 1))))
    return Plan(_cut(genome, MAX_CONTIG_LENGTH), _widen(count, reference), count, call, wanted)


def _widen(shards: list[Regions], reference: Reference) -> list[Regions]:
    """Stretch each shard to where the next begins, so that together they tile the genome.

    One position owns a molecule, and it may lie outside the regions that its reads reach.
    """
    offsets = np.concatenate([[0], np.cumsum(reference.lengths)])
    firsts = [next(iter(shard)) for shard in shards[1:]]
    cuts = np.array([offsets[first.contig] + first.start for first in firsts], np.int64)
    edges = np.union1d(offsets, cuts)
    contigs = np.searchsorted(offsets, edges[:-1], "right") - 1
    pieces = np.column_stack([contigs, edges[:-1] - offsets[contigs], edges[1:] - offsets[contigs]])
    return [Regions(shard) for shard in np.split(pieces, np.searchsorted(edges, cuts))]


def _on_one_line(table: np.ndarray) -> np.ndarray:
    return table[:, 1:] + (table[:, :1] << 32)


def _cut(regions: Regions, size: int) -> list[Regions]:
    size = -(-min(size, MAX_CONTIG_LENGTH) // GRID) * GRID
    if regions.bases > size * MAX_SHARDS:
        raise InputError(
            f"shard size {size}", f"gives more than {MAX_SHARDS} shards", "choose a larger one"
        )
    intervals = np.array(
        [
            (contig, max(start, cell), min(end, cell + size))
            for contig, start, end in regions
            for cell in range(start // size * size, end, size)
        ]
    )
    cells = _on_one_line(intervals // [1, size, 1])[:, 0]
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    bases = np.add.reduceat(intervals[:, 2] - intervals[:, 1], firsts)
    edges = firsts[list(_pack(bases.tolist(), size))]
    return [Regions(shard) for shard in np.split(intervals, edges[1:])]


def _pack(pieces: list[int], size: int) -> Iterator[int]:
    """The first piece of each shard. Only neighbours share one, so gathering is concatenation."""
    small, capacity = sum(pieces) * SMALL_SHARE, min(sum(pieces) * PACKED_SHARE, size)
    room = 0.0
    for number, bases in enumerate(pieces):
        if bases >= small or bases > room:
            yield number
            room = capacity if bases < small else 0
        room -= bases


def write_plan(plan: Plan, reference: Reference, folder: Path, inputs: Inputs = ()) -> None:
    """Write a BED for each shard, and plan.json, which lists them."""
    inputs = [reference.path, *inputs]
    with ExitStack() as files:
        # Entered first, so that it appears last.
        listing = files.enter_context(staged(folder / "plan.json", inputs))

        def write_beds(step: str, shards: list[Regions]) -> list[str]:
            names = [f"{step}-{number:04}.bed" for number in range(len(shards))]
            for name, shard in zip(names, shards, strict=True):
                lines = (
                    f"{reference.names[contig]}\t{start}\t{end}\n" for contig, start, end in shard
                )
                files.enter_context(staged(folder / name, inputs)).write_text("".join(lines))
            return names

        prior, count = write_beds("prior", plan.prior), write_beds("count", plan.count)
        call = write_beds("call", [shard.regions for shard in plan.call])
        needs = ([count[number] for number in shard.needs] for shard in plan.call)
        steps = {
            "prior": prior,
            "consensus": write_beds("consensus", plan.consensus),
            "count": count,
            "call": dict(zip(call, needs, strict=True)),
        }
        write_beds("targets", [plan.targets])
        listing.write_text(json.dumps(steps, indent=2) + "\n")
