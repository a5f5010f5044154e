"""Candidate haplotypes of a locus: which sets of its alleles to try, and their sequences."""

import numpy as np

from bcaller.formats.genome.alleles import allele_end, inserted_base, is_indel
from bcaller.formats.genome.reference import N
from bcaller.haplotypes.banded import GAP_EXTEND, GAP_OPEN, HAPLOTYPE_PLANES, LETTER
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.pile import Fit, Pile
from bcaller.haplotypes.rows import MAX_HAPLOTYPES
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed
from bcaller.native.lanes import repeat, store
from bcaller.pileup.columns import Columns
from bcaller.pileup.error_model import gap_extension

_SEEN_HAPLOTYPES = 8  # the commonest combinations that reads show are tried first
_COMBINATIONS = 256  # the most that are counted


@inline
def _blocks(first: Record, second: Record) -> bool:
    if is_indel(first) and is_indel(second):  # two in one repeat are better told as one
        reach = max(first["repeat_length"], first["deleted"])
        return second["position"] <= first["position"] + reach
    return second["position"] < allele_end(first) + (is_indel(second) and first["inserted"] == 0)


@inline
def exclude(one: Record, other: Record) -> bool:
    """Whether two alleles cannot share a haplotype."""
    return _blocks(one, other) if one["key"] < other["key"] else _blocks(other, one)


@helper
def find_conflicts(pile: Pile, rows: Array) -> None:
    for second in range(len(rows)):
        pile.conflicts[second] = 0
        for first in range(second):
            if exclude(rows[first], rows[second]):
                pile.conflicts[first] |= 1 << second
                pile.conflicts[second] |= 1 << first


@helper
def _offer(pile: Pile, count: int, mask: int) -> int:
    """Append a haplotype if it is possible and new, and there is room. Returns the new count."""
    allele = 0
    while mask >> allele:
        if mask >> allele & 1 and mask & pile.conflicts[allele]:
            return count
        allele += 1
    for haplotype in range(count):
        if pile.masks[haplotype] == mask:
            return count
    if count == MAX_HAPLOTYPES:
        return count
    pile.masks[count] = mask
    return count + 1


@allocating
def offer_seen(pile: Pile, count: int, members: int) -> int:
    """Append the combinations of alleles that most reads show."""
    combinations, reads = np.empty((2, _COMBINATIONS), np.int64)
    distinct = 0
    for index in range(members):
        mask = signed(pile.members[index]["shown"])
        if mask & mask - 1:
            slot = 0
            while slot < distinct and combinations[slot] != mask:
                slot += 1
            if slot < distinct:
                reads[slot] += 1
            elif slot < _COMBINATIONS:
                combinations[slot], reads[slot] = mask, 1
                distinct += 1
    for _ in range(min(distinct, _SEEN_HAPLOTYPES)):
        commonest = 0
        for slot in range(distinct):
            commonest = slot if reads[slot] > reads[commonest] else commonest
        count = _offer(pile, count, combinations[commonest])
        reads[commonest] = 0
    return count


@helper
def offer_neighbours(pile: Pile, fit: Fit, alleles: int) -> int:
    """Append each haplotype that is one allele away from a leader, the best pair's first."""
    count, pair = fit.haplotypes, bit(fit.pair[0]) | bit(fit.pair[1])
    for leaders in (pair, fit.leaders & ~pair):
        for haplotype in range(fit.haplotypes):
            for allele in range(alleles if leaders & bit(haplotype) else 0):
                mask = (pile.masks[haplotype] ^ 1 << allele) & ~pile.conflicts[allele]
                count = _offer(pile, count, mask)
    return count


@helper
def spell_haplotype(letters: Array, columns: Columns, rows: Array, mask: int, start: int) -> None:
    """Fill `letters` with the haplotype that begins at reference position `start`."""
    count, at = 0, start - columns.origin
    for allele in range(len(rows) + 1):
        if allele < len(rows) and not mask >> allele & 1:
            continue
        until = rows[allele]["position"] - columns.origin if allele < len(rows) else 1 << 30
        while at < until and count < len(letters):
            letters[count] = columns.bases[at] if 0 <= at < len(columns.bases) else N
            count, at = count + 1, at + 1
        if allele < len(rows):
            for index in range(min(rows[allele]["inserted"], len(letters) - count)):
                letters[count] = inserted_base(rows[allele], index)
                count += 1
            at += rows[allele]["deleted"]


@helper
def price_gaps(
    priced: Array, letters: Array, gap_costs: Array, units: Array, copies: Array
) -> None:
    """Lay `letters` out for `banded.align`, with the gap costs of the repeat at each position."""
    for index in range(len(letters)):
        unit = units[index]
        extension = gap_extension(unit)
        opening, at = (
            max(gap_costs[unit, copies[index]] - extension * (unit - 1), 2),
            index * HAPLOTYPE_PLANES,
        )
        store(priced, at + LETTER, repeat(letters[index]))
        store(priced, at + GAP_OPEN, repeat(opening))
        store(priced, at + GAP_EXTEND, repeat(extension))
