"""Group alleles from any number of inputs, in any order, by place, through a scratch file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

import deflate
import numpy as np

from bcaller.native.jit import Array

CELL = 1 << 20  # bases; this much of the reference, and of its alleles, is in memory at once


def by_cell(positions: Array) -> Iterator[Array]:
    """The rows that lie in each cell."""
    cells = positions // CELL
    order = np.argsort(cells, kind="stable")
    edges = [0, *np.flatnonzero(np.diff(cells[order])) + 1, len(order)] if len(order) else []
    return (order[first:last] for first, last in pairwise(edges))


class Sorter:
    """Several sorters may share one scratch file."""

    def __init__(self, scratch: BinaryIO, dtype: np.dtype[np.void], compress: bool = False) -> None:
        self._scratch, self._dtype, self._compress = scratch, dtype, compress
        self._runs: dict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)
        self.added = 0

    def add(self, contig: int, records: Array) -> None:
        for rows in by_cell(records["position"]):
            run = records.take(rows)
            data = run.view(np.uint8).data
            offset = self._scratch.seek(0, os.SEEK_END)
            size = self._scratch.write(deflate.zlib_compress(data, 1) if self._compress else data)
            self._runs[contig, int(run["position"][0]) // CELL].append((offset, size, len(data)))
            self.added += len(run)

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Each cell in order: its contig, and its records as they were added."""
        for (contig, _), runs in sorted(self._runs.items()):
            data = bytearray()
            for offset, size, whole_size in runs:
                self._scratch.seek(offset)
                run = self._scratch.read(size)
                data += deflate.zlib_decompress(run, whole_size) if self._compress else run
            yield contig, np.frombuffer(data, self._dtype)
