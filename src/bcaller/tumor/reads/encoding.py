"""Real reads as columns. What is doubtful or inherited is written as the reference."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE, SHORT_LENGTH, set_allele, snp_key
from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed
from bcaller.pileup.alignments import Alignments, base_at, quality_at
from bcaller.tumor.reads.columns import BLANK, COLUMNS, GAP, MAX_INDEL, aligned, inserted

EDGE = 5  # aligned bases at each end, where an indel or adapter shows as mismatches


class Masks(NamedTuple):
    bases: Array  # of the reference
    origin: int
    germline: Array  # sorted keys
    min_quality: int


@inline
def _is_germline(masks: Masks, key: int) -> bool:
    at = np.searchsorted(masks.germline, key)
    return bool(at < len(masks.germline) and masks.germline[at] == key)


@helper
def _is_mutation(
    data: Array,
    read: Record,
    before: Record,
    after: Record,
    masks: Masks,
    allele: Record,
    added: Array,
) -> bool:
    """Whether to believe the indel between two segments."""
    first, deleted = (
        before["query"] + before["end"] - before["start"],
        after["start"] - before["end"],
    )
    size = after["query"] - first
    if max(size, deleted) > MAX_INDEL:
        return False
    for query in range(first - 1, after["query"] + 1):
        if quality_at(data, read, query) < masks.min_quality:
            return False
    for index in range(size):
        added[index] = base_at(data, read, first + index)
    plain = set_allele(
        allele, masks.bases, masks.origin, signed(before["end"]), deleted, added[:size]
    )
    return plain and not _is_germline(masks, allele["key"])


@helper
def _columns(
    alignments: Alignments, read: Record, masks: Masks, line: Array, allele: Record, added: Array
) -> int:
    """All of a read's columns. Clipped bases have none, nor has a skipped stretch."""
    data, _, segments = alignments
    final, filled = segments[read["end_segment"] - 1], 0
    inner = (
        segments[read["first_segment"]]["query"] + EDGE,
        final["query"] + final["end"] - final["start"] - EDGE,
    )
    for index in range(read["first_segment"], read["end_segment"]):
        segment = segments[index]
        if segment["joined"]:
            before = segments[index - 1]
            first = before["query"] + before["end"] - before["start"]
            believed = inner[0] <= first and segment["query"] <= inner[1]
            believed = believed and _is_mutation(data, read, before, segment, masks, allele, added)
            for each in range(segment["query"] - first if believed else 0):
                line[filled], filled = inserted(added[each]), filled + 1
            for position in range(before["end"], segment["start"]):
                base = masks.bases[position - masks.origin]
                line[filled], filled = aligned(base, GAP if believed else base), filled + 1
        for position in range(segment["start"], segment["end"]):
            query, base = (
                segment["query"] + position - segment["start"],
                signed(masks.bases[position - masks.origin]),
            )
            shown = base_at(data, read, query)
            if shown != base and (
                shown == N
                or not inner[0] <= query < inner[1]
                or quality_at(data, read, query) < masks.min_quality
                or _is_germline(masks, snp_key(position, shown))
            ):
                shown = base
            line[filled], filled = aligned(base, shown), filled + 1
    return filled


@kernel
def encode_reads(alignments: Alignments, chosen: Array, masks: Masks) -> Array:
    """Each chosen read's first columns as sequenced, along the reference; blanks fill the left."""
    result, longest = np.full((len(chosen), COLUMNS), BLANK, np.uint8), 0
    for index in chosen:
        read = alignments.reads[index]
        longest = max(
            longest, read["length"] + SHORT_LENGTH * (read["end_segment"] - read["first_segment"])
        )
    line, allele, added = (
        np.empty(longest, np.uint8),
        np.zeros(1, ALLELE),
        np.empty(SHORT_LENGTH, np.uint8),
    )
    for row, index in enumerate(chosen):
        read = alignments.reads[index]
        filled = _columns(alignments, read, masks, line, allele[0], added)
        count = min(filled, COLUMNS)
        first = filled - count if read["kind"] & 1 else 0
        for column in range(count):
            result[row, COLUMNS - count + column] = line[first + column]
    return result
