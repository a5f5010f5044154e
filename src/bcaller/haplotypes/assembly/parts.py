"""The parts of reads that a core is assembled from, and that are then costed on its haplotypes."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.bam import records as bam
from bcaller.formats.genome.alleles import MAX_DELETED
from bcaller.formats.genome.reference import N
from bcaller.haplotypes.assembly.clips import first_clip_from
from bcaller.haplotypes.assembly.kmers import NOWHERE, K, code_at
from bcaller.haplotypes.pile import allowance
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.pileup.alignments import READ, base_at, own_clips, quality_at, segment_at
from bcaller.pileup.windows import Pileup

WINDOW_FLANK = 48  # beyond a core, for contigs to find the reference again
LONGEST_CLIP = 250
_BESIDE_A_GAP, _BESIDE_A_CLIP = 40, 120  # aligned bases that are kept there
MATE_REACH = 700  # an unmapped read lies at its mate's position, at most this far away
PROBES = 8

# Where a part's read was aligned: in the window, at the far end of a long indel, or nowhere.
LOCAL, DISTANT, UNMAPPED = range(3)
PART = np.dtype(
    [
        ("probes", np.int64, PROBES),  # k-mers from end to end, to place it by
        ("first", np.int32),  # among the bases
        ("length", np.int32),
        ("read", np.int32),  # or, if UNMAPPED, its place among those
        ("query", np.int32),  # of its first base
        ("clips", np.int32, 2),  # bases at each end that the aligner left out
        ("cost", np.int16),  # on its best haplotype
        ("allowance", np.int16),  # what its poor bases may cost on its own haplotype
        ("best", np.int8),
        ("source", np.int8),
        ("group", np.uint8),
        ("at_edge", np.uint8, 2),  # whether each end was cut at the window's
        ("is_odd", np.bool_),  # clipped, gapped or with several mismatches
        ("is_gapped", np.bool_),  # on its best haplotype
        ("is_tried", np.bool_),  # a contig that it agrees with did not explain it
    ],
    align=True,
)


class Parts(NamedTuple):
    table: Array  # PART, the LOCAL ones first and in the reads' order
    bases: Array  # an N follows each part
    costs: Array  # of each base being wrong


@inline
def probe_offset(length: int, probe: int) -> int:
    return (length - K) * probe // (PROBES - 1)


@inline
def _query_from(segments: Array, read: Record, position: int, step: int) -> int:
    """The base that is aligned at a position; in a deletion, one well past it by `step`."""
    segment = segments[segment_at(segments, read, position)]
    if position < segment["start"]:
        return segment["query"] + step * _BESIDE_A_GAP
    return segment["query"] + min(position, segment["end"]) - segment["start"]


@inline
def _is_spliced(segments: Array, read: Record, window: tuple[int, int]) -> bool:
    is_spliced = False
    for number in range(segment_at(segments, read, window[0]), read["end_segment"]):
        if number > read["first_segment"]:
            if segments[number - 1]["end"] >= window[1]:
                break
            is_spliced |= not (segments[number]["joined"] or segments[number]["after_long_gap"])
    return is_spliced


@helper
def _cut_local(part: Record, segments: Array, read: Record, window: tuple[int, int]) -> None:
    """The bases in the window, with any clip that begins there."""
    before, after = own_clips(segments, read)
    start, end = max(window[0], read["inner_start"]), min(window[1], read["inner_end"])
    before = min(before, LONGEST_CLIP) * (start == read["start"])
    after = min(after, LONGEST_CLIP) * (end == read["end"])
    first = max(_query_from(segments, read, start, -1) - before, 0)
    last = min(_query_from(segments, read, end, 1) + after, read["length"])
    part["query"], part["length"], part["source"] = first, last - first, LOCAL
    part["clips"][0], part["clips"][1] = before, after
    part["at_edge"][0], part["at_edge"][1] = start > read["inner_start"], end < read["inner_end"]
    is_gapped = read["end_segment"] - read["first_segment"] > 1
    part["is_odd"] = before + after > 0 or is_gapped or read["mismatches"] > 1


@inline
def _overlaps(read: Record, window: tuple[int, int]) -> bool:
    return max(window[0], read["inner_start"]) < min(window[1], read["inner_end"])


@allocating
def choose_parts(pileup: Pileup, nearby: Array, clips: Array, window: tuple[int, int]) -> Array:
    """PART, with no bases yet. There are none if reads are spliced in the window."""
    (_, reads, segments), (start, end), count = pileup.alignments, window, 0
    clips = clips[: first_clip_from(clips, end + MAX_DELETED)]
    clips = clips[first_clip_from(clips, start - MAX_DELETED) :]
    table = np.zeros(len(nearby) + len(clips) + len(pileup.unmapped), PART)
    for index in nearby:
        if _overlaps(reads[index], window):
            if _is_spliced(segments, reads[index], window):
                return table[:0]
            table[count]["read"] = index
            _cut_local(table[count], segments, reads[index], window)
            count += table[count]["length"] >= K
    table[count : count + 1].view(np.uint8)[:] = 0
    for clip in clips:
        read, part = reads[clip["read"]], table[count]
        before, after = own_clips(segments, read)
        is_longer_clip = (clip["step"] > 0) == (after > before)
        if is_longer_clip and not _overlaps(read, window):
            size = min(clip["length"], LONGEST_CLIP)
            aligned = min(
                read["length"] - before - after, read["end"] - read["start"], _BESIDE_A_CLIP
            )
            part["query"] = clip["query"] - (aligned if clip["step"] > 0 else size - 1)
            part["query"] = max(min(part["query"], read["length"] - size - aligned), 0)
            part["read"], part["length"] = clip["read"], size + aligned
            part["source"], part["is_odd"] = DISTANT, True
            count += size + aligned >= K
    for index, record in enumerate(pileup.unmapped):
        mate_leads = record["flag"] & bam.MATE_REVERSE == 0
        low, high = (start - MATE_REACH, end) if mate_leads else (start, end + MATE_REACH)
        if low <= record["start"] < high and record["length"] >= K:
            part = table[count]
            part["read"], part["query"] = index, 0
            part["length"] = min(record["length"], LONGEST_CLIP)
            part["source"], part["is_odd"] = UNMAPPED, True
            count += 1
    return table[:count]


@allocating
def sample_parts(table: Array, most: int, odd_apart: bool) -> Array:
    """Up to `most` parts, evenly spaced; with `odd_apart`, as many of those besides."""
    totals, seen = np.zeros((2, 2), np.int64)
    for part in table:
        totals[signed(part["is_odd"] and odd_apart)] += 1
    sample, count = np.empty(min(len(table), 2 * most), PART), 0
    for part in table:
        kind = signed(part["is_odd"] and odd_apart)
        if (seen[kind] + 1) * most // totals[kind] > seen[kind] * most // totals[kind]:
            sample[count], count = part, count + 1
        seen[kind] += 1
    return sample[:count]


@helper
def _copy_bases(parts: Parts, part: Record, pileup: Pileup, read: Record, turned: bool) -> None:
    data, base_costs = pileup.alignments.data, pileup.model.base_costs
    group, kind, first, length = read["group"], read["kind"], part["first"], part["length"]
    allowed = 0
    for index in range(length):
        base, at = base_at(data, read, part["query"] + index), first + index
        cost = base_costs[
            group, kind, unsigned(base), quality_at(data, read, part["query"] + index)
        ]
        allowed += allowance(cost)
        if turned:
            base, at = 3 - base if base != N else N, first + length - 1 - index
        parts.bases[unsigned(at)], parts.costs[unsigned(at)] = base, cost
    parts.bases[first + length], part["group"] = N, group
    part["allowance"] = max(allowed - length // 2, 0)  # every read has a few, mostly right
    for probe in range(PROBES):
        part["probes"][probe] = code_at(parts.bases, first + probe_offset(length, probe))


@allocating
def load_parts(pileup: Pileup, table: Array) -> Parts:
    size = 0
    for part in table:
        part["first"], part["best"], part["cost"] = size, NOWHERE, 1 << 14
        size += part["length"] + 1
    parts, unmapped = (
        Parts(table, np.empty(size, np.uint8), np.zeros(size, np.uint8)),
        np.zeros(1, READ),
    )
    for part in table:
        if part["source"] != UNMAPPED:
            _copy_bases(parts, part, pileup, pileup.alignments.reads[part["read"]], False)
            continue
        record, read = pileup.unmapped[part["read"]], unmapped[0]
        read["sequence"], read["length"] = record["offset"] + record["sequence"], record["length"]
        # Mates face each other, whichever way the aligner stored this one.
        turned = (record["flag"] & bam.REVERSE != 0) == (record["flag"] & bam.MATE_REVERSE != 0)
        _copy_bases(parts, part, pileup, read, turned)
    return parts
