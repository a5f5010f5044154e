"""Weigh each locus of a window: counts, likelihoods, artefacts and phase."""

import numpy as np

from bcaller.evidence.schema import (
    LINK_DISTANCE,
    MARKER,
    MAX_HAPLOTYPES,
    PLAIN,
    REALIGNED,
    ROBUST,
    ROW,
    SHALLOW,
    SNP_RATE,
    clustered,
    locus_end,
    pair_count,
    pair_index,
)
from bcaller.formats.genome.alleles import is_snp
from bcaller.haplotypes.as_aligned import pile_bases, pile_indel
from bcaller.haplotypes.normalize import MAX_NEW_ALLELES, respell
from bcaller.haplotypes.pile import (
    PHRED,
    Pile,
    Window,
    count_votes,
    merge_mates,
    new_pile,
    weigh_pairs,
)
from bcaller.haplotypes.proposals import find_conflicts
from bcaller.haplotypes.realign import MAX_FLANK, realign
from bcaller.models.genotype.artefacts import Artefacts, allowances, duplication_chance
from bcaller.native.jit import Array, allocating, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import trailing_zeros
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.pileup.error_model import indel_cost

_TYPICAL_COST = 32  # of one matching base, for the homozygote that no read supports
_REFERENCE_PRONENESS = 30  # stray reference reads are commoner than any one wrong allele
_SLIP_PRONENESS = 3e5  # times a slip's rate squared: repeats differ in how much they slip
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
    """How much commoner than for a SNP artefacts are that turn one mask's alleles into another's.

    Alleles that are rare as variants are rare as artefacts, unless the polymerase slips there.
    """
    rate, slips = 1.0, 1.0
    for allele in range(len(rows)):
        row = rows[allele]
        if (false & ~true) >> allele & 1:
            rate *= row["rate"] if rate == 1 else clustered(row["rate"])
        if (true ^ false) >> allele & 1:
            slips *= 0.0 if is_snp(row) else np.exp(indel_cost(window.model, row) / PHRED)
    relative = _REFERENCE_PRONENESS if rate == 1 else min(rate / SNP_RATE, _REFERENCE_PRONENESS)
    return max(relative * window.model.artefacts, _SLIP_PRONENESS * slips**2)


@inline
def _note_artefacts(
    pile: Pile, rows: Array, true: int, false: int, artefacts: Artefacts, out: Array
) -> None:
    out[pair_index(true, true), ROBUST] = pile.pair_costs[pair_index(true, true)] + artefacts.cost
    for allele in range(len(rows)):
        if (pile.masks[false] & ~pile.masks[true]) >> allele & 1:
            rows[allele]["artefact"] = artefacts.likeliest


@helper
def _allow_for_artefacts(
    window: Window, pile: Pile, rows: Array, fragments: int, best: tuple[int, int], out: Array
) -> None:
    """Set the ROBUST costs of the best pair, and of the homozygotes that compete with it."""
    first, second = best
    depth = depth_at(window.columns, rows[0]["position"] - 1)
    duplicated, masks = duplication_chance(depth / window.model.duplicated_depth), pile.masks
    if first != 0:  # the reference competes too
        proneness = _proneness(window, rows, 0, masks[second])
        found = allowances(pile, fragments, (0, second), (proneness, 0.0), duplicated)
        _note_artefacts(pile, rows, 0, second, found.first, out)
    if first != second:
        of_first = _proneness(window, rows, masks[first], masks[second])
        of_second = _proneness(window, rows, masks[second], masks[first])
        found = allowances(pile, fragments, best, (of_first, of_second), duplicated)
        _note_artefacts(pile, rows, first, second, found.first, out)
        _note_artefacts(pile, rows, second, first, found.second, out)
        homozygote = pile.pair_costs[pair_index(first, first)]
        out[pair_index(first, second), ROBUST] = homozygote + found.heterozygote


@helper
def _link(
    pile: Pile, rows: Array, fragments: int, best: tuple[int, int], votes: Array, previous: int
) -> bool:
    """If the locus is a clear heterozygote, mark it and phase it with the marker at `previous`.

    `votes` holds, for each read, the marker that it last saw and its cost of lacking that allele.
    """
    first, second = best
    rivals = min(
        pile.pair_costs[pair_index(first, first)], pile.pair_costs[pair_index(second, second)]
    )
    if first == second or rivals < _MARKER_ODDS:
        return False
    allele = trailing_zeros(unsigned(pile.masks[first] ^ pile.masks[second]))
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
    for index in range(unsigned(count)):
        nearby[unsigned(kept)] = nearby[index]
        kept += reads[unsigned(nearby[index])]["end"] > start
    while following < len(reads) and reads[unsigned(following)]["start"] < end:
        nearby[unsigned(kept)] = following
        kept, following = kept + (reads[unsigned(following)]["end"] > start), following + 1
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
            row["carriers"] |= unsigned(pile.masks[haplotype] >> allele & 1) << unsigned(haplotype)


