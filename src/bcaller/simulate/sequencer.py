"""Read both ends of fragments, with binned qualities that tell the truth about errors."""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, helper, kernel
from bcaller.simulate.alignment import align
from bcaller.simulate.chance import draw, kernel_state
from bcaller.simulate.molecules import Haplotype, copy_fragment

QUALITIES = np.array([37, 25, 11], np.uint8)
# The share of bases below the top quality, at the first and last cycle of an average read.
FIRST_POOR, LAST_POOR = 0.03, 0.12
WORST_SHARE = 0.4  # of those

_BITS = 24
_MASK = (1 << _BITS) - 1
_ERROR_LIMITS = (10 ** (QUALITIES / -10) * _MASK).astype(np.int64)


class Pairs(NamedTuple):
    """Each array is indexed by pair, then by mate: 0 on the forward strand and 1 on the reverse."""

    bases: Array
    qualities: Array
    cigars: Array  # BAM operations, of which `operations` are used
    operations: Array
    starts: Array  # in the reference window
    ends: Array
    edits: Array
    fragments: Array  # which of those given each pair is from; not indexed by mate


def sequence(
    random: np.random.Generator,
    window: Array,
    haplotype: Haplotype,
    starts: Array,
    lengths: Array,
    read_length: int,
) -> Pairs:
    """Aligned pairs from the fragments at `starts`, less those that meet an N."""
    shape = (len(starts), 2)
    pairs = Pairs(
        np.empty((*shape, read_length), np.uint8),
        np.empty((*shape, read_length), np.uint8),
        np.empty((*shape, read_length), np.uint32),
        *(np.zeros(size, np.int64) for size in [shape] * 4 + [shape[:1]]),
    )
    cycles = FIRST_POOR + (LAST_POOR - FIRST_POOR) * np.linspace(0, 1, read_length) ** 2
    poor = np.array([cycles, cycles[::-1]]) * _MASK
    noise = random.gamma(2, 1 / 2, shape)  # some clusters are dimmer than others
    count = _sequence(pairs, window, haplotype, starts, lengths, poor, noise, kernel_state(random))
    return Pairs(*(column[:count] for column in pairs))


@kernel
def _sequence(
    pairs: Pairs,
    window: Array,
    haplotype: Haplotype,
    starts: Array,
    lengths: Array,
    poor: Array,
    noise: Array,
    state: Array,
) -> int:
    read_length = poor.shape[1]
    longest = read_length
    for length in lengths:
        longest = max(longest, length)
    fragment, fragment_places = np.empty(longest, np.uint8), np.empty(longest, np.int32)
    places = np.empty(read_length, np.int32)
    count = 0
    for row in range(len(starts)):
        start, length, stop = starts[row], lengths[row], len(haplotype.bases)
        size = copy_fragment(fragment[:length], fragment_places, haplotype, start, stop, state)
        if size < length:
            continue
        pairs.fragments[count] = row
        for mate in range(2):
            bases, skipped = pairs.bases[count, mate], mate * (length - read_length)
            for index in range(read_length):
                source = np.uint64(skipped + index)
                bases[index], places[index] = fragment[source], fragment_places[source]
            _misread(bases, pairs.qualities[count, mate], poor[mate], noise[row, mate], state)
            (
                pairs.operations[count, mate],
                pairs.starts[count, mate],
                pairs.ends[count, mate],
                pairs.edits[count, mate],
            ) = align(bases, places, window, pairs.cigars[count, mate])
        count += pairs.operations[count, 0] > 0 and pairs.operations[count, 1] > 0
    return count


@helper
def _misread(bases: Array, qualities: Array, poor: Array, noise: float, state: Array) -> None:
    for index in range(len(bases)):
        bits, limit = draw(state), poor[index] * noise
        chance = bits & _MASK
        level = np.uint64((chance < limit) + (chance < WORST_SHARE * limit))
        qualities[index] = QUALITIES[level]
        if bits >> _BITS & _MASK < _ERROR_LIMITS[level]:
            bases[index] ^= 1 + (bits >> 2 * _BITS) % 3
