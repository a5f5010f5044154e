"""Describe each window by its sequence and annotation, for its rate to be learned from."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array
from bcaller.prior.survey import Block

FLANK = 5000  # bases on each side of a window that count as its surroundings
# By the length of its unit, the fewest bases that make a tandem repeat.
REPEAT_LENGTHS = {1: 6, 2: 8, 3: 9, 4: 12}
# A triplet and its reverse complement are one class, named by the one with A or C in the middle.
TRIPLETS = ["".join(letters) for letters in product("ACGT", "AC", "ACGT")]
_C, _G = 1, 2
_IS_GC = np.array([triplet[1] == "C" for triplet in TRIPLETS])
_IS_CPG = np.array([triplet[1:] == "CG" for triplet in TRIPLETS])


def _triplet_classes() -> Array:
    """Triplets with an N are one more class."""
    classes = np.full((5, 5, 5), len(TRIPLETS), np.uint8)
    for number, triplet in enumerate(TRIPLETS):
        codes = np.array([BASES.index(letter) for letter in triplet])
        classes[*codes] = classes[*(3 - codes[::-1])] = number
    return classes.ravel()


_CLASSES = _triplet_classes()


def feature_names(annotations: Sequence[str]) -> list[str]:
    return [
        *TRIPLETS,
        *("GC", "CpG", "GC nearby"),
        *(f"repeats of {unit}" for unit in REPEAT_LENGTHS),
        *(f"{name}{where}" for name in annotations for where in ("", " nearby")),
    ]


def describe(block: Block, bases: Array, annotations: Sequence[Regions]) -> Array:
    """A row of shares for each window. `bases` has one more on each side of the block's span."""
    count, length = len(block.windows), len(bases) - 2
    # Bases that no source covers go to one more window, which is then dropped.
    edges = np.concatenate([[0], np.column_stack([block.starts, block.ends]).ravel(), [length]])
    owners = np.full(len(edges) - 1, count)
    owners[1::2] = block.owners
    owners = owners.repeat(np.diff(edges))
    sizes = np.bincount(block.owners, block.ends - block.starts)

    width = len(TRIPLETS) + 1
    slots = owners * width + _CLASSES.take(bases[:-2] * 25 + bases[1:-1] * 5 + bases[2:])
    counts = np.bincount(slots, minlength=(count + 1) * width).reshape(-1, width)[:-1, :-1]
    triplets = counts / sizes[:, None]
    columns = [triplets, triplets[:, _IS_GC].sum(axis=1), triplets[:, _IS_CPG].sum(axis=1)]

    # The surroundings stop at the block's edges, which lie on a fixed grid.
    own = bases[1:-1]
    lows = np.maximum(block.windows["start"].astype(np.int64) - block.span.start - FLANK, 0)
    highs = np.minimum(block.windows["end"].astype(np.int64) - block.span.start + FLANK, length)
    strong, unknown = (
        np.diff(np.searchsorted(np.flatnonzero(marked), [lows, highs]), axis=0)[0]
        for marked in ((own == _C) | (own == _G), own == N)
    )
    columns.append(strong / np.maximum(highs - lows - unknown, 1))
    for unit, least in REPEAT_LENGTHS.items():
        starts = _repeat_starts(own, unit, least)
        columns.append(np.bincount(owners[starts], minlength=count + 1)[:-1] / sizes)
    for regions in annotations:
        inside = _overlaps(regions, block.span, block.starts, block.ends)
        columns.append(np.bincount(block.owners, inside) / sizes)
        columns.append(_overlaps(regions, block.span, lows, highs) / (highs - lows))
    return np.column_stack(columns).astype(np.float32)


def _repeat_starts(bases: Array, unit: int, length: int) -> Array:
    """The places from which `length` bases repeat one unit."""
    matches = (bases[unit:] == bases[:-unit]) & (bases[unit:] != N)
    for _ in range(length - unit - 1):
        matches = matches[:-1] & matches[1:]
    return np.flatnonzero(matches)


def _overlaps(regions: Regions, span: Span, starts: Array, ends: Array) -> Array:
    """The bases of `regions` in each interval, whose ends are counted from the span's start."""
    edges = np.append(0, regions.within(span).table()[:, 1:] - span.start)
    so_far = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2)))
    return np.interp(ends, edges, so_far) - np.interp(starts, edges, so_far)
