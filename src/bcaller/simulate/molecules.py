"""A donor's haplotypes, and the fragments that a library copies from them."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import inserted_base
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, helper, kernel
from bcaller.simulate.chance import uniform
from bcaller.simulate.repeats import find_repeats, instability

INSERTED = -1
SLIPPAGE_RATE = 0.08  # of fragments, in the least stable repeat
SLIPPAGE_DELETES = 0.7


class Haplotype(NamedTuple):
    bases: Array
    places: Array  # each base's offset in the reference window, or INSERTED
    periods: Array  # of the repeat that starts at each base, or 0
    slippage: Array  # the chance of a slip there


def make_haplotype(window: Array, origin: int, alleles: Array) -> Haplotype:
    """Apply sorted alleles, which lie inside `window` and apart from each other."""
    size = len(window) + int(alleles["inserted"].sum()) - int(alleles["deleted"].sum())
    bases, places = np.empty(size, np.uint8), np.empty(size, np.int32)
    _apply(bases, places, window, origin, alleles)
    periods, copies = find_repeats(bases)
    starts = np.flatnonzero(periods)
    slippage = np.zeros(size, np.float32)
    slippage[starts] = SLIPPAGE_RATE * instability(periods[starts], copies[starts])
    return Haplotype(bases, places, periods, slippage)


@kernel
def _apply(bases: Array, places: Array, window: Array, origin: int, alleles: Array) -> None:
    size, place = 0, 0
    for row in range(len(alleles) + 1):
        stop = alleles[row]["position"] - origin if row < len(alleles) else len(window)
        while place < stop:
            bases[size], places[size] = window[place], place
            size, place = size + 1, place + 1
        if row < len(alleles):
            allele = alleles[row]
            for index in range(allele["inserted"]):
                bases[size] = inserted_base(allele, index)
                places[size] = place + index if index < allele["deleted"] else INSERTED
                size += 1
            place += allele["deleted"]


@helper
def copy_fragment(
    bases: Array, places: Array, haplotype: Haplotype, start: int, stop: int, state: Array
) -> int:
    """Copy from `start`, with slippage, until `stop` or until `bases` and `places` are full.

    Returns the copy's length, or 0 if it meets an N.
    """
    size, source = 0, start
    while size < len(bases) and source < stop:
        period = haplotype.periods[np.uint64(source)]
        if period and size and uniform(state) < haplotype.slippage[source]:
            if uniform(state) < SLIPPAGE_DELETES:
                source += period
            else:
                before, after = places[size - 1], haplotype.places[source]
                for index in range(min(period, len(bases) - size)):
                    # An extra unit puts back what a deletion here took away.
                    place = after - period + index
                    bases[size] = haplotype.bases[source + index]
                    places[size] = place if INSERTED < before < place else INSERTED
                    size += 1
                if size == len(bases):
                    break
        base = haplotype.bases[np.uint64(source)]
        if base == N:
            return 0
        bases[np.uint64(size)], places[np.uint64(size)] = base, haplotype.places[np.uint64(source)]
        size, source = size + 1, source + 1
    return size
