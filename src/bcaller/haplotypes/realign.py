"""Cost a locus's reads by aligning them afresh to each candidate haplotype."""

import numpy as np

from bcaller.formats.genome.alleles import SHORT_LENGTH, inserted_base, is_snp
from bcaller.haplotypes import banded
from bcaller.haplotypes.banded import BASE, CLIP_COST, MISMATCH, START, STOP
from bcaller.haplotypes.candidates import Search, most_reads
from bcaller.haplotypes.frames import (
    LONG_SHIFT,
    Frame,
    frame_of,
    mark_crossings,
    place_members,
    segments_over,
    shift_of,
)
from bcaller.haplotypes.pile import (
    Fit,
    Pile,
    allowance,
    enlist,
    fit_members,
    note_end,
    note_tip,
    thin_members,
)
from bcaller.haplotypes.proposals import offer_neighbours, offer_seen, price_gaps, spell_haplotype
from bcaller.haplotypes.rows import MAX_HAPLOTYPES
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.native.lanes import INFINITE, LANES
from bcaller.pileup.alignments import base_at, fits_badly, inner_query_at, quality_at, query_at
from bcaller.pileup.indels import shows_indel
from bcaller.pileup.primers import hidden_after, hidden_before
from bcaller.pileup.repeats import find_repeats
from bcaller.pileup.windows import Pileup

_ROUNDS = 3
_CLUSTER = 64  # bases; differences all along a read are a paralog's, and explain no mismatch


@inline
def shown_alleles(pileup: Pileup, read: Record, rows: Array) -> int:
    """Those that a read has as it is aligned, as bits."""
    (data, _, segments), shown = pileup.alignments, 0
    for allele in range(len(rows)):
        row = rows[allele]
        if not is_snp(row):
            shown |= shows_indel(pileup.events, read, row["key"]) << allele
            continue
        query = inner_query_at(segments, read, signed(row["position"]))
        shown |= (query >= 0 and base_at(data, read, query) == inserted_base(row, 0)) << allele
    return shown


@helper
def _mismatches_within(pileup: Pileup, read: Record, frame: Frame) -> int:
    (data, _, segments), columns, count = pileup.alignments, pileup.columns, 0
    for position in range(max(frame.start, read["start"]), min(frame.end, read["end"])):
        query = inner_query_at(segments, read, position)
        count += (
            query >= 0 and base_at(data, read, query) != columns.bases[position - columns.origin]
        )
    return count


