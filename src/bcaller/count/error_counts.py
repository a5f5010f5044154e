"""Count a window's bases, mismatches and stutter, for fitting error rates.

Each function takes `spans`, the (contig, start, end) rows to count.
"""

import numpy as np

from bcaller.formats.genome.reference import N
from bcaller.native.jit import Array, allocating, inline, kernel, unsigned
from bcaller.pileup.alignments import base_at, inner_part, quality_at
from bcaller.pileup.blocks import GRID
from bcaller.pileup.columns import depth_at
from bcaller.pileup.error_model import MAPPING_CAPS
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT, find_repeats
from bcaller.pileup.windows import Pileup

MAX_DEPTH = 1023
MAX_SPANNING = 4095
_CLUSTER_READS, _CLUSTER_SHARES = 3, (0.04, 0.18)  # too many for chance, too few for a heterozygote
_GOOD_BASE_COST = 36
_NEAR_INDEL = 40
_MIN_FRAGMENTS = 6  # at a column, before it is taken to have no variant
_ANCHOR = 8  # aligners report an indel only with about this many bases on each side
_LONGEST_TRACT = MAX_UNIT * MAX_COPIES
BEFORE, AFTER = _NEAR_INDEL, _LONGEST_TRACT + _ANCHOR  # how far beyond the spans these look
# A repeat or a lone base, with the reads across it and those of them that have an indel there.
TRACT = np.dtype(
    [("stutters", np.uint16), ("reads", np.uint16), ("copies", np.uint16), ("unit", np.uint16)]
)


@kernel
def tally_bases(counts: Array, depths: Array, pileup: Pileup, spans: Array) -> int:
    """Add to counts[group, quality, kind, reference, read] and to the histogram of `depths`.

    Returns their sum. A base counts if the other reads there show no variant. Its own value plays
    no part in that, so the rates are not biased by it.
    """
    (data, reads, segments), columns = pileup.alignments, pileup.columns
    allowance, total = np.full(len(columns.bases), -(1 << 20), np.int32), 0
    for row in range(len(spans)):
        for position in range(spans[row, 1], spans[row, 2]):
            at, depth = position - columns.origin, depth_at(columns, position)
            depths[min(depth, MAX_DEPTH)] += 1
            total += depth
            if depth >= _MIN_FRAGMENTS and columns.bases[at] != N:
                allowance[at] = 3 * depth
                for base in range(4):
                    allowance[at] -= columns.mismatches[at, base]
    start, end = spans[0, 1], spans[-1, 2]
    for read in reads:
        kind, cap, own = read["kind"], MAPPING_CAPS[read["mapping_quality"]], counts[read["group"]]
        for number in range(read["first_segment"], 0 if read["doubtful"] else read["end_segment"]):
            segment = segments[number]
            inner_start, inner_end = inner_part(segment, read)
            shift = segment["query"] - segment["start"]
            for position in range(max(inner_start, start), min(inner_end, end)):
                at = unsigned(position - columns.origin)
                base = unsigned(base_at(data, read, position + shift))
                quality = unsigned(quality_at(data, read, position + shift))
                spare = allowance[at]
                if base != columns.bases[at]:
                    spare += min(pileup.model.base_costs[read["group"], kind, base, quality], cap)
                if spare >= 0:
                    own[quality, kind, columns.bases[at], base] += 1
    return total


def cluster_bounds(depths: Array) -> tuple[Array, Array]:
    """The fewest and the most fragments with one wrong base that make a cluster."""
    least, most = (share * depths for share in _CLUSTER_SHARES)
    return np.maximum(least, _CLUSTER_READS), most


def count_clusters(pileup: Pileup, start: int, end: int) -> int:
    """Columns where one wrong base repeats in a minority of reads, with no indel near."""
    columns, first = pileup.columns, start - pileup.columns.origin
    costs = columns.mismatches[first : first + end - start].ravel()
    repeated = np.flatnonzero(costs > (_CLUSTER_READS - 0.5) * _GOOD_BASE_COST)
    at, reads = first + repeated // 4, costs[repeated] / _GOOD_BASE_COST
    indels = np.sort(pileup.events["position"]) - columns.origin
    near = np.searchsorted(indels, at + _NEAR_INDEL) - np.searchsorted(indels, at - _NEAR_INDEL)
    least, most = cluster_bounds(columns.depths[at].sum(axis=1))
    return int(((near <= 1) & (least - 0.5 < reads) & (reads <= most)).sum())


@allocating
def _running_totals(pileup: Pileup, pool: Array) -> tuple[Array, Array, Array]:
    """By column: the reads of the `pool` that have begun and ended by then, and their indels."""
    (_, reads, segments), origin = pileup.alignments, pileup.columns.origin
    size = len(pileup.columns.bases)
    begun, ended, indels = np.zeros((3, size), np.int32)
    for read in reads:
        for number in range(read["first_segment"], read["end_segment"] * pool[read["group"]]):
            segment = segments[number]
            if not segment["joined"]:
                begun[min(max(segment["start"] - origin, 0), size - 1)] += 1
            if number + 1 == read["end_segment"] or not segments[number + 1]["joined"]:
                ended[min(max(segment["end"] - origin, 0), size - 1)] += 1
    for event in pileup.events:
        if pool[reads[event["read"]]["group"]] and not event["clipped"]:
            indels[event["position"] - origin] += 1
    for at in range(1, size):
        begun[at] += begun[at - 1]
        ended[at] += ended[at - 1]
    return begun, ended, indels


@inline
def _continues(bases: Array, units: Array, copies: Array, first: int, at: int) -> bool:
    """Whether a base belongs to the tract that begins at `first`."""
    unit = units[first]
    is_alike = copies[first] > 1 and units[at] == unit and copies[at] == copies[first]
    return is_alike and (at - first < unit or bases[at] == bases[at - unit])


@kernel
def tally_repeats(pileup: Pileup, spans: Array, pool: Array) -> Array:
    """The TRACTs that begin in the spans, for the read groups that `pool` marks."""
    bases, origin = pileup.columns.bases, pileup.columns.origin
    units, copies = np.empty((2, len(bases)), np.uint8)
    find_repeats(bases, units, copies)
    begun, ended, indels = _running_totals(pileup, pool)
    tracts, count = np.empty(len(bases), TRACT), 0
    for row in range(len(spans)):
        first = spans[row, 1] - origin
        while first < spans[row, 2] - origin:
            last, stutters = first + 1, indels[first]
            # Tracts end at the grid, as windows do, and what is left of one there is passed over.
            is_rest = (first + origin) % GRID == 0 and _continues(
                bases, units, copies, first - 1, first
            )
            while last - first < _LONGEST_TRACT and _continues(bases, units, copies, first, last):
                stutters += indels[last]
                last += 1
            spanning = begun[first - _ANCHOR] - ended[last + _ANCHOR - 1]
            if spanning > 0 and bases[first] != N and not is_rest:
                tract, scale = tracts[count], max(spanning / MAX_SPANNING, 1.0)
                tract["unit"], tract["copies"] = units[first], copies[first]
                tract["reads"] = spanning / scale
                tract["stutters"] = min(stutters, spanning) / scale + 0.5
                count += 1
            first = min(last, (first + origin) // GRID * GRID + GRID - origin)
    return tracts[:count]
