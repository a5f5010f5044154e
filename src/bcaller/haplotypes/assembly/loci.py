"""Assemble each core, and evaluate its alleles as loci that take the place of the listed ones.

A read's cost on a locus's haplotype is its least on the whole haplotypes that agree with that one,
as in GATK's HaplotypeCaller. So a locus stays small, yet all of each read bears on it.
"""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import (
    SHORT_SHIFT,
    allele_end,
    copy_allele,
    inserted_base,
    is_long,
    is_snp,
)
from bcaller.haplotypes.assembly.clips import least_support
from bcaller.haplotypes.assembly.haplotypes import (
    Haplotypes,
    add_listed,
    assemble,
    keep_only,
    needed_haplotypes,
    reference_only,
    score,
)
from bcaller.haplotypes.assembly.kmers import K
from bcaller.haplotypes.assembly.parts import (
    DISTANT,
    LOCAL,
    UNMAPPED,
    WINDOW_FLANK,
    Parts,
    choose_parts,
    load_parts,
    sample_parts,
)
from bcaller.haplotypes.assembly.placing import UNPLACED
from bcaller.haplotypes.banded import CLIP_COST
from bcaller.haplotypes.candidates import MAX_ALLELES, Search, link_alleles, most_reads
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.frames import LONG_SHIFT, mark_crossings, shift_of
from bcaller.haplotypes.pile import Pile, enlist, fit_members, new_pile, note_end, note_tip
from bcaller.haplotypes.proposals import find_conflicts
from bcaller.haplotypes.rows import (
    ASSEMBLED,
    CANDIDATE,
    GENOTYPED,
    REALIGNED,
    ROW,
    SHALLOW,
    carries,
    locus_end,
)
from bcaller.haplotypes.store import Store, add_locus, new_store
from bcaller.haplotypes.support import MISFIT_COST, count_support
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel, signed
from bcaller.pileup.alignments import quality_at
from bcaller.pileup.columns import Columns, depth_at
from bcaller.pileup.windows import Pileup

_MUDDLED_SHARE = 0.12
_SAMPLED = 250  # odd parts that are assembled, and as many others


class Assembled(NamedTuple):
    store: Store
    is_replaced: Array  # for each listed row
    is_explained: Array  # for each read: whether it fits an assembled haplotype, clips and all


class _Core(NamedTuple):
    start: int
    end: int
    window: tuple[int, int]
    parts: Parts
    haplotypes: Haplotypes


@inline
def _belongs(row: Record, start: int, end: int) -> bool:
    """Clips pile up at the right end of a long deletion's homology."""
    homology = min(row["repeat_length"] - row["deleted"], SHORT_SHIFT) * is_long(row)
    return start <= row["position"] + homology and row["position"] < end


@allocating
def _listed_in(rows: Array, is_replaced: Array, first: int, end: int, is_taken: Array) -> Array:
    """Fresh rows in key order for the loci from row `first` that begin before `end`.

    Alleles with no support keep their own loci.
    """
    last = first
    while last < len(rows) and rows[last]["position"] < end:
        last = locus_end(rows, last)
    listed, count = np.zeros(last - first, ROW), 0
    for index in range(first, last):
        row = rows[index]
        if row["key"] == row["locus"]:
            is_wanted = False
            for other in rows[index : locus_end(rows, index)]:
                is_wanted |= other["flags"] & (CANDIDATE | REALIGNED) != 0 or is_long(other)
        is_taken[index] = is_wanted and not is_replaced[index]
        place = 0
        while place < count and listed[place]["key"] < row["key"]:
            place += 1
        if not is_taken[index] or (place < count and listed[place]["key"] == row["key"]):
            continue
        for later in range(count, place, -1):
            listed[later] = listed[later - 1]
        own, count = listed[place], count + 1
        copy_allele(own, row)
        own["flags"], own["rate"] = row["flags"] & GENOTYPED, row["rate"]
        own["repeat_length"], own["repeat_unit"] = row["repeat_length"], row["repeat_unit"]
        own["aligned_count"] = row["aligned_count"]
    return listed[:count]


@helper
def _list_haplotypes(pile: Pile, rows: Array, whole: int, numbers: Array) -> int:
    """Fill in the masks of a locus's haplotypes, and which of them each whole one has."""
    count = 0
    for haplotype in range(whole):
        mask = number = 0
        for allele in range(len(rows)):
            mask |= carries(rows[allele], haplotype) << allele
        while number < count and pile.masks[number] != mask:
            number += 1
        pile.masks[number], numbers[haplotype], count = mask, number, max(count, number + 1)
    return count


