"""Mask amplicon primers, whose bases are the primer's and not the sample's."""

from bcaller.jit import Array, Record, helper, inline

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
def _blank(data: Array, record: Record, start: int, end: int) -> None:
    """Turn bases into N, so that realignment does not take them back as a soft clip."""
    for query in range(start, end):
        data[record["offset"] + record["sequence"] + (query >> 1)] |= 15 << (~query & 1) * 4


@helper
def mask_primers(
    data: Array, record: Record, primers: Array, segments: Array, first: int, end: int
) -> int:
    """Cut a read's segments back from any primer that it begins or ends in. Returns their new end.

    `primers` holds sorted, separate (start, end) pairs.
    """
    low, high = record["start"], record["end"]
    left, right = _primer_at(primers, low + _SLACK), _primer_at(primers, high - 1)
    if left >= 0 and low < primers[left, 1]:
        low = primers[left, 1]
    if right >= 0 and high - _SLACK <= primers[right, 1]:
        high = primers[right, 0]
    kept = first
    for index in range(first, end):
        segments[kept] = segments[index]
        segment = segments[kept]
        segment["query"] += max(low - segment["start"], 0)
        segment["start"], segment["end"] = max(segment["start"], low), min(segment["end"], high)
        segment["joined"] = segment["joined"] and kept > first
        kept += segment["start"] < segment["end"]
    if kept > first and low > record["start"]:
        _blank(data, record, 0, segments[first]["query"])
    if kept > first and high < record["end"]:
        last = segments[kept - 1]
        _blank(data, record, last["query"] + last["end"] - last["start"], record["length"])
    return kept
