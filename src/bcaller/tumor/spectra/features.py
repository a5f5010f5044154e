"""What the learners see of a spectrum: its shape, and its size."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bcaller.formats.genome.channels import INDELS, SUBSTITUTIONS
from bcaller.native.jit import Array

_SHRINKAGE = 5  # added to the total, so that one mutation in two is not a strong half
# Most channels of an exome are empty, so each is also summed with those that these make alike.
_SUBSTITUTION_GROUPS: tuple[Callable[[str], object], ...] = (
    lambda name: name[2:5],
    lambda name: name[:5],
    lambda name: name[2:],
    lambda name: (name[2:5], name[6] == "G"),
    lambda name: (name[:5], name[6] == "G"),
)
_INDEL_GROUPS: tuple[Callable[..., object], ...] = (
    lambda kind, what, size, copies: kind,
    lambda kind, what, size, copies: (kind, what),
    lambda kind, what, size, copies: (kind, size),
    lambda kind, what, size, copies: (kind, size == "1", copies > "2"),
)
_SUBSTITUTION_STEPS, _INDEL_STEPS = np.arange(2, 7.1, 0.5), np.arange(5)  # natural logs of totals


@cache
def _sums(channels: int) -> Array:
    """By channel and sum: whether it is in it. Each channel is also a sum of its own."""
    keys = [[*map(key, SUBSTITUTIONS), *[None] * len(INDELS)] for key in _SUBSTITUTION_GROUPS]
    keys += [
        [*[None] * len(SUBSTITUTIONS), *(key(*name.split(":")) for name in INDELS)]
        for key in _INDEL_GROUPS
    ]
    groups = [
        [key == wanted for key in row[:channels]]
        for row in keys
        for wanted in dict.fromkeys(row[:channels])
        if wanted is not None
    ]
    return np.unique(np.vstack([groups, np.eye(channels)]), axis=0).T.astype(np.float32)


def features(counts: Array, part: Array | None = None) -> Array:
    """With `part`, the shape is that of a subset of the mutations, and the size that of all."""
    seen = (counts if part is None else part).astype(np.float32)
    shape = np.sqrt(seen @ _sums(seen.shape[1]) / (seen.sum(axis=1, keepdims=True) + _SHRINKAGE))
    substitutions, indels = (
        np.log1p(half.sum(axis=1, keepdims=True))
        for half in np.hsplit(counts, [len(SUBSTITUTIONS)])
    )
    steps = np.tanh(2 * (substitutions - _SUBSTITUTION_STEPS)), np.tanh(2 * (indels - _INDEL_STEPS))
    return np.hstack([shape, substitutions, indels, substitutions - indels, *steps], dtype="f4")