@helper
def _offsets(alleles: Array, rows: Array, start: int, haplotype: int) -> tuple[int, int, bool]:
    """How far a haplotype's earlier alleles move a locus, and its own its end; and if it is there."""
    moved, gained, is_there = 0, 0, True
    for row in alleles:
        if row["key"] < rows[0]["key"] and carries(row, haplotype):
            moved += shift_of(row)
            is_there &= allele_end(row) <= start
    for row in rows:
        gained += shift_of(row) * carries(row, haplotype)
    return moved, gained, is_there


@helper
def _limit_to_bases(
    pile: Pile,
    member: int,
    parts: Parts,
    part: Record,
    rows: Array,
    origin: int,
    numbers: Array,
    columns: Columns,
) -> None:
    """A read says no more of SNPs than its own bases there do, whatever else it has."""
    own = numbers[part["best"]]
    for number in numbers:
        lost = 0
        for allele in range(len(rows)):
            row, offset = rows[allele], rows[allele]["position"] - origin
            has, other_has = pile.masks[own] >> allele & 1, pile.masks[number] >> allele & 1
            if has != other_has and 0 <= offset < part["length"]:
                base, cost = (
                    parts.bases[part["first"] + offset],
                    parts.costs[part["first"] + offset],
                )
                for_alt = signed(base == inserted_base(row, 0))
                for_alt -= base == columns.bases[row["position"] - columns.origin]
                lost += cost * for_alt * (has - other_has)
        cost = min(pile.member_costs[member, number], part["cost"] + max(lost, 0))
        pile.member_costs[member, number] = cost


@allocating
def _gather(
    pileup: Pileup, pile: Pile, core: _Core, rows: Array, span: tuple[int, int], numbers: Array
) -> int:
    """Enlist the parts that lie over a locus on their best haplotypes, with their costs."""
    (data, reads, _), known, (start, end), count = pileup.alignments, core.haplotypes, span, 0
    offsets = [_offsets(known.alleles, rows, start, each) for each in range(known.count)]
    columns, has_indel = pileup.columns, False
    for row in rows:
        has_indel |= not is_snp(row)
    for index, part in enumerate(core.parts.table):
        if part["source"] == UNMAPPED or part["cost"] >= (
            CLIP_COST if part["source"] == DISTANT else UNPLACED
        ):
            continue
        moved, gained, is_there = offsets[part["best"]]
        origin = known.origins[part["best"], index] - moved
        read, member = reads[part["read"]], pile.members[count]
        if not (is_there and origin < max(end + gained, start) and start < origin + part["length"]):
            continue
        if part["cost"] >= CLIP_COST:  # its clips may be no part of any haplotype
            is_before = origin + part["length"] - part["clips"][1] < start - has_indel
            if is_before or origin + part["clips"][0] > max(end + gained, start):
                continue
        nearest = part["query"] + min(max(start - origin, 0), part["length"] - 1)
        explained = read["mismatches"] * (part["cost"] < CLIP_COST)
        enlist(member, reads, part["read"], quality_at(data, read, nearest), explained)
        member["origin"], member["length"] = origin - part["query"], read["length"]
        member["start"], member["end"] = origin, origin + part["length"] - min(gained, 0)
        member["shown"] = 0
        if part["source"] == LOCAL and part["clips"][0] + part["clips"][1] == 0:
            note_tip(member, read, start, end)
            if not has_indel:
                note_end(member, read, start, end)
        pile.member_costs[count, : known.count] = part["cost"] + CLIP_COST * 8
        for haplotype in range(known.count):
            number = numbers[haplotype]
            cost = min(pile.member_costs[count, number], known.costs[haplotype, index])
            pile.member_costs[count, number] = cost
        if not has_indel:
            _limit_to_bases(
                pile, count, core.parts, part, rows, origin, numbers[: known.count], columns
            )
        member["allowance"] = part["allowance"]
        count += 1
    return count


