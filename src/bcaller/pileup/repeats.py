"""Short tandem repeats, where polymerases slip and where most true indels lie."""

import numpy as np

from bcaller.formats.genome.alleles import Allele, inserted_base, is_indel, is_snp, repeat_end
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, Record, helper, inline, signed, unsigned

SNP_RATE = 1e-3 / 3  # how often a person is heterozygous for a given SNP
# The same for an indel outside repeats; the growth of its logarithm with each base of a repeat; the
# power by which a longer unit slows that; and its ceiling. From benchmarks/fit_constants.py.
INDEL_CURVE = (3e-5, 0.75, 0.35, 0.4)
MAX_UNIT = 6
MAX_LOOKALIKE, MAX_EXTENT = 60, 192
_LONGEST_UNIT = 255  # that a row holds
MAX_COPIES = 24  # longer repeats are classed with these


@inline
def _mark_repeat(units: Array, copies: Array, end: int, run: int, unit: int) -> None:
    whole = min(run // unit + 1, MAX_COPIES)
    for inside in range(unsigned(end - run - unit), unsigned(end)):
        if whole > copies[inside]:
            units[inside], copies[inside] = unit, whole


@inline
def _recurs(bases: Array, index: int, unit: int) -> bool:
    base = bases[unsigned(index)]
    return (base == bases[unsigned(index - unit)]) & (base != N)


@helper
def find_repeats(bases: Array, units: Array, copies: Array) -> None:
    """For each base, the unit length and whole copies of the longest repeat that holds it."""
    for index in range(len(bases)):
        units[index], copies[index] = 1, 1
    for unit in range(1, MAX_UNIT + 1):
        index = 2 * unit - 1  # a second copy cannot lie between two looks
        while index < len(bases):
            if not _recurs(bases, index, unit):
                index += unit
                continue
            start, end = index, index + 1
            while start > unit and _recurs(bases, start - 1, unit):
                start -= 1
            while end < len(bases) and _recurs(bases, end, unit):
                end += 1
            if end - start >= unit:
                _mark_repeat(units, copies, end, end - start, unit)
            index = end + unit


@helper
def _repeat_unit(allele: Allele, bases: Array, origin: int) -> int:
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


@helper
def lookalike_extent(bases: Array, start: int, step: int, shift: int) -> int:
    """How far from `start` the bases resemble those `shift` further on, a few differences aside.

    Reads that end within that stretch fit with an indel of that size nearly as well as without.
    """
    score = best = extent = 0
    for distance in range(MAX_LOOKALIKE):
        at = start + step * distance
        if min(at, at + step * shift) < 0 or max(at, at + step * shift) >= len(bases):
            break
        score += 1 if bases[at] == bases[at + step * shift] else -2
        if score > best:
            best, extent = score, distance + 1
        if score < best - 9:
            break
    return extent if best >= 4 else 0


@inline
def allele_extent(row: Record, bases: Array, origin: int) -> tuple[int, int]:
    """The stretch that a read must cross to tell an allele from the reference."""
    start = signed(row["position"])
    end = start + max(row["repeat_length"], row["deleted"])
    shift = abs(signed(row["inserted"]) - signed(row["deleted"]))
    if shift == 0:
        return start, end
    before = lookalike_extent(bases, start - 1 - origin, -1, shift)
    before = max(
        before, lookalike_extent(bases, start - 1 + shift - origin, -1, shift) - row["inserted"]
    )
    after = lookalike_extent(bases, end - origin, 1, shift)
    after = max(after, lookalike_extent(bases, end - shift - origin, 1, shift) - row["inserted"])
    return start - before, min(end + after, start + MAX_EXTENT)


@inline
def indel_heterozygosity(unit: int, length: int, curve: tuple[float, ...] = INDEL_CURVE) -> float:
    """How often a person is heterozygous for some indel in a repeat of `length` bases."""
    outside_repeats, growth, slowing, ceiling = curve
    return np.minimum(
        outside_repeats * np.exp(growth * unit**-slowing * np.maximum(length - unit, 0)), ceiling
    )


@helper
def _indel_rate(row: Record) -> float:
    """How often a person is heterozygous for this very indel: its share of its repeat's."""
    size, length = float(max(row["deleted"], row["inserted"])), signed(row["repeat_length"])
    unit = signed(row["repeat_unit"])
    if 0 < unit <= MAX_UNIT and length >= 2 * unit:
        rate = indel_heterozygosity(unit, length)
        # Long repeats are very variable, with alleles many units apart.
        return rate * 0.3 * (size / unit) ** (-1.2 if rate > 0.1 else -1.6)
    # Bases that match those beside them make an indel likelier, and new ones less so.
    homology = length - row["deleted"]
    novelty = max(row["inserted"] - homology, 0)
    return (
        indel_heterozygosity(1, 1)
        * 0.4
        * size**-1.3
        * 1.5 ** min(homology, 10)
        * 0.6 ** min(novelty, 3)
    )


@helper
def describe_repeats(rows: Array, bases: Array, origin: int) -> None:
    """Fill in each row's repeat and rate."""
    for row in rows:
        row["rate"] = SNP_RATE
        if not is_snp(row):
            row["repeat_unit"] = min(_repeat_unit(row, bases, origin), _LONGEST_UNIT)
            row["repeat_length"] = repeat_end(row, bases, origin) - row["position"]
            row["rate"] = _indel_rate(row)
