"""Evaluate the listed alleles of a window: each locus's haplotypes, classes and counts."""

import numpy as np

from bcaller.formats.genome.alleles import is_snp
from bcaller.haplotypes.as_aligned import pile_bases, pile_indel
from bcaller.haplotypes.candidates import MAX_ALLELES, Search
from bcaller.haplotypes.classes import PAIR_COSTS, bit
from bcaller.haplotypes.frames import MAX_FLANK
from bcaller.haplotypes.normalize import MAX_NEW_ALLELES, normalize_haplotype
from bcaller.haplotypes.pile import Fit, Pile, fit_members, new_pile
from bcaller.haplotypes.proposals import find_conflicts
from bcaller.haplotypes.realign import realign
from bcaller.haplotypes.rows import REALIGNED, ROW, SHALLOW, UNKNOWN_MAPPING_QUALITY, locus_end
from bcaller.haplotypes.store import Store, add_locus, new_store
from bcaller.haplotypes.support import count_support
from bcaller.native.jit import Array, allocating, helper, inline, kernel, unsigned
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.pileup.error_model import TYPICAL_COST
from bcaller.pileup.windows import Pileup

_ALIGNED_LEADER_GAIN = 30.0  # a leader costs no realignment here, so less is asked of it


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


@kernel
def evaluate_listed(pileup: Pileup, listed: Array, search: Search) -> Store:
    """`listed` is sorted by locus, and is changed. Normalizing may add rows, out of order."""
    reads, columns = pileup.alignments.reads, pileup.columns
    pile, nearby = new_pile(len(reads) + 1), np.empty(len(reads) + 1, np.int32)
    store = new_store(len(listed) + 4 * MAX_NEW_ALLELES)
    room = np.empty(MAX_ALLELES + MAX_NEW_ALLELES, ROW)
    first = near_reads = unseen_read = 0
    while first < len(listed):
        locus = listed[first : locus_end(listed, first)]
        first, count = first + len(locus), len(locus)
        if _is_quiet(columns, locus):
            fit = _fit_quiet(columns, pile, locus)
        else:
            near_reads, unseen_read = _advance(nearby, near_reads, reads, unseen_read, locus)
            for haplotype in range(count + 1):  # the reference, then each allele alone
                pile.masks[haplotype] = 1 << haplotype >> 1
            find_conflicts(pile, locus)
            if locus[0]["flags"] & REALIGNED:
                fit = realign(pileup, pile, locus, nearby[:near_reads], search)
                for index in range(count):
                    room[index] = locus[index]
                spare = room[: count + MAX_NEW_ALLELES]
                locus = spare[: _normalize_leaders(columns, pile, fit, spare, count)]
            else:
                fit = _fit_aligned(pileup, pile, locus, nearby[:near_reads], search)
            for allele in range(len(locus)):
                count_support(pile, fit, locus[allele], allele)
        store = add_locus(store, pileup, pile, fit, locus, search)
    return store