@allocating
def _weigh_realigned(
    window: Window, pile: Pile, rows: Array, count: int, nearby: Array
) -> tuple[int, tuple[int, int], tuple[int, int]]:
    """Weigh `count` rows. Returns their new count, (fragments, haplotypes) and the best pair."""
    fragments, haplotypes, best = realign(window, pile, rows[:count], nearby)
    for haplotype in best:
        pile.masks[haplotype], count = respell(window.columns, rows, count, pile.masks[haplotype])
        if best[0] == best[1]:
            break
    find_conflicts(pile, rows[:count])
    return count, (fragments, haplotypes), best


@helper
def _weigh_aligned(
    window: Window, pile: Pile, rows: Array, nearby: Array
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Returns (fragments, haplotypes) and the best pair."""
    if is_snp(rows[0]):
        members = pile_bases(window, pile, rows, nearby)
    else:
        members = pile_indel(window, pile, rows[0], nearby)
    fragments = merge_mates(pile, window.alignments.reads, members, len(rows) + 1)
    return (fragments, len(rows) + 1), weigh_pairs(pile, fragments, len(rows) + 1)


@inline
def _label(rows: Array, columns: Columns, haplotypes: int, pairs: int) -> None:
    locus = rows[0]["key"]
    for row in rows:
        locus = min(locus, row["key"])
    for row in rows:
        row["locus"], row["haplotypes"], row["pairs"] = locus, haplotypes, pairs
        row["aligned_depth"] = depth_at(columns, row["position"] - (not is_snp(row)))


@kernel
def weigh_loci(window: Window, listed: Array) -> tuple[Array, Array]:
    """The filled-in rows of `listed`, which is sorted by locus, and their likelihoods.

    Respelling may add rows to a locus, and so leave them out of order.
    """
    reads, columns = window.alignments.reads, window.columns
    pile, nearby = new_pile(len(reads)), np.empty(len(reads) + 1, np.int32)
    votes, realigned = np.zeros((len(reads), 2), np.int32), 0
    for row in listed:
        realigned += row["flags"] & REALIGNED != 0 and row["key"] == row["locus"]
    rows = np.empty(len(listed) + realigned * MAX_NEW_ALLELES, ROW)
    likelihoods = np.empty(
        (4 * len(listed) + realigned * pair_count(MAX_HAPLOTYPES), 2), np.float32
    )
    taken = first = pairs = held = following = 0
    marker = -2
    while taken < len(listed):
        count = locus_end(listed, taken) - taken
        for index in range(count):
            rows[first + index] = listed[taken + index]
        leader, haplotypes, taken = rows[first], count + 1, taken + count
        position, is_realigned = signed(leader["position"]), leader["flags"] & REALIGNED != 0
        quiet = not is_realigned and is_snp(leader) and not columns.noisy[position - columns.origin]
        if quiet and depth_at(columns, position) > SHALLOW:
            _weigh_quiet(columns, rows[first : first + count], likelihoods, pairs)
        else:
            held, following = _advance(nearby, held, reads, following, rows[first : first + count])
            for haplotype in range(haplotypes):
                pile.masks[haplotype] = 1 << haplotype >> 1
            find_conflicts(pile, rows[first : first + count])
            if is_realigned:
                room = rows[first : first + count + MAX_NEW_ALLELES]
                count, sizes, best = _weigh_realigned(window, pile, room, count, nearby[:held])
            else:
                sizes, best = _weigh_aligned(
                    window, pile, rows[first : first + count], nearby[:held]
                )
            locus, haplotypes = rows[first : first + count], sizes[1]
            _summarize(window, pile, locus, sizes, best, likelihoods[pairs:])
            if leader["flags"] and _link(pile, locus, sizes[0], best, votes, marker):
                marker = position
        _label(rows[first : first + count], columns, haplotypes, pairs)
        first, pairs = first + count, pairs + pair_count(haplotypes)
    return rows[:first], likelihoods[:pairs].copy()
