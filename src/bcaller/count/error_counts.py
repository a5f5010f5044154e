"""Count a window's bases, mismatches and slips, for fitting error rates."""

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, kernel, signed, unsigned
from bcaller.pileup.alignments import Alignments, base_at, inner_part, quality_at
from bcaller.pileup.columns import Columns, depth_at
from bcaller.pileup.error_model import MAPPING_CAPS, ErrorModel
from bcaller.pileup.repeats import find_repeats

MAX_DEPTH = 1023
MAX_SPANNING = 4095
_CLUSTER_READS, _CLUSTER_SHARES = 3, (0.04, 0.18)  # too many for chance, too few for a heterozygote
_GOOD_BASE_COST = 36
_NEAR_INDEL = 40
_MIN_WITNESSES = 6  # fragments at a column, before it is taken to have no variant
_ANCHOR = 8  # aligners report an indel only with about this many bases on each side


@kernel
def tally_bases(
    counts: Array,
    depths: Array,
    alignments: Alignments,
    columns: Columns,
    bounds: tuple[int, int],
    model: ErrorModel,
) -> int:
    """Add to counts[quality, kind, reference, read] and the histogram of depths; return their sum.

    A base counts if the other reads there show no variant. Its own value plays no part in
    that, so the rates are not biased by it.
    """
    start, end = bounds
    allowance, total = np.full(len(columns.bases), -(1 << 20), np.int32), 0
    for position in range(start, end):
        at, depth = position - columns.origin, depth_at(columns, position)
        depths[min(depth, MAX_DEPTH)] += 1
        total += depth
        if depth >= _MIN_WITNESSES and columns.bases[at] != N:
            allowance[at] = 3 * depth
            for base in range(4):
                allowance[at] -= columns.mismatches[at, base]
    data, reads, segments = alignments
    for read in reads:
        kind, cap = read["kind"], MAPPING_CAPS[read["mapping_quality"]]
        for number in range(
            read["first_segment"],
            read["first_segment"] if read["doubtful"] else read["end_segment"],
        ):
            segment = segments[number]
            inner_start, inner_end = inner_part(segment, read)
            for position in range(max(inner_start, start), min(inner_end, end)):
                at, query = (
                    unsigned(position - columns.origin),
                    position - segment["start"] + segment["query"],
                )
                base, quality = (
                    unsigned(base_at(data, read, query)),
                    unsigned(quality_at(data, read, query)),
                )
                spare = allowance[at]
                if base != columns.bases[at]:
                    spare += min(model.base_costs[kind, base, quality], cap)
                if spare >= 0:
                    counts[quality, kind, columns.bases[at], base] += 1
    return total


def cluster_bounds(depths: Array) -> tuple[Array, Array]:
    """The fewest and the most fragments with one wrong base that make a cluster."""
    least, most = (share * depths for share in _CLUSTER_SHARES)
    return np.maximum(least, _CLUSTER_READS), most


def count_clusters(columns: Columns, events: Array, bounds: tuple[int, int]) -> int:
    """Columns where one wrong base repeats in a minority of reads, with no indel near."""
    start, end = (bound - columns.origin for bound in bounds)
    columns_of_bases = np.flatnonzero(
        columns.mismatches[start:end].ravel() > (_CLUSTER_READS - 0.5) * _GOOD_BASE_COST
    )
    at = start + columns_of_bases // 4
    reads = columns.mismatches[at, columns_of_bases % 4] / _GOOD_BASE_COST
    indels = np.sort(events["position"]) - columns.origin
    alone = np.searchsorted(indels, at - _NEAR_INDEL) + 1 >= np.searchsorted(
        indels, at + _NEAR_INDEL
    )
    least, most = cluster_bounds(columns.depths[at].sum(axis=1))
    return int((alone & (least - 0.5 < reads) & (reads <= most)).sum())


@kernel
def tally_repeats(
    alignments: Alignments, columns: Columns, events: Array, bounds: tuple[int, int]
) -> Array:
    """Each repeat or lone base as one number: unit, copies, reads across it, those with indels."""
    size, (start, end) = len(columns.bases), bounds
    units, copies = np.empty(size, np.uint8), np.empty(size, np.uint8)
    find_repeats(columns.bases, units, copies)
    begun, ended, slips = (
        np.zeros(size, np.int32),
        np.zeros(size, np.int32),
        np.zeros(size, np.int32),
    )
    for read in alignments.reads:
        for number in range(read["first_segment"], read["end_segment"]):
            segment = alignments.segments[number]
            if not segment["joined"]:
                begun[min(max(segment["start"] - columns.origin, 0), size - 1)] += 1
            if number + 1 == read["end_segment"] or not alignments.segments[number + 1]["joined"]:
                ended[min(max(segment["end"] - columns.origin, 0), size - 1)] += 1
    for event in events:
        slips[event["position"] - columns.origin] += not event["clipped"]
    for at in range(1, size):
        begun[at], ended[at] = begun[at] + begun[at - 1], ended[at] + ended[at - 1]
    tracts, count, first = np.empty(end - start, np.int64), 0, start - columns.origin
    while first < end - columns.origin - 2 * _ANCHOR:
        last, slipped = first + 1, slips[first]
        while last < size - _ANCHOR and copies[first] > 1 and last - first < 6 * 24:
            if (units[last], copies[last]) != (units[first], copies[first]):
                break
            if (
                last - first >= units[first]
                and columns.bases[last] != columns.bases[last - units[first]]
            ):
                break
            last, slipped = last + 1, slipped + slips[last]
        spanning = begun[first - _ANCHOR] - ended[last + _ANCHOR - 1]
        if spanning > 0 and columns.bases[first] != N:
            scale = max(spanning / MAX_SPANNING, 1.0)
            tract = (signed(units[first]) << 8 | copies[first]) << 16 | int(spanning / scale)
            tracts[count] = tract << 16 | int(min(slipped, spanning) / scale + 0.5)
            count += 1
        first = last
    return tracts[:count]
