"""Sort alleles from any number of inputs, in any order, through a scratch file."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from bcaller.jit import Array
from bcaller.prior.schema import ENTRY

CELL = 1 << 20  # bases; this much of the reference, and of its alleles, is in memory at once


def by_cell(positions: Array) -> Iterator[Array]:
    """The rows that lie in each cell."""
    cells = positions // CELL
    order = np.argsort(cells, kind="stable")
    edges = [0, *np.flatnonzero(np.diff(cells[order])) + 1, len(order)] if len(order) else []
    return (order[first:last] for first, last in pairwise(edges))


class Sorter:
    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch
        self._runs: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        self.added = 0

    def add(self, contig: int, entries: Array) -> None:
        for rows in by_cell(entries["position"]):
            run = entries.take(rows)
            self._runs[contig, int(run["position"][0]) // CELL].append((self.added, len(run)))
            self._scratch.write(run.view(np.uint8).data)
            self.added += len(run)

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Each cell's contig and entries, by key, with each allele once."""
        for (contig, _), runs in sorted(self._runs.items()):
            data = bytearray()
            for first, count in runs:
                self._scratch.seek(first * ENTRY.itemsize)
                data += self._scratch.read(count * ENTRY.itemsize)
            yield contig, _best_of_each(np.frombuffer(data, ENTRY))


def _best_of_each(entries: Array) -> Array:
    """Of an allele's entries, keep the one with the best basis, then the largest AN, then AC.

    The choice does not depend on order or grouping, which is why merged parts equal one pass.
    """
    order = np.argsort(entries["key"], kind="stable")
    keys = entries["key"][order]
    is_last = np.append(keys[1:] != keys[:-1], True)
    repeated = ~(is_last & np.roll(is_last, 1))
    rivals = order[repeated]
    order[repeated] = rivals[
        np.lexsort([entries[name][rivals] for name in ("count", "total", "basis", "key")])
    ]
    return entries.take(order[is_last])
