"""Weigh each locus of a window: counts, likelihoods, artefacts and phase."""

import numpy as np

from bcaller.count.artefacts import artefact_cost, imbalance_cost
from bcaller.count.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.count.error_model import indel_cost
from bcaller.count.haplotypes import find_conflicts
from bcaller.count.pile import (
    MAX_HAPLOTYPES,
    PHRED,
    Pile,
    Window,
    count_votes,
    merge_mates,
    new_pile,
    weigh_pairs,
)
from bcaller.count.pileup import pile_bases, pile_indel
from bcaller.count.realign import MAX_FLANK, realign
from bcaller.count.schema import (
    LINK_DISTANCE,
    MARKER,
    PLAIN,
    REALIGNED,
    ROBUST,
    SHALLOW,
    locus_end,
    pair_count,
    pair_index,
)
from bcaller.formats.alleles import is_snp
from bcaller.formats.memory import trailing_zeros
from bcaller.jit import Array, helper, inline, kernel

_TYPICAL_COST = 32  # of one matching base, for the homozygote that no read supports
_REFERENCE_PRONENESS = 50  # stray reference reads are commoner than any one wrong allele
_SNP_LIKE_COST = 40  # indels that are cheaper errors than this are more prone to artefacts
_MARKER_ODDS = 20  # a heterozygote must lead both homozygotes by this much to be phased
_MAX_LINK = 999


@inline
def _weigh_quiet(columns: Columns, rows: Array, likelihoods: Array, cursor: int) -> None:
    """SNPs at a well-covered column where every read matches: its totals say all there is."""
    at, depth = rows[0]["position"] - columns.origin, depth_at(columns, rows[0]["position"])
    for allele in range(len(rows)):
        row = rows[allele]
        row["depth"], row["carriers"] = depth, 2 << allele
        for kind in range(4):
            row["ref_counts"][kind] = columns.depths[at, kind]
    heterozygous = columns.confidence[at] / CONFIDENCE_SCALE
    for second in range(len(rows) + 1):
        for first in range(second + 1):
            cost = heterozygous * (_TYPICAL_COST / 3 if first else second > 0)
            pair = cursor + pair_index(first, second)
            likelihoods[pair, PLAIN] = likelihoods[pair, ROBUST] = cost


@helper
def _proneness(window: Window, rows: Array, true: int, false: int) -> float:
    """How much commoner than for a SNP artefacts are that turn one mask's alleles into another's."""
    cheapest = _SNP_LIKE_COST
    for allele in range(len(rows)):
        if (true ^ false) >> allele & 1 and not is_snp(rows[allele]):
            cheapest = min(cheapest, indel_cost(window.model, rows[allele]))
    proneness = np.exp((cheapest - _SNP_LIKE_COST) / PHRED)
    return proneness * (_REFERENCE_PRONENESS if true and not false & ~true else 1)


@helper
def _allow_for_artefacts(
    window: Window, pile: Pile, rows: Array, fragments: int, best: tuple[int, int], out: Array
) -> None:
    """Lower the ROBUST costs of the homozygotes that rival the best pair, and of that pair."""
    first, second = best
    if first != second:
        out[pair_index(first, second), ROBUST] += imbalance_cost(pile, fragments, first, second)
    for rival in range(3):
        true, false = ((0, second), (first, second), (second, first))[rival]
        if true == false or (rival == 1 and first == 0):
            continue
        proneness = _proneness(window, rows, pile.masks[true], pile.masks[false])
        cost, artefact = artefact_cost(pile, fragments, true, false, proneness, window.model)
        out[pair_index(true, true), ROBUST] += cost
        for allele in range(len(rows)):
            if (pile.masks[false] & ~pile.masks[true]) >> allele & 1:
                rows[allele]["artefact"] = artefact


@helper
def _link(
    pile: Pile, rows: Array, fragments: int, best: tuple[int, int], votes: Array, previous: int
) -> bool:
    """Mark a clear heterozygote and phase it with the marker at `previous`. Returns whether it is one.

    `votes` holds, for each read, the marker that it last saw and its cost of lacking that allele.
    """
    first, second = best
    rivals = min(
        pile.pair_costs[pair_index(first, first)], pile.pair_costs[pair_index(second, second)]
    )
    if first == second or rivals < _MARKER_ODDS:
        return False
    allele = trailing_zeros(np.uint64(pile.masks[first] ^ pile.masks[second]))
    without, carrier = (second, first) if pile.masks[first] >> allele & 1 else (first, second)
    position, link = rows[0]["position"], 0
    for index in range(fragments):
        read, cap = pile.fragments[index]["read"], pile.fragments[index]["cap"]
        vote = min(pile.costs[index, without], cap) - min(pile.costs[index, carrier], cap)
        if votes[read, 0] == previous + 1 and position - previous <= LINK_DISTANCE:
            strength = min(abs(vote), abs(votes[read, 1]))
            link += strength if vote * votes[read, 1] > 0 else -strength
        votes[read, 0], votes[read, 1] = position + 1, vote
    rows[allele]["flags"] |= MARKER
    rows[allele]["link"] = max(min(link, _MAX_LINK), -_MAX_LINK)
    return True


