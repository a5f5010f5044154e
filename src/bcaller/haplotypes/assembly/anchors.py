"""Join a contig to the reference at both ends, which makes it a haplotype."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import MAX_DELETED, MAX_INSERTED
from bcaller.haplotypes.assembly.contigs import Contig
from bcaller.haplotypes.assembly.kmers import NOWHERE, K, Kmers, code_at, places_within
from bcaller.haplotypes.normalize import FLANK, list_differences
from bcaller.native.jit import Array, allocating, helper, signed
from bcaller.pileup.columns import Columns

_ANCHOR = K + 2  # bases that match exactly, at one place
_DISTANT_ANCHOR = 2 * K  # outside the window, where another Alu may lie
_LOOSE_END = 24  # a longer end that matches nothing is sequence from elsewhere


class Context(NamedTuple):
    """The reference around a window, as far as a deletion can reach."""

    start: int
    kmers: Kmers
    window: tuple[int, int]


@helper
def _anchor(letters: Array, contig: Contig, context: Context, step: int) -> tuple[int, int]:
    """Where the contig last lies on the reference that way: in its letters, and the position."""
    (start, end), kmers, side = context.window, context.kmers, signed(step > 0)
    for loose in range(contig.end - contig.start - _ANCHOR + 1):
        at = contig.end - _ANCHOR - loose if step > 0 else contig.start + loose
        if loose > _LOOSE_END and contig.at_edges[side]:
            return (contig.end, end) if step > 0 else (contig.start, start)
        code, checked = code_at(letters, at), _ANCHOR
        count, place = places_within(kmers, code, start - context.start, end - context.start)
        if count == 0 and loose <= _LOOSE_END:
            count, place = places_within(kmers, code, 0, len(kmers.codes))
            checked = _DISTANT_ANCHOR
        first = at + (_ANCHOR - checked) * side  # the anchor's bases, from the end inwards
        if count == 1 and contig.start <= first <= contig.end - checked:
            origin = place + first - at
            if 0 <= origin <= len(kmers.codes) - checked and (
                kmers.codes[origin] == code_at(letters, first)
                and kmers.codes[origin + checked - K] == code_at(letters, first + checked - K)
            ):
                return at + _ANCHOR * side, context.start + place + _ANCHOR * side
    return NOWHERE, NOWHERE


@allocating
def alleles_of(
    letters: Array, contig: Contig, context: Context, columns: Columns, found: Array
) -> int:
    """Fill `found` with a contig's alleles. Returns how many, or -1 if it makes no haplotype."""
    first, left = _anchor(letters, contig, context, -1)
    last, right = _anchor(letters, contig, context, 1)
    gained = last - first - (right - left)
    if (
        first == NOWHERE
        or last <= first
        or not -MAX_DELETED - FLANK < gained < MAX_INSERTED + FLANK
    ):
        return -1
    # In a tandem duplication the right anchor may lie before the left one.
    start, end = min(left, right) - FLANK, max(left, right) + FLANK
    before = columns.bases[start - columns.origin : left - columns.origin]
    after = columns.bases[right - columns.origin : end - columns.origin]
    whole = np.concatenate((before, letters[first:last], after))
    return list_differences(found, columns, start, end, whole)
