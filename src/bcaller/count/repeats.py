"""Short tandem repeats, where polymerases slip and where most true indels lie."""

import numpy as np

from bcaller.formats.alleles import Allele, inserted_base, is_indel
from bcaller.formats.reference import N
from bcaller.jit import Array, helper

MAX_UNIT = 6
MAX_COPIES = 24  # longer repeats are classed with these


@helper
def find_repeats(bases: Array, units: Array, copies: Array) -> None:
    """For each base, the unit length and whole copies of the longest repeat that holds it."""
    for index in range(len(bases)):
        units[index], copies[index] = 1, 1
    for unit in range(1, MAX_UNIT + 1):
        run = 0  # bases in a row that equal the one a unit earlier
        for index in range(unit, len(bases) + 1):
            if index < len(bases) and bases[index] == bases[index - unit] and bases[index] != N:
                run += 1
                continue
            if run >= unit:
                whole = min(run // unit + 1, MAX_COPIES)
                for inside in range(index - run - unit, index):
                    if whole > copies[inside]:
                        units[inside], copies[inside] = unit, whole
            run = 0


@helper
def repeat_unit(allele: Allele, bases: Array, origin: int) -> int:
    """The length of the shortest unit that an indel's own bases repeat; 0 for other alleles."""
    if not is_indel(allele):
        return 0
    size, first = allele["deleted"] + allele["inserted"], allele["position"] - origin
    for unit in range(1, size):
        periodic = size % unit == 0
        index = unit
        while periodic and index < size:
            if allele["deleted"]:
                periodic = bases[first + index] == bases[first + index - unit]
            else:
                periodic = inserted_base(allele, index) == inserted_base(allele, index - unit)
            index += 1
        if periodic:
            return unit
    return size


def indel_heterozygosity(unit: Array, length: Array) -> Array:
    """How often a person is heterozygous for some indel in a repeat of `length` bases.

    A smooth curve through human rates: 3e-5 outside repeats, 0.03 at ten of one base, and
    saturating in long microsatellites.
    """
    unit = np.maximum(unit, 1.0)
    repeated = np.maximum(length - unit, 0.0)
    return np.minimum(3e-5 * np.exp(0.75 * unit**-0.35 * repeated), 0.4)
