"""The regions where a sample had the depth to be called, as a BED."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.output import Inputs, staged
from bcaller.formats.tables.text import Text, concat, numerals
from bcaller.models.interface import Calls
from bcaller.native.jit import Array


def callable_regions(calls: Calls, least_depth: int) -> Regions:
    blocks = calls.blocks()
    deep = blocks[blocks["depth"] >= least_depth]
    covered = Regions.on_contig(calls.contig, deep["start"], deep["end"])
    # Reads have no base under a deletion, yet they call it.
    _, pos, _, refs, *_, info, _ = calls.lines(Regions([calls.span])).fields("\t", 9)
    is_deep = info.tagged("DP").numbers() >= least_depth
    starts = pos.numbers().astype(np.int64)[is_deep] - 1
    covered |= Regions.on_contig(calls.contig, starts, starts + refs.lengths[is_deep])
    return (covered & calls.owned) - calls.cohort.ploidies[0].absent


class BedWriter:
    """Takes regions in order, and joins those that touch."""

    def __init__(self, handle: BinaryIO, reference: Reference) -> None:
        self._handle, self._names = handle, reference.names
        self._held = Regions().table()  # the last interval, which the next regions may lengthen

    def add(self, regions: Regions) -> None:
        if regions:
            table = (Regions(self._held) | regions).table()
            self._write(table[:-1])
            self._held = table[-1:]

    def finish(self) -> None:
        self._write(self._held)

    def _write(self, table: Array) -> None:
        contigs, places = np.unique(table[:, 0], return_inverse=True)
        names = Text.of(self._names[contig] for contig in contigs.tolist())[places]
        starts, ends = numerals(table[:, 1]), numerals(table[:, 2])
        self._handle.write(concat(names, "\t", starts, "\t", ends, "\n").tobytes())


@contextmanager
def bed_writer(path: Path, reference: Reference, inputs: Inputs) -> Iterator[BedWriter]:
    with staged(path, inputs) as partial, partial.open("wb") as handle:
        writer = BedWriter(handle, reference)
        yield writer
        writer.finish()
