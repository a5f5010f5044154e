"""Quality-aware banded alignment of many reads to one haplotype (Viterbi, affine gaps)."""

from bcaller.native.jit import Array, helper
from bcaller.native.lanes import INFINITE, LANES, add, least, load, repeat, store, unless_equal

# The planes of a `sheet`, an int16 array [group of reads, row, plane, lane]. A read's bases are
# in consecutive rows. START is the cost of beginning at a row, and STOP of ending after it.
BASE, MISMATCH, START, STOP = range(4)
PLANES = 4
# The planes of a haplotype, an int16 array [position, plane].
LETTER, GAP_OPEN, GAP_EXTEND = range(3)


@helper
def align_sheet(
    sheet: Array, haplotype: Array, first: int, width: int, scratch: Array, costs: Array
) -> None:
    """Fill `costs` with each read's cheapest alignment.

    Row r may face haplotype positions first + r up to first + r + width. A gap is charged at the
    rates of the position that it deletes or follows. `scratch` holds 2 * (width + 1) vectors.
    """
    rows, never = sheet.shape[1], repeat(INFINITE)
    for group in range(len(sheet)):
        for diagonal in range(2 * width + 2):
            store(scratch, diagonal, never)
        best = never
        for row in range(rows):
            at = (group * rows + row) * PLANES
            base, mismatch = load(sheet, at + BASE), load(sheet, at + MISMATCH)
            start = load(sheet, at + START)
            above, left, deleting, row_best = load(scratch, 0), never, never, never
            for diagonal in range(width):
                position = (
                    first + row + diagonal
                ) & 0xFFFFFFFF  # tells the compiler it is positive
                opening = repeat(haplotype[position, GAP_OPEN])
                extending = repeat(haplotype[position, GAP_EXTEND])
                letter = repeat(haplotype[position, LETTER])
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
            best = least(best, add(row_best, load(sheet, at + STOP)))
        store(costs, group, best)


@helper
def clear_sheet(sheet: Array) -> None:
    for vector in range(sheet.size // LANES):
        store(sheet, vector, repeat(INFINITE))
