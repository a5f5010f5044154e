"""Evaluate each locus of a window: its haplotypes, its classes of fragments, counts and phase."""

import numpy as np

from bcaller.formats.genome.alleles import MAX_SHIFT, first_key, is_snp
from bcaller.formats.tables.records import take
from bcaller.haplotypes.as_aligned import pile_bases, pile_indel
from bcaller.haplotypes.candidates import LOCUS_SPAN, Search, Wanted, list_candidates
from bcaller.haplotypes.classes import PAIR_COSTS, bit
from bcaller.haplotypes.frames import MAX_FLANK
from bcaller.haplotypes.normalize import FLANK, MAX_NEW_ALLELES, normalize_haplotype
from bcaller.haplotypes.pile import Fit, Pile, fit_members, new_pile
from bcaller.haplotypes.proposals import find_conflicts
from bcaller.haplotypes.realign import realign
from bcaller.haplotypes.rows import (
    CLASS,
    LINK_DISTANCE,
    REALIGNED,
    ROW,
    SHALLOW,
    UNKNOWN_MAPPING_QUALITY,
    Loci,
    locus_end,
)
from bcaller.haplotypes.support import MARKER_VOTE, count_support, link_marker
from bcaller.native.jit import Array, allocating, helper, inline, kernel, signed, unsigned
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.pileup.error_model import indel_cost
from bcaller.pileup.windows import Layout, Pileup

TYPICAL_COST = 32  # of a matching base, on a haplotype that lacks it
_ALIGNED_LEADER_GAIN = 30.0  # a leader costs no realignment here, so less is asked of it
_MOVED_LEFT = FLANK + MAX_SHIFT  # how far normalizing may move a locus's start
_MAX_STUTTER_COST = 255


def candidate_bounds(start: int, end: int, search: Search) -> tuple[int, int]:
    """Where the alleles lie that decide the loci which begin in [start, end)."""
    return start - LINK_DISTANCE * search.phases - LOCUS_SPAN, end + LOCUS_SPAN


def pileup_layout(search: Search) -> Layout:
    before, after = candidate_bounds(0, 0, search)
    return Layout(MAX_FLANK - before, after + MAX_FLANK)


def find_loci(pileup: Pileup, start: int, end: int, wanted: Wanted, search: Search) -> Loci:
    """Those that begin in [start, end), as they would be in any window."""
    low, high = candidate_bounds(start, end, search)
    events = take(pileup.events, np.argsort(pileup.events["key"], kind="stable"))
    bounds = max(low, 0), high
    listed = list_candidates(pileup.columns, events, wanted.between(*bounds), bounds, search)
    order = np.argsort(listed["locus"], kind="stable")
    reach = [first_key(low + LOCUS_SPAN), first_key(end + _MOVED_LEFT)]
    listed = take(listed, order[slice(*np.searchsorted(listed["locus"][order], reach))])
    rows, classes, costs = _evaluate(pileup, listed, search)
    if len(rows) > len(listed):
        rows = _sort_normalized(rows)
    own = slice(*np.searchsorted(rows["locus"], [first_key(start), first_key(end)]))
    return Loci(rows[own], classes, costs)


def _sort_normalized(rows: Array) -> Array:
    """A new allele can give its locus the key of another, which then gives way to it."""
    serials = np.cumsum(
        np.diff(rows["locus"], prepend=-1) | np.diff(rows["first_class"], prepend=0) != 0
    )
    order = np.lexsort((rows["key"], serials, rows["flags"] & REALIGNED == 0, rows["locus"]))
    loci, serials = rows["locus"][order], serials[order]
    return take(rows, order[serials == serials[np.searchsorted(loci, loci)]])


@inline
def _is_quiet(columns: Columns, rows: Array) -> bool:
    """Whether these are SNPs at a well-covered column where every read matches."""
    row = rows[0]
    is_lone = not row["flags"] & REALIGNED and is_snp(row)
    is_clean = not columns.noisy[row["position"] - columns.origin]
    return is_lone and is_clean and depth_at(columns, row["position"]) > SHALLOW


@helper
def _fit_quiet(columns: Columns, pile: Pile, rows: Array) -> Fit:
    """The column's totals say all there is: a class for each kind, at one cost."""
    at, depth = rows[0]["position"] - columns.origin, depth_at(columns, rows[0]["position"])
    heterozygous, cost = columns.confidence[at] / (CONFIDENCE_SCALE * depth), TYPICAL_COST
    while cost > 1 and PAIR_COSTS[0, cost - 1] > heterozygous + 0.5 / CONFIDENCE_SCALE:
        cost -= 1  # for reads of low mapping quality
    haplotypes, count = len(rows) + 1, 0
    for kind in range(4):
        pile.classes[count]["count"], pile.classes[count]["traits"] = columns.depths[at, kind], kind
        for haplotype in range(haplotypes):
            pile.class_costs[count * haplotypes + haplotype] = cost * (haplotype > 0)
        count += columns.depths[at, kind] > 0
    for allele in range(len(rows)):
        row = rows[allele]
        row["depth"], row["carriers"] = depth, bit(allele + 1)
        row["ref_on_forward"] = columns.depths[at, 0] + columns.depths[at, 2]
        row["mapping_quality"] = UNKNOWN_MAPPING_QUALITY
        for kind in range(4):
            row["ref_counts"][kind] = columns.depths[at, kind]
    return Fit(depth, count, haplotypes, (0, 0), bit(0))


