"""Give a haplotype with several alleles one spelling, whatever the aligner made of its reads.

It is aligned to the reference with the scores that GATK's HaplotypeCaller uses for this (200,
-150, -260, -11), so that its alleles are the ones found in gnomAD and other databases.
"""

import numpy as np

from bcaller.formats.genome.alleles import MAX_LENGTH, allele_end, is_indel, is_snp, set_allele
from bcaller.formats.genome.reference import N
from bcaller.haplotypes.proposals import spell_haplotype
from bcaller.haplotypes.rows import CANDIDATE, KNOWN, REALIGNED, REQUESTED, ROW
from bcaller.native.jit import Array, allocating, helper, inline, signed
from bcaller.pileup.columns import Columns
from bcaller.pileup.repeats import describe_repeats

MAX_NEW_ALLELES = 8
# Those scores as costs of an alignment from end to end.
_MISMATCH, _GAP_OPEN, _GAP_EXTEND = 350, 360, 111
_NEVER = 1 << 28
_ALIGNED, _DELETED, _INSERTED = range(3)
FLANK = 30


@helper
def _fill(costs: Array, reference: Array, letters: Array) -> None:
    """costs[i, j, state]: the cheapest alignment of i and j bases that ends so (Gotoh)."""
    for i in range(len(reference) + 1):
        for j in range(len(letters) + 1):
            aligned = deleted = inserted = _NEVER
            if i and j:
                before = min(costs[i - 1, j - 1, 0], costs[i - 1, j - 1, 1], costs[i - 1, j - 1, 2])
                aligned = before + _MISMATCH * (reference[i - 1] != letters[j - 1])
                deleted = min(
                    costs[i - 1, j, _ALIGNED] + _GAP_OPEN, costs[i - 1, j, _DELETED] + _GAP_EXTEND
                )
                inserted = min(
                    costs[i, j - 1, _ALIGNED] + _GAP_OPEN, costs[i, j - 1, _INSERTED] + _GAP_EXTEND
                )
            costs[i, j, _ALIGNED] = aligned if i or j else 0
            costs[i, j, _DELETED], costs[i, j, _INSERTED] = deleted, inserted


@helper
def _trace(found: Array, costs: Array, columns: Columns, start: int, letters: Array) -> int:
    """Fill `found` from its end with the alignment's alleles. Returns the first, or -1."""
    i, j, first, state = costs.shape[0] - 1, len(letters), len(found), _ALIGNED
    while i and j:
        end_i, end_j = i, j
        if state == _ALIGNED:
            i, j = i - 1, j - 1
            for other in (_DELETED, _INSERTED):  # ties keep aligning, which moves gaps left
                state = other if costs[i, j, other] < costs[i, j, state] else state
            if columns.bases[start + i - columns.origin] == letters[j]:
                continue
        else:
            extending = True
            while extending:
                cost = costs[i, j, state]
                i, j = i - (state == _DELETED), j - (state == _INSERTED)
                extending = costs[i, j, state] + _GAP_EXTEND == cost
            state = _ALIGNED
        first -= 1
        if (
            first < 0
            or max(end_i - i, end_j - j) > MAX_LENGTH
            or columns.bases[start + i - columns.origin] == N
        ):
            return -1
        if not set_allele(
            found[first], columns.bases, columns.origin, start + i, end_i - i, letters[j:end_j]
        ):
            return -1
    return first


@inline
def _needs_spelling(rows: Array, mask: int) -> bool:
    """Whether it has an indel among other alleles, in a spelling that nobody listed."""
    has_indel, listed = False, True
    for allele in range(len(rows)):
        if mask >> allele & 1:
            has_indel |= not is_snp(rows[allele])
            listed &= rows[allele]["flags"] & (KNOWN | REQUESTED) != 0
    return has_indel and mask & mask - 1 != 0 and not listed


@allocating
def normalize_haplotype(columns: Columns, rows: Array, count: int, mask: int) -> tuple[int, int]:
    """A haplotype's mask in that spelling, and the new count of `rows`, which may have grown."""
    if not _needs_spelling(rows[:count], mask):
        return mask, count
    start, end, gained = 1 << 40, 0, 0
    for allele in range(count):
        if mask >> allele & 1:
            row = rows[allele]
            start = min(start, row["position"] - FLANK)
            end = max(end, row["position"] + max(row["repeat_length"], row["deleted"]) + FLANK)
            gained += signed(row["inserted"]) - signed(row["deleted"])
    letters, again = np.empty((2, end - start + gained), np.uint8)
    spell_haplotype(letters, columns, rows[:count], mask, start)
    costs = np.empty((end - start + 1, len(letters) + 1, 3), np.int32)
    _fill(costs, columns.bases[start - columns.origin : end - columns.origin], letters)
    found = np.zeros(MAX_NEW_ALLELES, ROW)
    first = _trace(found, costs, columns, start, letters)
    if first < 0 or count + len(found) - first > len(rows):
        return mask, count
    found, reached = found[first:], start
    for row in found:  # left-aligning may have carried an indel past its neighbour
        if row["position"] < max(reached, 0):
            return mask, count
        reached = allele_end(row) + is_indel(row)
    spell_haplotype(again, columns, found, (1 << len(found)) - 1, start)
    for index in range(len(letters)):
        if again[index] != letters[index]:
            return mask, count
    describe_repeats(found, columns.bases, columns.origin)
    mask = 0
    for index in range(len(found)):
        allele = 0
        while allele < count and rows[allele]["key"] != found[index]["key"]:
            allele += 1
        if allele == count:
            found[index]["flags"] = CANDIDATE | REALIGNED
            rows[count], count = found[index], count + 1
        mask |= 1 << allele
    return mask, count