@helper
def _gather(pileup: Pileup, pile: Pile, rows: Array, nearby: Array, frame: Frame) -> int:
    """Enlist the reads that reach the locus, by their aligned or their clipped bases."""
    (data, reads, segments), count = pileup.alignments, 0
    is_cluster = rows[len(rows) - 1]["position"] - frame.core_start <= _CLUSTER
    for index in nearby:
        read = reads[index]
        first, last = segments_over(segments, read, frame)
        start, end = signed(segments[first]["start"]), signed(segments[last]["end"])
        end_query = segments[last]["query"] + end - segments[last]["start"]
        before = segments[first]["query"] if first == read["first_segment"] else 0
        after = read["length"] - end_query if last == read["end_segment"] - 1 else 0
        if max(start, frame.start) >= min(end, frame.end):
            continue
        if start - before > frame.core_end or end + after < frame.core_start:
            continue
        nearest = min(segments[first]["query"] + max(frame.core_start - start, 0), end_query - 1)
        member, may_be_explained = pile.members[count], is_cluster and fits_badly(read, 0)
        explained = _mismatches_within(pileup, read, frame) if may_be_explained else 0
        enlist(member, reads, index, quality_at(data, read, nearest), explained)
        if not frame.longest:  # beside an indel, realignment accounts for misaligned ends
            note_end(member, read, frame.core_start, frame.core_end)
        may_be_ours = frame.longest >= LONG_SHIFT  # a clip, which the molecule then goes on through
        note_tip(
            member,
            read,
            frame.core_start + before * may_be_ours,
            frame.core_end - after * may_be_ours,
        )
        member["start"], member["end"] = max(start, member["start"]), min(end, member["end"])
        member["shown"] = shown_alleles(pileup, read, rows)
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
def _pack_reads(
    packed: Array, filled: Array, pileup: Pileup, members: Array, rows: Array, frame: Frame
) -> None:
    """Copy each member's bases over the frame into its lane, at the row where they were aligned."""
    (data, reads, segments), height = pileup.alignments, packed.shape[1]
    banded.clear(packed)
    filled[:, 0], filled[:, 1] = height, 0
    for index in range(len(members)):
        read = reads[members[index]["read"]]
        own, lane = packed[unsigned(index // LANES)], unsigned(index % LANES)
        base_costs = pileup.model.base_costs[read["group"], read["kind"]]
        first, last = segments_over(segments, read, frame)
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
        stop = min(stop, height - shift)
        allowed = 0
        for query in range(begin, stop):
            base, row = unsigned(base_at(data, read, query)), unsigned(query + shift)
            cost = base_costs[base, unsigned(quality_at(data, read, query))]
            own[row, BASE, lane], own[row, MISMATCH, lane] = base, cost
            allowed += allowance(cost)
        members[index]["allowance"] = allowed
        if read["inner_end"] - read["inner_start"] < read["end"] - read["start"]:
            _silence_masked(own[:, MISMATCH, lane], segments, read, rows, shift)
        own[aligned_from + shift, START, lane] = CLIP_COST
        own[min(aligned_to, stop) + shift - 1, STOP, lane] = CLIP_COST
        own[begin + shift, START, lane] = 0
        own[stop + shift - 1, STOP, lane] = 0
        used = filled[index // LANES]
        used[0], used[1] = min(used[0], begin + shift), max(used[1], stop + shift)


@inline
def _shifts(rows: Array, mask: int) -> tuple[int, int]:
    """The furthest left and right that a haplotype's alleles move the bases after them."""
    shift = lowest = highest = 0
    for allele in range(len(rows)):
        if mask >> allele & 1:
            shift += shift_of(rows[allele])
            lowest, highest = min(lowest, shift), max(highest, shift)
    return max(lowest, -SHORT_LENGTH), min(highest, SHORT_LENGTH)


@inline
def _is_repeated(fingerprints: Array, count: int, letters: Array) -> bool:
    """Note these letters after `count` others, and say whether one of those is the same."""
    mixed = earlier = 0
    for letter in letters:
        mixed = mixed * 1_000_003 + letter
    fingerprints[count] = mixed
    while fingerprints[earlier] != mixed:
        earlier += 1
    return earlier < count


@allocating
def realign(pileup: Pileup, pile: Pile, rows: Array, nearby: Array, search: Search) -> Fit:
    """Choose haplotypes and cost the reads on them. `pile` begins with those of one allele."""
    frame, reads, model = frame_of(rows, pileup.columns), pileup.alignments.reads, pileup.model
    members = _gather(pileup, pile, rows, nearby, frame)
    members = thin_members(pile, members, most_reads(len(rows), search))
    height = frame.end - frame.start + 2 * frame.margin + frame.slack
    packed = np.empty((-(-members // LANES), height, banded.PLANES, LANES), np.int16)
    filled = np.empty((len(packed), 2), np.int64)
    _pack_reads(packed, filled, pileup, pile.members[:members], rows, frame)

    reach = frame.slack  # how far any band lies from the main diagonal
    for row in rows:
        reach = min(reach + abs(shift_of(row)), frame.slack + SHORT_LENGTH)
    size, origin = height + 2 * reach + 1, frame.start - frame.margin - reach
    letters, units, copies = np.empty((3, size), np.uint8)
    priced = np.empty((size, banded.HAPLOTYPE_PLANES, LANES), np.int16)
    scratch = np.empty((4 * reach + 4) * LANES, np.int16)
    costs = np.empty(len(packed) * LANES, np.int16)
    fingerprints = np.empty(MAX_HAPLOTYPES, np.int64)

    offered, scored = offer_seen(pile, len(rows) + 1, members), 0
    fit = Fit(0, 0, 0, (0, 0), unsigned(0))
    for _ in range(_ROUNDS):
        for candidate in range(fit.haplotypes, offered):
            mask = pile.masks[candidate]
            spell_haplotype(letters, pileup.columns, rows, mask, origin)
            if _is_repeated(fingerprints, scored, letters) and candidate > len(rows):
                continue
            find_repeats(letters, units, copies)
            lowest, highest = _shifts(rows, mask)
            band = reach + lowest - frame.slack, highest - lowest + 2 * frame.slack + 1
            for table in range(len(model.gap_costs)):
                price_gaps(priced, letters, model.gap_costs[table], units, copies)
                banded.align(packed, filled, priced, band, scratch, costs)
                for index in range(members):
                    if model.gap_tables[reads[pile.members[index]["read"]]["group"]] == table:
                        pile.member_costs[index, scored] = costs[index]
            pile.masks[scored] = mask
            scored += 1
        if scored == fit.haplotypes:
            break
        if frame.longest >= LONG_SHIFT:
            place_members(pileup.alignments, pile, rows, frame, members, scored)
            core = frame.core_start, frame.core_end
            mark_crossings(pileup.alignments, pile, rows, core, members, scored)
        fit = fit_members(pile, reads, members, scored, (search.leaders, search.leader_gain))
        offered = offer_neighbours(pile, fit, len(rows))
    return fit
