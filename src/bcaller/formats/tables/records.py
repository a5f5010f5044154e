"""Arrays of records, moved as bytes: numpy copies them field by field, several times slower."""

from collections.abc import Sequence

import numpy as np

from bcaller.native.jit import Array


def take(records: Array, chosen: Array) -> Array:
    """records[chosen]"""
    return _opaque(records)[chosen].view(records.dtype)


def joined(parts: Sequence[Array], dtype: np.dtype[np.void]) -> Array:
    return np.concatenate([_opaque(each) for each in (np.empty(0, dtype), *parts)]).view(dtype)


def _opaque(records: Array) -> Array:
    return records.view(f"V{records.itemsize}")
