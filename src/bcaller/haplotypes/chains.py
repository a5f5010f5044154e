"""Cut runs of linked sites to a bounded length, the same way wherever a shard begins."""

from bcaller.native.jit import Array, helper


@helper
def cut_long_chains(positions: Array, weakness: Array, breaks: Array, cell: int, age: int) -> None:
    """Add to `breaks`, which marks the sites that begin a chain.

    A chain that entered a cell of the genome's grid `age` bases after it began, and does not end
    there by itself, is cut at its weakest link in the cell. Only nearby sites decide that.
    """
    began, first = positions[0] if len(positions) else 0, 0
    while first < len(positions):
        cell_start = positions[first] // cell * cell
        end, weakest, unbroken = first, first, began <= cell_start - age
        while end < len(positions) and positions[end] < cell_start + cell:
            if breaks[end]:
                began, unbroken = positions[end], False
            if weakness[end] > weakness[weakest]:
                weakest = end
            end += 1
        if unbroken:
            breaks[weakest] = True
        first = end