@allocating
def _add_loci(store: Store, pileup: Pileup, pile: Pile, core: _Core, search: Search) -> Store:
    known, count = core.haplotypes, 0
    rows, members = np.empty(len(known.alleles), ROW), np.empty(len(known.alleles), np.int64)
    for row in known.alleles:
        rows[count], members[count] = row, count
        rows[count]["flags"] |= REALIGNED | ASSEMBLED | CANDIDATE * (row["carriers"] != 0)
        count += row["flags"] != 0 or (row["carriers"] != 0 and _belongs(row, core.start, core.end))
    _, gaps = link_alleles(rows, members[:count], pileup.columns, search)
    numbers, first, reach = np.empty(known.count, np.int64), 0, 0
    while first < count:
        end, longest, reach = first, 0, 0
        while end < min(first + MAX_ALLELES, count):
            row = rows[end]
            if end > first and gaps[end] > 0 and row["position"] >= reach:
                break
            if row["carriers"]:
                longest = max(longest, abs(shift_of(row)))
            reach = max(reach, row["position"] + max(row["repeat_length"], row["deleted"]))
            end += 1
        locus, first = rows[first:end], end
        start = max(signed(locus[0]["position"]), core.window[0])
        span = start, max(min(reach, core.window[1]), start)
        haplotypes = _list_haplotypes(pile, locus, known.count, numbers)
        gathered = _gather(pileup, pile, core, locus, span, numbers)
        find_conflicts(pile, locus)
        if longest >= LONG_SHIFT:
            mark_crossings(pileup.alignments, pile, locus, span, gathered, haplotypes)
        leaders = search.leaders, search.leader_gain
        fit = fit_members(pile, pileup.alignments.reads, gathered, haplotypes, leaders)
        for allele in range(len(locus)):
            count_support(pile, fit, locus[allele], allele)
        store = add_locus(store, pileup, pile, fit, locus, search)
    return store


@allocating
def _haplotypes_of(
    pileup: Pileup, table: Array, listed: Array, window: tuple[int, int], search: Search
) -> tuple[Parts, Haplotypes]:
    """Deep reads are sampled, and all are costed only if the sample has a haplotype to offer."""
    parts = load_parts(pileup, sample_parts(table, _SAMPLED, True))
    known = assemble(pileup, parts, listed, window, search)
    has_long = False
    for row in listed:
        has_long |= is_long(row)
    if known.count == 1 and not has_long:
        return parts, known
    if len(parts.table) < len(table):
        parts = load_parts(pileup, sample_parts(table, most_reads(len(listed), search), False))
        _, _, costs, origins = reference_only(listed, len(parts.table))
        known = Haplotypes(known.alleles, known.count, costs, origins)
        for haplotype in range(known.count):
            score(pileup, parts, known, haplotype, window)
    return parts, add_listed(pileup, parts, known, listed, window)


@helper
def _is_muddled(known: Haplotypes, parts: Parts) -> bool:
    """Contigs with several long indels that leave many reads unexplained have mixed up a repeat."""
    long_indels = misfits = local = 0
    for row in known.alleles:
        long_indels += row["carriers"] != 0 and abs(shift_of(row)) >= K
    for part in parts.table:
        local += part["source"] == LOCAL
        misfits += part["source"] == LOCAL and part["cost"] >= MISFIT_COST + part["allowance"]
    return long_indels > 1 and misfits > _MUDDLED_SHARE * local


@kernel
def assemble_cores(
    pileup: Pileup, rows: Array, clips: Array, cores: Array, search: Search
) -> Assembled:
    """`rows` are the evaluated loci around the cores, sorted."""
    reads, store = pileup.alignments.reads, new_store(16 * len(cores))
    is_replaced, is_taken = np.zeros((2, len(rows)), np.bool_)
    is_explained, nearby = np.zeros(len(reads), np.bool_), np.empty(len(reads), np.int32)
    pile, first_row, first_read = new_pile(len(reads) + len(clips) + 1), 0, 0
    for number in range(len(cores)):
        start, end, count = cores[number, 0], cores[number, 1], 0
        window = start - WINDOW_FLANK, end + WINDOW_FLANK
        while first_read < len(reads) and reads[first_read]["end"] <= window[0]:
            first_read += 1
        while first_read + count < len(reads) and reads[first_read + count]["start"] < window[1]:
            nearby[count], count = first_read + count, count + 1
        while first_row < len(rows) and rows[first_row]["position"] < start:
            first_row = locus_end(rows, first_row)
        is_taken[first_row:] = False
        listed = _listed_in(rows, is_replaced, first_row, end, is_taken)
        table = choose_parts(pileup, nearby[:count], clips, window)
        parts, known = _haplotypes_of(pileup, table, listed, window, search)
        if known.count == 1 or not len(table):
            continue
        depth = depth_at(pileup.columns, start + end >> 1)
        kept = needed_haplotypes(known, parts, least_support(depth, search) - (depth <= SHALLOW))
        if kept == bit(0):
            continue
        keep_only(known, parts, kept)
        if _is_muddled(known, parts):
            continue
        store = _add_loci(
            store,
            pileup,
            pile,
            _Core(start, end, window, parts, known),
            search,
        )
        for index in range(first_row, len(rows)):
            is_replaced[index] |= is_taken[index]
        for part in parts.table:
            if part["source"] == LOCAL and part["cost"] < CLIP_COST:
                is_explained[part["read"]] |= part["clips"][0] + part["clips"][1] > 0
    return Assembled(store, is_replaced, is_explained)
