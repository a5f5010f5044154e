"""Weigh a locus by aligning its reads afresh to each candidate haplotype."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import MAX_HAPLOTYPES
from bcaller.formats.genome.alleles import MAX_LENGTH, inserted_base, is_snp
from bcaller.haplotypes.banded import BASE, MISMATCH, PLANES, START, STOP, align_sheet, clear_sheet
from bcaller.haplotypes.pile import Pile, Window, enlist, merge_mates, weigh_pairs
from bcaller.haplotypes.proposals import offer_neighbours, offer_seen, price_gaps, spell_haplotype
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.native.lanes import INFINITE, LANES
from bcaller.pileup.alignments import base_at, inner_query_at, quality_at, query_at, segment_at
from bcaller.pileup.columns import Columns
from bcaller.pileup.indels import shows_indel
from bcaller.pileup.primers import hidden_after, hidden_before
from bcaller.pileup.repeats import MAX_LOOKALIKE, MAX_UNIT, allele_extent, lookalike_extent

MAX_FLANK = MAX_LOOKALIKE + 36
_SNP_FLANK, _INDEL_FLANK = 10, 18
_CLIP_COST = 40  # of keeping the aligner's soft clip: its bases may be adapter, or a chimera
_MIN_SLACK, _MAX_SLACK = 2, 8  # diagonals beside the haplotype's own, for reads' errors
_ROUNDS = 3


class _Frame(NamedTuple):
    """Where a locus lies. Row `margin` of its sheet faces `start`."""

    core_start: int  # the alleles and their repeats
    core_end: int
    start: int  # the same with flanks
    end: int
    margin: int  # room on each side for clipped bases: the longest insertion
    slack: int
    has_indel: bool


@helper
def _frame(rows: Array, columns: Columns) -> _Frame:
    core_start = core_end = start = end = signed(rows[0]["position"])
    margin = longest = 0
    for row in rows:
        core_end = max(core_end, row["position"] + max(row["repeat_length"], row["deleted"]))
        earliest, latest = allele_extent(row, columns.bases, columns.origin)
        start, end = min(start, earliest), max(end, latest)
        if not is_snp(row):
            margin = max(margin, row["inserted"])
            longest = max(longest, max(row["inserted"], row["deleted"]))
    for unit in range(1, MAX_UNIT + 1 if longest else 0):  # alleles may differ by a repeat's unit
        start = min(
            start,
            core_start - lookalike_extent(columns.bases, core_start - 1 - columns.origin, -1, unit),
        )
        end = max(
            end, core_end + lookalike_extent(columns.bases, core_end - columns.origin, 1, unit)
        )
    flank = min(_INDEL_FLANK + longest // 2, MAX_FLANK - MAX_LOOKALIKE) if longest else _SNP_FLANK
    slack = min(_MIN_SLACK + longest, _MAX_SLACK)
    return _Frame(core_start, core_end, start - flank, end + flank, margin, slack, longest > 0)


@inline
def _stretch(segments: Array, read: Record, frame: _Frame) -> tuple[int, int]:
    """The first and last of the read's joined segments around the locus."""
    first = last = segment_at(segments, read, frame.core_start)
    while segments[first]["joined"] and segments[first - 1]["end"] > frame.start:
        first -= 1
    while last + 1 < read["end_segment"] and segments[last + 1]["joined"]:
        if segments[last + 1]["start"] >= frame.end:
            break
        last += 1
    if last > first and segments[last]["start"] >= frame.end:  # a deletion runs out of the frame
        last -= 1
    return first, last


@helper
def _gather(window: Window, pile: Pile, rows: Array, nearby: Array, frame: _Frame) -> int:
    """Enlist the reads that reach the locus, by their aligned or their clipped bases."""
    (data, reads, segments), count = window.alignments, 0
    for index in nearby:
        read = reads[index]
        first, last = _stretch(segments, read, frame)
        start, end = signed(segments[first]["start"]), signed(segments[last]["end"])
        before, after = 0, 0
        if first == read["first_segment"]:
            before = segments[first]["query"]
        if last == read["end_segment"] - 1:
            after = read["length"] - segments[last]["query"] - (end - segments[last]["start"])
        if max(start, frame.start) >= min(end, frame.end):
            continue
        if start - before > frame.core_end or end + after < frame.core_start:
            continue
        edge = min(frame.core_start - read["start"], read["end"] - frame.core_end)
        if frame.has_indel:  # misaligned ends are no artefact here: realignment accounts for them
            edge = read["length"]
        member = pile.members[count]
        enlist(member, reads, index, edge)
        member["start"], member["end"] = max(start, member["start"]), min(end, member["end"])
        for allele in range(len(rows)):
            row = rows[allele]
            query = inner_query_at(segments, read, signed(row["position"]))
            if query >= 0:
                member["quality"] = (
                    quality_at(data, read, query) if allele == 0 else member["quality"]
                )
            if not is_snp(row):
                member["shown"] |= shows_indel(window.events, read, row["key"]) << allele
            elif query >= 0:
                member["shown"] |= (base_at(data, read, query) == inserted_base(row, 0)) << allele
        count += 1
    return count


@helper
def _silence_masked(
    mismatches: Array, segments: Array, read: Record, rows: Array, shift: int
) -> None:
    """Let a read's primer or adapter match any allele that lies under it.

    `mismatches` holds the cost of each base, at its place in the read plus `shift`.
    """
    first, last = segments[read["first_segment"]], segments[read["end_segment"] - 1]
    for row in rows:
        start = end = 0
        repeat_end = row["position"] + max(row["repeat_length"], row["deleted"])
        if is_snp(row):
            if inner_query_at(segments, read, signed(row["position"])) < 0:
                end = query_at(segments, read, signed(row["position"])) + 1
                start = max(end - 1, 0)
        elif hidden_before(read, row, repeat_end):
            end = first["query"] + min(read["inner_start"], first["end"]) - first["start"]
        elif hidden_after(read, row):
            start, end = last["query"] + max(read["inner_end"] - last["start"], 0), read["length"]
        for place in range(max(start + shift, 0), min(end + shift, len(mismatches))):
            if mismatches[place] < INFINITE:
                mismatches[place] = 0


