"""Where each k-mer of a sequence lies."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, allocating, inline, signed, unsigned

K = 16  # two unrelated ones match once in a thousand windows
NOWHERE = -1
_MASK = (1 << 2 * K) - 1


class Kmers(NamedTuple):
    codes: Array  # of the k-mer that begins at each place; NOWHERE if it has an N
    heads: Array  # a hash table of last places
    earlier: Array  # for each place, the one before it in its slot


@inline
def _slot(heads: Array, code: int) -> int:
    return unsigned(code * 0x9E3779B97F4A7C1 >> 36 & len(heads) - 1)


@inline
def code_at(bases: Array, start: int) -> int:
    code, seen = 0, 0
    for index in range(start, start + K):
        base = signed(bases[unsigned(index)])
        code, seen = code << 2 | base & 3, seen | base
    return NOWHERE if seen & N else code


@allocating
def index_kmers(bases: Array) -> Kmers:
    slots = 256
    while slots < len(bases):
        slots *= 2
    codes, earlier = np.full(len(bases), NOWHERE, np.int64), np.empty(len(bases), np.int32)
    heads, code, known = np.full(slots, NOWHERE, np.int32), 0, 0
    for index in range(len(bases)):
        base = signed(bases[index])
        code, known = (code << 2 | base & 3) & _MASK, (known + 1) * (base != N)
        if known >= K:
            place, slot = unsigned(index + 1 - K), _slot(heads, code)
            codes[place], earlier[place], heads[slot] = code, heads[slot], place
    return Kmers(codes, heads, earlier)


@inline
def _matching(kmers: Kmers, place: int, code: int) -> int:
    while place != NOWHERE and kmers.codes[unsigned(place)] != code:
        place = signed(kmers.earlier[unsigned(place)])
    return place


@inline
def last_place(kmers: Kmers, code: int) -> int:
    return _matching(kmers, signed(kmers.heads[_slot(kmers.heads, code)]), code)


@inline
def place_before(kmers: Kmers, place: int) -> int:
    """Of the same k-mer."""
    return _matching(kmers, signed(kmers.earlier[unsigned(place)]), kmers.codes[unsigned(place)])


@inline
def places_within(kmers: Kmers, code: int, start: int, end: int) -> tuple[int, int]:
    """How often a k-mer begins in [start, end), up to twice, and the last such place."""
    count, found, place = 0, NOWHERE, last_place(kmers, code)
    while place >= max(start, 0) and count < 2:
        if place < end:
            count, found = count + 1, max(found, place)
        place = place_before(kmers, place)
    return count, found
