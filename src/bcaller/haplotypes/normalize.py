"""Give a haplotype with several alleles one spelling, whatever the aligner made of its reads.

It is aligned to the reference with the scores that GATK's HaplotypeCaller uses for this (200,
-150, -260, -11), so that its alleles are the ones found in gnomAD and other databases.
"""

import numpy as np

from bcaller.formats.genome.alleles import (
    MAX_DELETED,
    MAX_INSERTED,
    allele_end,
    is_indel,
    is_long,
    is_snp,
    set_allele,
)
from bcaller.formats.genome.reference import N
from bcaller.haplotypes.proposals import spell_haplotype
from bcaller.haplotypes.rows import CANDIDATE, KNOWN, REALIGNED, REQUESTED, ROW
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.pileup.columns import Columns
from bcaller.pileup.repeats import describe_repeats

MAX_NEW_ALLELES = 8
# Those scores as costs of an alignment from end to end.
_MISMATCH, _GAP_OPEN, _GAP_EXTEND = 350, 360, 111
_NEVER = 1 << 28
_ALIGNED, _DELETED, _INSERTED = range(3)
FLANK = 30
_KEPT = 12  # of the bases that are alike at each end, for gaps to move into
_BAND = 32  # diagonals beyond those between the two ends
# It replaces the reference from start to end by the letters from first to last.
_EDIT = np.dtype([(name, np.int64) for name in ("start", "end", "first", "last")])


@helper
def _fill(costs: Array, reference: Array, letters: Array) -> None:
    """costs[i, j, state]: the cheapest alignment of i and j bases that ends so (Gotoh)."""
    gained = len(letters) - len(reference)
    costs[0] = _NEVER
    costs[0, 0, _ALIGNED] = 0
    for i in range(1, len(reference) + 1):
        first = max(i + min(gained, 0) - _BAND, 1)
        last = min(i + max(gained, 0) + _BAND, len(letters))
        above, own, base = costs[i - 1], costs[i], reference[i - 1]
        own[first - 1], own[min(last + 1, len(letters))] = _NEVER, _NEVER
        aligned = inserted = _NEVER
        for j in range(unsigned(first), unsigned(last + 1)):
            left = j - unsigned(1)
            inserted = min(aligned + _GAP_OPEN, inserted + _GAP_EXTEND)
            aligned = min(above[left, 0], above[left, 1], above[left, 2])
            aligned += _MISMATCH * (base != letters[left])
            own[j, _ALIGNED], own[j, _INSERTED] = aligned, inserted
            own[j, _DELETED] = min(above[j, _ALIGNED] + _GAP_OPEN, above[j, _DELETED] + _GAP_EXTEND)


@helper
def _trace(edits: Array, costs: Array, reference: Array, letters: Array) -> int:
    """Fill `edits` from its end with the alignment's. Returns the first, or -1 if it is full."""
    i, j, first, state = len(reference), len(letters), len(edits), _ALIGNED
    while i and j:
        end_i, end_j = i, j
        if state == _ALIGNED:
            i, j = i - 1, j - 1
            for other in (_DELETED, _INSERTED):  # ties keep aligning, which moves gaps left
                state = other if costs[i, j, other] < costs[i, j, state] else state
            if reference[i] == letters[j]:
                continue
        else:
            extending = True
            while extending:
                cost = costs[i, j, state]
                i, j = i - (state == _DELETED), j - (state == _INSERTED)
                extending = costs[i, j, state] + _GAP_EXTEND == cost
            state = _ALIGNED
        first -= 1
        if first < 0:
            return -1
        edit = edits[first]
        edit["start"], edit["end"], edit["first"], edit["last"] = i, end_i, j, end_j
    return first


@helper
def _as_allele(row: Record, edit: Record, columns: Columns, start: int, letters: Array) -> bool:
    """False if the edit is too long, at an N or no change."""
    bases, shift = columns.bases, start - columns.origin
    low, high, first, last = edit["start"], edit["end"], edit["first"], edit["last"]
    while low < high and first < last and bases[shift + high - 1] == letters[last - 1]:
        high, last = high - 1, last - 1
    while low < high and first < last and bases[shift + low] == letters[first]:
        low, first = low + 1, first + 1
    is_usable = high - low <= MAX_DELETED and last - first <= MAX_INSERTED
    for at in range(low, max(high, low + 1)):
        is_usable &= bases[shift + at] != N
    return (
        is_usable
        and high - low + last - first > 0
        and set_allele(row, bases, columns.origin, start + low, high - low, letters[first:last])
    )


@allocating
def list_differences(found: Array, columns: Columns, start: int, end: int, letters: Array) -> int:
    """Fill `found` with the alleles that turn the reference from `start` to `end` into `letters`.

    Returns how many, or -1 if they cannot be written. An indel that left-aligning would carry past
    its neighbour becomes one allele with it.
    """
    reference = columns.bases[start - columns.origin : end - columns.origin]
    head = tail = 0
    shorter = min(len(reference), len(letters))
    while (
        tail < shorter and reference[len(reference) - 1 - tail] == letters[len(letters) - 1 - tail]
    ):
        tail += 1
    while head + tail < shorter and reference[head] == letters[head]:
        head += 1
    is_one_indel = head + tail == shorter and len(reference) != len(letters)
    head, tail = max(head - _KEPT, 0), max(tail - _KEPT, 0)
    reference, letters = (
        reference[head : len(reference) - tail],
        letters[head : len(letters) - tail],
    )
    edits, count = np.empty(len(found), _EDIT), 0
    if is_one_indel:
        first, edit = len(edits) - 1, edits[len(edits) - 1]
        edit["start"], edit["end"], edit["first"], edit["last"] = 0, len(reference), 0, len(letters)
    else:
        costs = np.empty((len(reference) + 1, len(letters) + 1, 3), np.int32)
        _fill(costs, reference, letters)
        first = _trace(edits, costs, reference, letters)
    for index in range(first, len(edits) if first >= 0 else first):
        edits[count] = edits[index]
        while True:
            if not _as_allele(found[count], edits[count], columns, start + head, letters):
                return -1
            before = found[max(count - 1, 0)]
            if not count or found[count]["position"] >= allele_end(before) + is_indel(before):
                break
            edits[count - 1]["end"], edits[count - 1]["last"] = (
                edits[count]["end"],
                edits[count]["last"],
            )
            count -= 1
        count += 1
    return count if first >= 0 and (not count or found[0]["position"] >= 0) else -1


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
    letters = np.empty(end - start + gained, np.uint8)
    spell_haplotype(letters, columns, rows[:count], mask, start)
    found = np.zeros(MAX_NEW_ALLELES, ROW)
    listed = list_differences(found, columns, start, end, letters)
    if listed < 0 or count + listed > len(rows):
        return mask, count
    found = found[:listed]
    for row in found:
        if is_long(row) or not (is_snp(row) or is_indel(row)):
            return mask, count
    describe_repeats(found, columns.bases, columns.origin)
    mask = 0
    for index in range(len(found)):
        allele = 0
        while allele < count and rows[allele]["key"] != found[index]["key"]:
            allele += 1
        if allele == count:
            found[index]["flags"] = CANDIDATE | REALIGNED
            found[index]["span"], found[index]["read_length"] = (
                rows[0]["span"],
                rows[0]["read_length"],
            )
            rows[count], count = found[index], count + 1
        mask |= 1 << allele
    return mask, count
