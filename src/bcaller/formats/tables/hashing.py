"""64-bit hashes, which stand in for names and positions, and tables keyed by them."""

import numpy as np

from bcaller.native.jit import Array, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_int64, load_uint8

_MULTIPLIER = 0x2545F4914F6CDD1D


@inline
def mix(state: int, word: int) -> int:
    product = unsigned(state ^ word) * unsigned(_MULTIPLIER)
    product = (product ^ product >> unsigned(32)) * unsigned(_MULTIPLIER)
    return signed(product ^ product >> unsigned(29))


@helper
def hash_bytes(data: Array, start: int, end: int) -> int:
    state, tail = mix(_MULTIPLIER, end - start), 0
    while start + 8 <= end:
        state, start = mix(state, load_int64(data, start)), start + 8
    for at in range(start, end):
        tail = tail << 8 | load_uint8(data, at)
    return mix(state, tail)


@kernel
def hash_rows(data: Array, starts: Array, ends: Array) -> Array:
    hashes = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        hashes[row] = hash_bytes(data, starts[row], ends[row])
    return hashes


@inline
def table_size(entries: int) -> int:
    """A power of two that leaves a table at most half full."""
    size = 2
    while size < 2 * entries:
        size *= 2
    return size