@helper
def _lay_out(sheet: Array, window: Window, members: Array, alleles: Array, frame: _Frame) -> None:
    """Copy each member's bases over the frame into its lane, at the row where they were aligned."""
    (data, reads, segments), rows = window.alignments, sheet.shape[1]
    base_costs = window.model.base_costs
    clear_sheet(sheet)
    for index in range(len(members)):
        read, group, lane = (
            reads[members[index]["read"]],
            unsigned(index // LANES),
            unsigned(index % LANES),
        )
        first, last = _stretch(segments, read, frame)
        start, end = (
            max(segments[first]["start"], frame.start),
            min(segments[last]["end"], frame.end),
        )
        aligned_from = segments[first]["query"] + start - segments[first]["start"]
        aligned_to = segments[last]["query"] + end - segments[last]["start"]
        shift = frame.margin + start - frame.start - aligned_from  # row = query + shift
        begin, stop = aligned_from, aligned_to
        if first == read["first_segment"] and start == segments[first]["start"]:
            begin = max(-shift, 0)
        if last == read["end_segment"] - 1 and end == segments[last]["end"]:
            stop = min(read["length"], aligned_to + frame.end - end + frame.margin)
        stop = min(stop, rows - shift)
        for query in range(begin, stop):
            base, row = unsigned(base_at(data, read, query)), unsigned(query + shift)
            sheet[group, row, BASE, lane] = base
            sheet[group, row, MISMATCH, lane] = base_costs[
                read["kind"], base, unsigned(quality_at(data, read, query))
            ]
        if read["inner_end"] - read["inner_start"] < read["end"] - read["start"]:
            _silence_masked(sheet[group, :, MISMATCH, lane], segments, read, alleles, shift)
        sheet[group, aligned_from + shift, START, lane] = _CLIP_COST
        sheet[group, min(aligned_to, stop) + shift - 1, STOP, lane] = _CLIP_COST
        sheet[group, begin + shift, START, lane] = 0
        sheet[group, stop + shift - 1, STOP, lane] = 0


@inline
def _shifts(rows: Array, mask: int) -> tuple[int, int]:
    """The furthest left and right that a haplotype's alleles move the bases after them."""
    shift = lowest = highest = 0
    for allele in range(len(rows)):
        if mask >> allele & 1:
            shift += signed(rows[allele]["inserted"]) - signed(rows[allele]["deleted"])
            lowest, highest = min(lowest, shift), max(highest, shift)
    return max(lowest, -MAX_LENGTH), min(highest, MAX_LENGTH)


@inline
def _fingerprint(letters: Array) -> int:
    mixed = 0
    for letter in letters:
        mixed = mixed * 1_000_003 + letter
    return mixed


@allocating
def realign(
    window: Window, pile: Pile, rows: Array, nearby: Array
) -> tuple[int, int, tuple[int, int]]:
    """Choose haplotypes and weigh their pairs. `pile` holds the reference and each lone allele.

    Returns the numbers of fragments and haplotypes, and the best pair.
    """
    frame = _frame(rows, window.columns)
    members = _gather(window, pile, rows, nearby, frame)
    height = frame.end - frame.start + 2 * frame.margin + frame.slack
    sheet = np.empty((-(-members // LANES), height, PLANES, LANES), np.int16)
    _lay_out(sheet, window, pile.members[:members], rows, frame)

    reach = frame.slack  # how far any band lies from the main diagonal
    for row in rows:
        reach = min(
            reach + abs(signed(row["inserted"]) - signed(row["deleted"])),
            frame.slack + MAX_LENGTH,
        )
    size = height + 2 * reach + 1
    work, haplotype = np.empty((3, size), np.uint8), np.empty((size, 3), np.int16)
    scratch, costs = (
        np.empty((4 * reach + 4) * LANES, np.int16),
        np.empty(len(sheet) * LANES, np.int16),
    )
    fingerprints = np.empty(MAX_HAPLOTYPES, np.int64)

    offered, scored, fragments, best = len(rows) + 1, 0, 0, (0, 0)
    if members:
        offered = offer_seen(pile, offered, members)
    for attempt in range(_ROUNDS):
        before = scored
        for candidate in range(before, offered):
            mask = pile.masks[candidate]
            spell_haplotype(work[0], window.columns, rows, mask, frame.start - frame.margin - reach)
            fingerprints[scored], earlier = _fingerprint(work[0]), 0
            while fingerprints[earlier] != fingerprints[scored]:
                earlier += 1
            if earlier < scored and candidate > len(rows):  # another spelling of the same bases
                continue
            price_gaps(haplotype, work[0], window.model, work[1], work[2])
            lowest, highest = _shifts(rows, mask)
            width = highest - lowest + 2 * frame.slack + 1
            align_sheet(sheet, haplotype, reach + lowest - frame.slack, width, scratch, costs)
            for index in range(members):
                pile.member_costs[index, scored] = costs[index]
            pile.masks[scored] = mask
            scored += 1
        if scored == before:
            break
        fragments = merge_mates(pile, window.alignments.reads, members, scored)
        best = weigh_pairs(pile, fragments, scored)
        offered = (
            offer_neighbours(pile, scored, len(rows), best) if attempt + 1 < _ROUNDS else scored
        )
    return fragments, scored, best
