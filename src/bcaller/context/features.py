"""The numbers that a model takes: bases, repeat structure and the call's facts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcaller.context.examples import Examples, no_change
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, helper, kernel

NEAR_BASES = 12  # on each side, trees see so many bases one by one; the rest only as structure
_UNITS = 6
_WINDOW = 12
# For each unit: the repeat that starts at the call, the one that ends there, and the longest.
_RIGHT, _LEFT, _LONGEST, _COMPOSITION = 0, _UNITS, 2 * _UNITS, 3 * _UNITS
_CHANGE = _COMPOSITION + 8
STRUCTURE = _CHANGE + 8


def one_hot(examples: Examples) -> Array:
    return np.eye(N + 1, N, dtype=np.float32)[examples.bases].reshape(len(examples), -1)


def tree_features(examples: Examples, facts: Sequence[str]) -> Array:
    near = examples.trimmed(NEAR_BASES, NEAR_BASES).bases
    values = np.empty((len(examples), STRUCTURE + near.shape[1] + len(facts)), np.float32)
    # The call's own bases are one of its facts.
    values[:, :STRUCTURE] = structure(
        examples if facts else replace(examples, change=no_change(len(examples)))
    )
    values[:, STRUCTURE : STRUCTURE + near.shape[1]] = near
    for column, name in enumerate(facts, STRUCTURE + near.shape[1]):
        values[:, column] = examples.facts[name]
    return values


def tree_feature_types(flanks: tuple[int, int], facts: int) -> list[str]:
    return ["q"] * STRUCTURE + ["c"] * sum(min(each, NEAR_BASES) for each in flanks) + ["q"] * facts


def homopolymer_length(examples: Examples) -> Array:
    """Of the run that follows the call, or precedes it if there is no right flank."""
    return structure(examples)[:, _RIGHT if examples.flanks[1] else _LEFT]


def structure(examples: Examples) -> Array:
    return _structure(examples.bases, examples.flanks[0], np.ascontiguousarray(examples.change))


@helper
def _periodic(bases: Array, start: int, step: int, unit: int) -> int:
    """How many bases from `start` on, in the direction of `step`, repeat their first `unit`."""
    length, at = 0, start
    while 0 <= at < len(bases) and bases[at] != N:
        if length >= unit and bases[at] != bases[at - step * unit]:
            break
        length, at = length + 1, at + step
    return length


@helper
def _describe_change(bases: Array, middle: int, change: Array, out: Array) -> None:
    """How the call's own bases relate to the repeat that it lies in."""
    size = 0
    while size < len(change) and change[size] != N:
        size += 1
    unit = 1
    while unit < size and _periodic(change, 0, 1, unit) < size:
        unit += 1
    if 2 * unit > size:
        unit = max(size, 1)
    exact = rough = misses = 0
    while size and middle + rough < len(bases):
        misses += bases[middle + rough] != change[rough % unit]
        if misses > 2:
            break
        exact, rough = exact + (misses == 0), rough + 1
    following = _periodic(bases, middle + exact, 1, unit)
    strong = 0
    for base in change[:size]:
        strong += base == 1 or base == 2
    out[0], out[1], out[2], out[3] = unit, exact, exact / unit, rough
    out[4], out[5], out[6], out[7] = following, size / unit, strong / max(size, 1), change[0]


@kernel
def _structure(contexts: Array, middle: int, changes: Array) -> Array:
    result = np.zeros((len(contexts), STRUCTURE), np.float32)
    seen = np.full(64, -1, np.int64)
    for row in range(len(contexts)):
        bases, out = contexts[row], result[row]
        for unit in range(1, _UNITS + 1):
            out[_RIGHT + unit - 1] = _periodic(bases, middle, 1, unit)
            out[_LEFT + unit - 1] = _periodic(bases, middle - 1, -1, unit)
            run = longest = 0
            for at in range(unit, len(bases)):
                run = (run + 1) * ((bases[at] == bases[at - unit]) & (bases[at] != N))
                longest = max(longest, run)
            out[_LONGEST + unit - 1] = longest
        for side, (start, end) in enumerate(((0, middle), (middle, len(bases)))):
            counts, triplet = out[_COMPOSITION + 4 * side :], 0
            for at in range(start, end):
                base = bases[at] & 3
                triplet = (triplet << 2 | base) & 63
                strong, near = base == 1 or base == 2, abs(2 * (at - middle) + 1) < 2 * _WINDOW
                counts[0], counts[1] = counts[0] + strong, counts[1] + (strong & near)
                counts[2] += at > start and bases[at] == bases[at - 1]
                if at >= start + 2:
                    counts[3] += seen[triplet] != 2 * row + side  # distinct triplets
                    seen[triplet] = 2 * row + side
        _describe_change(bases, middle, changes[row], out[_CHANGE:])
    return result
