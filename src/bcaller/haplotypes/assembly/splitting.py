"""Split a core's alleles into loci, and evaluate each.

A read's cost on a locus's haplotype is its least on the whole haplotypes that agree with that one,
as in GATK's HaplotypeCaller. So a locus stays small, yet all of each read bears on it.
"""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import (
    SHORT_SHIFT,
    allele_end,
    inserted_base,
    is_long,
    is_snp,
)
from bcaller.haplotypes.assembly.haplotypes import (
    Haplotypes,
)
from bcaller.haplotypes.assembly.parts import (
    DISTANT,
    LOCAL,
    UNMAPPED,
    Parts,
)
from bcaller.haplotypes.assembly.placing import UNPLACED
from bcaller.haplotypes.banded import CLIP_COST
from bcaller.haplotypes.candidates import MAX_ALLELES, Search, link_alleles
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.frames import LONG_SHIFT, mark_crossings, shift_of
from bcaller.haplotypes.pile import Pile, enlist, fit_members, note_end, note_tip
from bcaller.haplotypes.proposals import find_conflicts
from bcaller.haplotypes.rows import (
    ASSEMBLED,
    CANDIDATE,
    DOUBTFUL,
    REALIGNED,
    ROW,
    carries,
)
from bcaller.haplotypes.store import Store, add_locus
from bcaller.haplotypes.support import count_support
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.pileup.alignments import DOUBTFUL_MAPPING_QUALITY, quality_at
from bcaller.pileup.columns import Columns
from bcaller.pileup.windows import Pileup


class Core(NamedTuple):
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
    """How far a haplotype moves a locus, what it gains within it, and whether it still has it."""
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
                at = part["first"] + offset
                base, cost = parts.bases[at], parts.costs[at]
                for_alt = signed(base == inserted_base(row, 0))
                for_alt -= base == columns.bases[row["position"] - columns.origin]
                lost += cost * for_alt * (has - other_has)
        cost = min(pile.member_costs[member, number], part["cost"] + max(lost, 0))
        pile.member_costs[member, number] = cost


@allocating
def _gather(
    pileup: Pileup, pile: Pile, core: Core, rows: Array, span: tuple[int, int], numbers: Array
) -> int:
    """Enlist the parts that lie over a locus on their best haplotypes, with their costs."""
    (data, reads, _), known, (start, end), count = pileup.alignments, core.haplotypes, span, 0
    offsets = [_offsets(known.alleles, rows, start, each) for each in range(known.size)]
    columns, has_indel = pileup.columns, False
    for row in rows:
        has_indel |= not is_snp(row)
    with_long = unsigned(0)
    for row in known.alleles:
        with_long |= row["carriers"] if is_long(row) else unsigned(0)
    for index, part in enumerate(core.parts.table):
        too_costly = CLIP_COST if part["source"] == DISTANT else UNPLACED
        if part["source"] == UNMAPPED or part["cost"] >= too_costly:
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
        pile.member_costs[count, : known.size] = UNPLACED
        for haplotype in range(known.size):
            number = numbers[haplotype]
            cost = min(pile.member_costs[count, number], known.costs[haplotype, index])
            pile.member_costs[count, number] = cost
        if not has_indel:
            _limit_to_bases(pile, count, core.parts, part, rows, origin, numbers, columns)
        member["allowance"] = part["allowance"]
        is_placed = read["mapping_quality"] >= DOUBTFUL_MAPPING_QUALITY
        if is_placed and with_long & bit(part["best"]):  # which accounts for a stray mate
            member["traits"] &= ~DOUBTFUL
        count += 1
    return count


@allocating
def add_loci(store: Store, pileup: Pileup, pile: Pile, core: Core, search: Search) -> Store:
    known, count = core.haplotypes, 0
    rows, members = np.empty(len(known.alleles), ROW), np.empty(len(known.alleles), np.int64)
    for row in known.alleles:
        rows[count], members[count] = row, count
        rows[count]["flags"] |= REALIGNED | ASSEMBLED | CANDIDATE * (row["carriers"] != 0)
        is_listed = row["flags"] != 0
        count += is_listed or (row["carriers"] != 0 and _belongs(row, core.start, core.end))
    _, gaps = link_alleles(rows, members[:count], pileup.columns, search)
    numbers, first = np.empty(known.size, np.int64), 0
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
        haplotypes = _list_haplotypes(pile, locus, known.size, numbers)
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