@inline
def _advance(nearby: Array, count: int, reads: Array, unseen: int, rows: Array) -> tuple[int, int]:
    """Update the list of reads near a locus. Returns its length and the next read to join it."""
    start, end, kept = rows[0]["position"] - MAX_FLANK, 0, 0
    for row in rows:
        end = max(end, row["position"] + max(row["repeat_length"], row["deleted"]))
    end += MAX_FLANK * (not is_snp(rows[0]) or rows[0]["flags"] & REALIGNED != 0)
    for index in range(unsigned(count)):
        nearby[unsigned(kept)] = nearby[index]
        kept += reads[unsigned(nearby[index])]["end"] > start
    while unseen < len(reads) and reads[unsigned(unseen)]["start"] < end:
        nearby[unsigned(kept)] = unseen
        kept += reads[unsigned(unseen)]["end"] > start
        unseen += 1
    return kept, unseen


@helper
def _fit_aligned(pileup: Pileup, pile: Pile, rows: Array, nearby: Array, search: Search) -> Fit:
    if is_snp(rows[0]):
        members = pile_bases(pileup, pile, rows, nearby)
    else:
        members = pile_indel(pileup, pile, rows[0], nearby)
    leaders = (search.leaders, _ALIGNED_LEADER_GAIN)
    return fit_members(pile, pileup.alignments.reads, members, len(rows) + 1, leaders)


@allocating
def _normalize_leaders(columns: Columns, pile: Pile, fit: Fit, room: Array, count: int) -> int:
    """`room` holds `count` rows, and may gain some. Returns how many it then has."""
    for haplotype in range(fit.haplotypes):
        if fit.leaders & bit(haplotype):
            mask = pile.masks[haplotype]
            pile.masks[haplotype], count = normalize_haplotype(columns, room, count, mask)
    find_conflicts(pile, room[:count])
    return count


@inline
def _label(rows: Array, pileup: Pileup, fit: Fit, first_class: int, first_cost: int) -> None:
    locus = rows[0]["key"]
    for row in rows:
        locus = min(locus, row["key"])
    for row in rows:
        row["locus"], row["haplotypes"], row["leaders"] = locus, fit.haplotypes, fit.leaders
        row["classes"], row["first_class"], row["first_cost"] = fit.classes, first_class, first_cost
        row["aligned_depth"] = depth_at(pileup.columns, row["position"] - (not is_snp(row)))
        if not is_snp(row):
            row["stutter_cost"] = min(indel_cost(pileup.model, row, 0), _MAX_STUTTER_COST)


@allocating
def _appended(store: Array, filled: int, values: Array) -> Array:
    """`store`, or a larger copy, with `values` after its first `filled`."""
    if filled + len(values) > len(store):
        larger = np.empty(2 * (filled + len(values)), store.dtype)
        for index in range(filled):
            larger[index] = store[index]
        store = larger
    for index in range(len(values)):
        store[unsigned(filled + index)] = values[index]
    return store


@kernel
def _evaluate(pileup: Pileup, listed: Array, search: Search) -> Loci:
    """Fill in `listed`, which is sorted by locus. Normalizing may add rows, out of order."""
    reads, columns = pileup.alignments.reads, pileup.columns
    pile, nearby = new_pile(len(reads) + 1), np.empty(len(reads) + 1, np.int32)
    marker_votes, last_marker = np.zeros(len(reads) * search.phases, MARKER_VOTE), -2
    room = len(listed)
    for row in listed:
        room += MAX_NEW_ALLELES * (row["flags"] & REALIGNED != 0 and row["key"] == row["locus"])
    rows = np.empty(room, ROW)
    classes, costs = np.empty(8 * len(listed), CLASS), np.empty(32 * len(listed), np.uint8)
    next_listed = first_row = first_class = first_cost = near_reads = unseen_read = 0
    while next_listed < len(listed):
        count = locus_end(listed, next_listed) - next_listed
        for index in range(count):
            rows[first_row + index] = listed[next_listed + index]
        next_listed += count
        locus = rows[first_row : first_row + count]
        if _is_quiet(columns, locus):
            fit = _fit_quiet(columns, pile, locus)
        else:
            near_reads, unseen_read = _advance(nearby, near_reads, reads, unseen_read, locus)
            for haplotype in range(count + 1):  # the reference, then each allele alone
                pile.masks[haplotype] = 1 << haplotype >> 1
            find_conflicts(pile, locus)
            if locus[0]["flags"] & REALIGNED:
                fit = realign(pileup, pile, locus, nearby[:near_reads], search)
                spare = rows[first_row : first_row + count + MAX_NEW_ALLELES]
                locus = spare[: _normalize_leaders(columns, pile, fit, spare, count)]
            else:
                fit = _fit_aligned(pileup, pile, locus, nearby[:near_reads], search)
            for allele in range(len(locus)):
                count_support(pile, fit, locus[allele], allele)
            may_link = search.phases and locus[0]["flags"] != 0
            if may_link and link_marker(pile, fit, locus, marker_votes, last_marker):
                last_marker = signed(locus[0]["position"])
        _label(locus, pileup, fit, first_class, first_cost)
        classes = _appended(classes, first_class, pile.classes[: fit.classes])
        costs = _appended(costs, first_cost, pile.class_costs[: fit.classes * fit.haplotypes])
        first_row += len(locus)
        first_class += fit.classes
        first_cost += fit.classes * fit.haplotypes
    return Loci(rows[:first_row], classes[:first_class], costs[:first_cost])
