"""Quality-aware banded alignment of many reads to one haplotype (Viterbi, affine gaps)."""

from bcaller.native.jit import Array, helper
from bcaller.native.lanes import INFINITE, LANES, add, least, load, repeat, store, unless_equal

# The planes of packed reads, an int16 array [group of reads, row, plane, lane]. A read's bases are
# in consecutive rows. START is the cost of beginning at a row, and STOP of ending after it.
BASE, MISMATCH, START, STOP = range(4)
PLANES = 4
# The planes of a haplotype, an int16 array [position, plane, lane] whose lanes are all alike.
LETTER, GAP_OPEN, GAP_EXTEND = range(3)
HAPLOTYPE_PLANES = 3
CLIP_COST = 40  # of keeping the aligner's soft clip: its bases may be adapter, or a chimera


@helper
def align(
    packed: Array,
    filled: Array,
    haplotype: Array,
    band: tuple[int, int],
    scratch: Array,
    costs: Array,
) -> None:
    """Fill `costs` with each read's cheapest alignment. `filled` has each group's range of rows.

    With a `band` of (first, width), row r may face haplotype positions from first + r up to
    first + r + width. A gap is charged at the rates of the position that it deletes or follows.
    `scratch` holds 2 * (width + 1) vectors.
    """
    (first, width), never = band, repeat(INFINITE)
    for group in range(len(packed)):
        for diagonal in range(2 * width + 2):
            store(scratch, diagonal, never)
        best = never
        for row in range(filled[group, 0], filled[group, 1]):
            at = (group * packed.shape[1] + row) * PLANES
            base, mismatch = load(packed, at + BASE), load(packed, at + MISMATCH)
            start = load(packed, at + START)
            above, left, deleting, row_best = load(scratch, 0), never, never, never
            for diagonal in range(width):
                facing = (first + row + diagonal) * HAPLOTYPE_PLANES
                opening, extending = (
                    load(haplotype, facing + GAP_OPEN),
                    load(haplotype, facing + GAP_EXTEND),
                )
                letter = load(haplotype, facing + LETTER)
                matching = add(least(above, start), unless_equal(base, letter, mismatch))
                above = load(scratch, 2 * diagonal + 2)
                inserting = least(
                    add(above, opening), add(load(scratch, 2 * diagonal + 3), extending)
                )
                deleting = least(add(left, opening), add(deleting, extending))
                left = least(matching, inserting)
                row_best = least(row_best, left)
                store(scratch, 2 * diagonal, least(left, deleting))
                store(scratch, 2 * diagonal + 1, inserting)
            best = least(best, add(row_best, load(packed, at + STOP)))
        store(costs, group, best)


@helper
def clear(packed: Array) -> None:
    for vector in range(packed.size // LANES):
        store(packed, vector, repeat(INFINITE))
