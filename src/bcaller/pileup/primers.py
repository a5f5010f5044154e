"""Amplicon primers, whose bases are the primer's and not the sample's.

They show no allele, but they tell where a read begins, and so whether an indel lies next to them.
"""

from bcaller.native.jit import Array, Record, inline

_SLACK = 5  # a read may begin this far outside its primer


@inline
def _primer_at(primers: Array, position: int) -> int:
    """The last primer that starts at or before `position`, or -1."""
    low, high = 0, len(primers)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if primers[middle, 0] <= position else (low, middle)
    return low - 1


@inline
def between_primers(primers: Array, start: int, end: int) -> tuple[int, int]:
    """A read's span, cut back from any primer that it begins or ends in.

    `primers` holds sorted, separate (start, end) pairs.
    """
    left, right = _primer_at(primers, start + _SLACK), _primer_at(primers, end - 1)
    if left >= 0 and start < primers[left, 1]:
        start = primers[left, 1]
    if right >= 0 and end - _SLACK <= primers[right, 1]:
        end = primers[right, 0]
    return start, end


@inline
def hidden_before(read: Record, indel: Record, repeat_end: int) -> bool:
    """Whether an indel lies in the read's masked start, wherever in its repeat it is written."""
    return read["start"] < read["inner_start"] > repeat_end - indel["deleted"]


@inline
def hidden_after(read: Record, indel: Record) -> bool:
    """The same for its masked end. Indels are left-aligned."""
    return read["end"] > read["inner_end"] < indel["position"] + indel["deleted"]
