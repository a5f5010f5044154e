"""Where matching reads do not show that a sample is the reference."""

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, helper, inline, kernel
from bcaller.native.memory import load_uint64
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns

_AROUND_BREAKPOINT = 10
_STRIDE, _LONGEST_UNIT = 32, 48  # repeats are sought at every so many bases
_LONG_REPEAT, _REACH = 60, 600  # most reads over a shorter one span it
_MISMATCH, _DROP = 4, 12  # a repeat goes on through a few differences
_FLANK = 3
_SPANNING_CONFIDENCE = 3 * CONFIDENCE_SCALE


@inline
def _limit(columns: Columns, start: int, end: int, most: int) -> None:
    for at in range(max(start - columns.origin, 0), min(end - columns.origin, len(columns.bases))):
        columns.confidence[at] = min(columns.confidence[at], most)


@helper
def _repeat_extent(bases: Array, start: int, step: int, unit: int) -> int:
    score = best = extent = 0
    for distance in range(_REACH):
        at = start + step * distance
        score += 1 if bases[at] == bases[at + unit] and bases[at] != N else -_MISMATCH
        if score > best:
            best, extent = score, distance + 1
        if score < best - _DROP:
            break
    return extent


@inline
def _unit_at(bases: Array, at: int) -> int:
    """The shortest by which the next 16 bases repeat, or 0."""
    first, second = load_uint64(bases, at), load_uint64(bases, at + 8)
    for unit in range(1, _LONGEST_UNIT + 1):
        if load_uint64(bases, at + unit) == first and load_uint64(bases, at + unit + 8) == second:
            return unit
    return 0


@kernel
def limit_confidence(
    columns: Columns, reads: Array, breakpoints: Array, start: int, end: int
) -> None:
    """Lower `confidence` in [start, end): at breakpoints, and in long repeats.

    Only a read that spans a repeat shows its length.
    """
    for position in breakpoints:
        _limit(columns, position - _AROUND_BREAKPOINT, position + _AROUND_BREAKPOINT, 0)
    bases, origin, first_read = columns.bases, columns.origin, 0
    for position in range((start - _REACH) // _STRIDE * _STRIDE, end + _REACH, _STRIDE):
        unit = _unit_at(bases, position - origin)
        if not unit:
            continue
        low = position - _repeat_extent(bases, position - origin - 1, -1, unit)
        high = position + _repeat_extent(bases, position - origin, 1, unit) + unit
        if high - low < max(_LONG_REPEAT, 3 * unit):
            continue
        while first_read < len(reads) and reads[first_read]["end"] < position:
            first_read += 1
        spanning = 0
        for read in reads[first_read:]:
            if read["start"] > low - _FLANK:
                break
            spanning += read["end"] >= high + _FLANK
        _limit(columns, low, high, spanning * _SPANNING_CONFIDENCE)