@inline
def _advance(
    nearby: Array, count: int, reads: Array, following: int, rows: Array
) -> tuple[int, int]:
    """Update the list of reads near a locus. Returns its length and the next read to join it."""
    start, end, kept = rows[0]["position"] - MAX_FLANK, 0, 0
    for row in rows:
        end = max(end, row["position"] + max(row["repeat_length"], row["deleted"]))
    end += MAX_FLANK * (not is_snp(rows[0]) or rows[0]["flags"] & REALIGNED != 0)
    for index in range(np.uint64(count)):
        nearby[np.uint64(kept)] = nearby[index]
        kept += reads[np.uint64(nearby[index])]["end"] > start
    while following < len(reads) and reads[np.uint64(following)]["start"] < end:
        nearby[np.uint64(kept)] = following
        kept, following = kept + (reads[np.uint64(following)]["end"] > start), following + 1
    return kept, following


@helper
def _summarize(
    window: Window,
    pile: Pile,
    rows: Array,
    counts: tuple[int, int],
    best: tuple[int, int],
    out: Array,
) -> None:
    """Write a weighed locus's rows and likelihoods."""
    fragments, haplotypes = counts
    for pair in range(pair_count(haplotypes)):
        out[pair, PLAIN] = out[pair, ROBUST] = pile.pair_costs[pair]
    if best != (0, 0):
        _allow_for_artefacts(window, pile, rows, fragments, best, out)
    for allele in range(len(rows)):
        row = rows[allele]
        count_votes(pile, fragments, haplotypes, row, allele)
        for haplotype in range(haplotypes):
            row["carriers"] |= np.uint64(pile.masks[haplotype] >> allele & 1) << np.uint64(
                haplotype
            )


@kernel
def weigh_loci(window: Window, rows: Array) -> Array:
    """Fill in `rows`, which are sorted by locus, and return the likelihoods that they point to."""
    reads, columns = window.alignments.reads, window.columns
    pile, nearby = new_pile(len(reads)), np.empty(len(reads) + 1, np.int32)
    votes = np.zeros((len(reads), 2), np.int32)
    room = 0
    for row in rows:
        room += (
            pair_count(MAX_HAPLOTYPES)
            if row["flags"] & REALIGNED and row["key"] == row["locus"]
            else 4
        )
    likelihoods = np.empty((room, 2), np.float32)
    first = cursor = held = following = 0
    marker = -2
    while first < len(rows):
        end = locus_end(rows, first)
        locus, haplotypes = rows[first:end], end - first + 1
        leader, best, first = locus[0], (0, 0), end
        position, is_realigned = np.int64(leader["position"]), leader["flags"] & REALIGNED != 0
        quiet = not is_realigned and is_snp(leader) and not columns.noisy[position - columns.origin]
        if quiet and depth_at(columns, position) > SHALLOW:
            _weigh_quiet(columns, locus, likelihoods, cursor)
        else:
            held, following = _advance(nearby, held, reads, following, locus)
            for haplotype in range(haplotypes):
                pile.masks[haplotype] = 1 << haplotype >> 1
            find_conflicts(pile, locus)
            if is_realigned:
                fragments, haplotypes, best = realign(window, pile, locus, nearby[:held])
            else:
                if is_snp(leader):
                    members = pile_bases(window, pile, locus, nearby[:held])
                else:
                    members = pile_indel(window, pile, leader, nearby[:held])
                fragments = merge_mates(pile, reads, members, haplotypes)
                best = weigh_pairs(pile, fragments, haplotypes)
            _summarize(window, pile, locus, (fragments, haplotypes), best, likelihoods[cursor:])
            if leader["flags"] and _link(pile, locus, fragments, best, votes, marker):
                marker = position
        for row in locus:
            row["haplotypes"], row["pairs"] = haplotypes, cursor
            row["aligned_depth"] = depth_at(columns, row["position"] - (not is_snp(row)))
        cursor += pair_count(haplotypes)
    return likelihoods[:cursor].copy()
