"""Calls as the models see them, whatever file they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.tables.text import Text
from bcaller.native.jit import Array

CHANGE_BASES = 16  # of the bases that a call inserts, deletes or substitutes, so many are kept
_LETTERS = np.frombuffer(BASES.encode(), np.uint8)


@dataclass(frozen=True)
class Examples:
    """Bases are codes. The left flank ends with the base at POS, and the right one follows it."""

    left: Array
    right: Array
    change: Array  # padded with N
    facts: Mapping[str, Array] = field(default_factory=dict)  # NaN where a call lacks one
    wrong: Array | None = None
    places: Array | None = None  # contig << 32 | position

    def __len__(self) -> int:
        return len(self.left)

    def take(self, rows: Any) -> "Examples":
        wrong, places = (None if each is None else each[rows] for each in (self.wrong, self.places))
        facts = {name: values[rows] for name, values in self.facts.items()}
        return Examples(self.left[rows], self.right[rows], self.change[rows], facts, wrong, places)

    @property
    def labels(self) -> Array:
        assert self.wrong is not None
        return self.wrong

    @property
    def flanks(self) -> tuple[int, int]:
        return self.left.shape[1], self.right.shape[1]

    @property
    def bases(self) -> Array:
        return np.hstack([self.left, self.right])

    def trimmed(self, left: int, right: int) -> "Examples":
        """With no more than so many bases on each side."""
        first = max(self.flanks[0] - left, 0)
        return replace(self, left=self.left[:, first:], right=self.right[:, :right])

    def groups(self) -> Array:
        """A number for each distinct context, in alphabetical order."""
        bases = np.ascontiguousarray(self.bases)
        return np.unique(bases.view(f"V{bases.shape[1]}")[:, 0], return_inverse=True)[1]


def no_change(rows: int) -> Array:
    return np.full((rows, CHANGE_BASES), N, np.uint8)


def spelled(bases: Array) -> list[str]:
    return Text.packed(_LETTERS[bases].ravel(), np.full(len(bases), bases.shape[1])).tolist()


def pooled(parts: Sequence[Examples]) -> Examples:
    """All the parts' rows, with the flanks and the facts that all of them have."""
    flanks = np.min([part.flanks for part in parts], axis=0)
    parts = [part.trimmed(*flanks) for part in parts]

    def joined(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if any(each is None for each in arrays) else np.concatenate(arrays)

    names = [name for name in parts[0].facts if all(name in part.facts for part in parts)]
    facts = {name: np.concatenate([part.facts[name] for part in parts]) for name in names}
    bases = joined("left"), joined("right"), joined("change")
    return Examples(*bases, facts, joined("wrong"), joined("places"))
