"""Soft clips that no short indel explains, and the piles that they form."""

import numpy as np

from bcaller.formats.tables.records import take
from bcaller.haplotypes.candidates import Search
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel, signed
from bcaller.pileup.alignments import Alignments, base_at, own_clips, quality_at
from bcaller.pileup.columns import Columns, depth_at
from bcaller.pileup.indels import GOOD_QUALITY
from bcaller.pileup.windows import Pileup

CLIP = np.dtype(
    [
        ("key", np.int64),  # equal in a pile: the position, the side and the first bases
        ("position", np.int32),  # between the aligned bases and the clip
        ("read", np.int32),
        ("query", np.int32),  # of the clipped base beside them
        ("length", np.int32),
        ("step", np.int8),  # 1 if the clip follows the aligned bases, -1 if it leads them
    ],
    align=True,
)
_KEY_BASES = 8
_LOOKED_AT, _GOOD_BASES = 16, 10  # a clip of poor bases is the read's own failing
_HAPLOTYPE_SHARE = 0.24  # of the reads that a copy would give
_RARE_SHARE = 0.2  # of the share that a plain indel needs
_PILE_SHARE = 0.6  # of a haplotype's support: its reads are clipped in several places
_DEEP = 100
_NEARBY, _OWN_PILES = 600, 4  # one allele may make so many piles
_OVER_BACKGROUND = 4  # set on the amplified HiSeq X reads of benchmarks/low_frequency.py
_BREAKPOINT_SHARE = 0.06


def list_clips(pileup: Pileup) -> Array:
    """Sorted by key."""
    clips = _list_clips(pileup.alignments, pileup.events)
    return take(clips, np.argsort(clips["key"], kind="stable"))


@helper
def _describe(clip: Record, data: Array, read: Record) -> bool:
    """Fill in the key. Returns whether the clip has enough good bases."""
    code = good = 0
    for index in range(min(clip["length"], _LOOKED_AT)):
        query = clip["query"] + clip["step"] * index
        good += quality_at(data, read, query) >= GOOD_QUALITY
        code = code << 3 | base_at(data, read, query) if index < _KEY_BASES else code
    clip["key"] = signed(clip["position"]) << 32 | (clip["step"] > 0) << 31 | code
    return good >= _GOOD_BASES


@inline
def _is_rescued(events: Array, read: Record) -> bool:
    is_rescued = False
    for index in range(read["first_event"], read["end_event"]):
        is_rescued |= events[index]["clipped"]
    return is_rescued


@kernel
def _list_clips(alignments: Alignments, events: Array) -> Array:
    (data, reads, segments), count = alignments, 0
    clips = np.empty(2 * len(reads), CLIP)
    for index in range(len(reads)):
        read = reads[index]
        before, after = own_clips(segments, read)
        if max(before, after) < _GOOD_BASES or _is_rescued(events, read):
            continue
        for step in (-1, 1):
            clip = clips[count]
            clip["read"], clip["step"], clip["length"] = index, step, after if step > 0 else before
            clip["position"] = read["end"] if step > 0 else read["start"]
            clip["query"] = read["length"] - after if step > 0 else before - 1
            count += _describe(clip, data, read)
    return clips[:count]


@inline
def pile_end(clips: Array, first: int) -> int:
    end = first + 1
    while end < len(clips) and clips[end]["key"] == clips[first]["key"]:
        end += 1
    return end


@inline
def first_clip_from(clips: Array, position: int) -> int:
    low, high = 0, len(clips)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if clips[middle]["position"] < position else (low, middle)
    return low


@inline
def _depth_beside(columns: Columns, clip: Record) -> int:
    return depth_at(columns, clip["position"] - (clip["step"] > 0))


@inline
def _seeks_rare(search: Search) -> bool:
    return _RARE_SHARE * search.plain_indel_share < _HAPLOTYPE_SHARE * search.share


@inline
def least_support(depth: int, search: Search) -> float:
    """The reads that make a haplotype worth having."""
    share = min(_HAPLOTYPE_SHARE * search.share, _RARE_SHARE * search.plain_indel_share)
    return max(share * depth, 2 if depth < _DEEP else 3)


@allocating
def least_for_new(clips: Array, position: int, depth: int, search: Search) -> float:
    """The same, for one with an allele that only assembly shows.

    Amplification copies a chimeric molecule many times, and its reads then look like those of a
    rare allele. So a rare one must stand well above the other piles nearby.
    """
    if not _seeks_rare(search):
        return least_support(depth, search)
    first, sizes = first_clip_from(clips, position - _NEARBY), np.ones(_OWN_PILES + 1, np.int64)
    while first < len(clips) and clips[first]["position"] < position + _NEARBY:
        size = pile_end(clips, first) - first
        first += size
        for rank in range(len(sizes)):  # keeps the largest, in falling order
            sizes[rank], size = max(sizes[rank], size), min(sizes[rank], size)
    background = min(_OVER_BACKGROUND * sizes[_OWN_PILES], _HAPLOTYPE_SHARE * depth)
    return max(least_support(depth, search), background)


@allocating
def is_worth_assembling(clips: Array, first: int, columns: Columns, search: Search) -> bool:
    size, depth = pile_end(clips, first) - first, _depth_beside(columns, clips[first])
    least = least_for_new(clips, clips[first]["position"], depth, search) if size > 1 else np.inf
    return size >= _PILE_SHARE * least


@kernel
def find_breakpoints(clips: Array, is_explained: Array, columns: Columns) -> Array:
    """The positions of piles whose reads fit no haplotype."""
    positions, count, first = np.empty(len(clips), np.int64), 0, 0
    while first < len(clips):
        end, unexplained = pile_end(clips, first), 0
        for index in range(first, end):
            unexplained += not is_explained[clips[index]["read"], signed(clips[index]["step"] > 0)]
        positions[count] = clips[first]["position"]
        count += unexplained >= max(_BREAKPOINT_SHARE * _depth_beside(columns, clips[first]), 2)
        first = end
    return positions[:count]
