"""Short tandem repeats, where polymerases slip: in the germline and in PCR alike."""

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, kernel

LONGEST_UNIT = 6
FEWEST_COPIES = 3
FEWEST_BASES = 5
_SATURATION = 20  # copies


@kernel
def find_repeats(bases: Array) -> tuple[Array, Array]:
    """The length of the unit and the whole copies, at the base where a repeat starts; else 0.

    Where repeats of several units start together, the shortest unit is given.
    """
    periods, copies = np.zeros(len(bases), np.uint8), np.zeros(len(bases), np.uint8)
    for period in range(LONGEST_UNIT, 0, -1):
        needed = max(FEWEST_COPIES * period, FEWEST_BASES) - period
        run = 0  # of bases, from here on, that equal the one a unit further
        for index in range(len(bases) - period - 1, -1, -1):
            run = (run + 1) * (bases[np.uint64(index)] == bases[np.uint64(index + period)])
            if run >= needed and bases[index] != N:
                if index and bases[index - 1] == bases[index + period - 1]:
                    continue
                periods[index], copies[index] = period, min(run // period + 1, 255)
    return periods, copies


def instability(periods: Array, copies: Array) -> Array:
    """How readily each repeat gains or loses a unit, from 0 to 1 for the longest."""
    strength = copies * np.where(periods > 1, 1.4, 1.0)
    return np.minimum(strength / _SATURATION, 1) ** 4
