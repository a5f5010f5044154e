"""Soft clips that no short indel explains, and the piles that they form."""

import numpy as np

from bcaller.formats.tables.records import take
from bcaller.haplotypes.candidates import Search
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed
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
def least_support(depth: int, search: Search) -> float:
    """The reads that make a haplotype worth having."""
    share = min(_HAPLOTYPE_SHARE * search.share, _RARE_SHARE * search.plain_indel_share)
    return max(share * depth, 2 if depth < _DEEP else 3)


@inline
def is_worth_assembling(pile: Array, columns: Columns, search: Search) -> bool:
    return len(pile) >= least_support(int(_PILE_SHARE * _depth_beside(columns, pile[0])), search)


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
