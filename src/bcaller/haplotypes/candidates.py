"""Which alleles get a row, and which of them are weighed together as one locus."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import CANDIDATE, GENOTYPED, KNOWN, REALIGNED, REQUESTED, ROW, SHALLOW
from bcaller.formats.genome.alleles import (
    allele_end,
    copy_allele,
    is_indel,
    is_snp,
    set_snp,
    snp_key,
)
from bcaller.formats.genome.reference import N
from bcaller.haplotypes.chains import cut_long_chains
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed, unsigned
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.pileup.repeats import allele_extent, describe_repeats

MAX_ALLELES = 24  # in one locus; any more are weighed alone, by their alignments
COMMON = 128  # a flag of wanted alleles only: worth realigning for even if no CIGAR shows it

_MIN_SNP_ODDS = 10  # Phred, of a heterozygote over 0/0; the kindest prior of a new SNP is -20
_STRONG_MISMATCHES = 4  # summed cost for each fragment: about one in eight, whatever the odds
_MIN_INDEL_SHARE = 0.08
_LONG_INDEL, _MIN_LONG_INDEL_SHARE = 8, 0.03  # few reads align across these
_SNP_GAP, _INDEL_GAP = 5, 15  # alleles further apart than this are weighed apart
_CELL, _AGE = 64, 96  # with the longest repeat, a locus's alleles lie within 512 bases
_NO_KEY = np.iinfo(np.int64).max


class Rule(NamedTuple):
    """Which alleles get a row, beside the candidates."""

    every_mismatch: bool
    plainly_absent: bool  # known ones that no read of many shows


class Wanted(NamedTuple):
    """Alleles that get a row with or without support, sorted by key."""

    alleles: Array
    flags: Array

    def between(self, start: int, end: int) -> "Wanted":
        part = slice(*(bisect_left(self.alleles["position"], each) for each in (start, end)))
        return Wanted(self.alleles[part], self.flags[part])


@inline
def _snp_is_candidate(columns: Columns, at: int, base: int) -> bool:
    weight, against = columns.mismatches[at, base], columns.confidence[at] // CONFIDENCE_SCALE
    strong = weight >= max(_STRONG_MISMATCHES * depth_at(columns, at + columns.origin), 60)
    return weight - against >= _MIN_SNP_ODDS or strong


@inline
def _indel_is_candidate(event: Record, support: int, depth: int) -> bool:
    is_long = event["deleted"] + event["inserted"] >= _LONG_INDEL
    share = _MIN_LONG_INDEL_SHARE if is_long else _MIN_INDEL_SHARE
    return support >= share * depth and (support >= 2 or depth <= SHALLOW)


@inline
def _next_snp(columns: Columns, after: int, end: int, every_mismatch: bool) -> int:
    """The key of the first SNP past key `after` that the reads ask a row for."""
    at, base = (after >> 32) - columns.origin, (after & 3) + 1
    while at < end - columns.origin:
        if columns.noisy[unsigned(at)] and columns.bases[at] != N:
            while base < 4:
                if columns.mismatches[at, base] and (
                    every_mismatch or _snp_is_candidate(columns, at, base)
                ):
                    return snp_key(at + columns.origin, base)
                base += 1
        at, base = at + 1, 0
    return _NO_KEY


@helper
def _list_rows(
    rows: Array,
    support: Array,
    columns: Columns,
    events: Array,
    wanted: Wanted,
    bounds: tuple[int, int],
    rule: Rule,
) -> int:
    """Merge the three sorted sources. `support` is in reads; 0 lets a row be weighed alone."""
    start, end = bounds
    count = next_event = next_wanted = 0
    snp = _next_snp(columns, snp_key(start - 1, 3), end, rule.every_mismatch)
    while True:
        event_key = events[next_event]["key"] if next_event < len(events) else _NO_KEY
        wanted_key = (
            wanted.alleles[next_wanted]["key"] if next_wanted < len(wanted.flags) else _NO_KEY
        )
        key = min(snp, event_key, wanted_key)
        position = key >> 32
        if position >= end:
            return count
        row, flags, reads = rows[count], 0, 0.0
        if key == snp:
            set_snp(row, position, key & 3)
            snp = _next_snp(columns, key, end, rule.every_mismatch)
        if key == wanted_key:
            copy_allele(row, wanted.alleles[next_wanted])
            flags, next_wanted = signed(wanted.flags[next_wanted]), next_wanted + 1
        while next_event < len(events) and events[next_event]["key"] == key:
            copy_allele(row, events[next_event])
            reads, next_event = reads + 1, next_event + 1
        if position < start:
            continue
        at, depth = position - columns.origin, depth_at(columns, position)
        if is_snp(row):
            if columns.noisy[at] and _snp_is_candidate(columns, at, key & 3):
                flags, reads = flags | CANDIDATE, columns.mismatches[at, key & 3] / 30
            elif flags and depth <= SHALLOW:
                reads = columns.mismatches[at, key & 3] / 30
        else:
            depth = max(depth_at(columns, position - 1), depth)
            if reads and _indel_is_candidate(row, int(reads), depth):
                flags |= CANDIDATE
            elif not flags:
                continue
            elif not is_indel(row) or (flags & (COMMON | REQUESTED) and depth <= SHALLOW):
                reads += 0.01
            elif reads * SHALLOW * 3 < depth:
                reads = 0.0
        absent = (
            depth_at(columns, position - (not is_snp(row))) > SHALLOW and flags & GENOTYPED == KNOWN
        )
        absent = absent and not (columns.noisy[at] if is_snp(row) else key == event_key or reads)
        if (depth or flags & CANDIDATE) and (rule.plainly_absent or not absent):
            row["flags"], support[count] = flags & GENOTYPED, reads
            count += 1


@inline
def _may_be_deleted(row: Record, rows: Array, members: Array, columns: Columns) -> bool:
    """Whether a known SNP that its prior could call lies under one of the locus's deletions."""
    position, under = row["position"], False
    for member in members:
        under |= rows[member]["inserted"] == 0 and rows[member][
            "position"
        ] <= position < allele_end(rows[member])
    doubtful = columns.noisy[position - columns.origin] or depth_at(columns, position) <= SHALLOW
    return under and doubtful and is_snp(row) and row["flags"] & KNOWN != 0


@helper
def _join(rows: Array, members: Array, support: Array, reach: int, columns: Columns) -> None:
    """Make one realigned locus of `members`, and of the unsupported alleles that depend on them."""
    for _ in range(len(members) - MAX_ALLELES):
        weakest = -1
        for member in members:
            if support[member] and (weakest < 0 or support[member] <= support[weakest]):
                weakest = member
        support[weakest] = 0
    room, locus, index = MAX_ALLELES - len(members), -1, members[0]
    while index > 0 and rows[index - 1]["position"] == rows[index]["position"]:
        index -= 1
    while index < len(rows) and (index <= members[-1] or rows[index]["position"] < reach):
        row = rows[index]
        guest = not support[index] and not row["flags"] & REALIGNED and room > 0
        guest = guest and (
            row["flags"] & REQUESTED != 0 or _may_be_deleted(row, rows, members, columns)
        )
        if guest or (support[index] and members[0] <= index <= members[-1]):
            locus, room = row["key"] if locus < 0 else locus, room - guest
            row["locus"], row["flags"] = locus, row["flags"] | REALIGNED
        index += 1


@kernel
def list_candidates(
    columns: Columns, events: Array, wanted: Wanted, bounds: tuple[int, int], rule: Rule
) -> Array:
    """A row for each allele within `bounds`, in key order, with `locus` set. Events are sorted."""
    room = 1 + len(events) + len(wanted.flags)
    snp = _next_snp(columns, snp_key(bounds[0] - 1, 3), bounds[1], rule.every_mismatch)
    while snp != _NO_KEY:
        snp, room = _next_snp(columns, snp, bounds[1], rule.every_mismatch), room + 1
    rows, support = np.zeros(room, ROW), np.empty(room, np.float64)
    rows = rows[: _list_rows(rows, support, columns, events, wanted, bounds, rule)]
    reaches = np.empty(len(rows), np.int64)
    describe_repeats(rows, columns.bases, columns.origin)

    members, positions = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    gaps, breaks = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    count, reach, indel_reach = 0, -(1 << 20), -(1 << 20)
    for index in range(len(rows)):
        if support[index]:
            position = signed(rows[index]["position"])
            earliest, reaches[index] = allele_extent(rows[index], columns.bases, columns.origin)
            gap = min(position - reach - _SNP_GAP, position - indel_reach - _INDEL_GAP)
            if not is_snp(rows[index]):
                gap, indel_reach = earliest - reach - _INDEL_GAP, max(indel_reach, reaches[index])
            members[count], positions[count], gaps[count], breaks[count] = (
                index,
                position,
                gap,
                gap > 0,
            )
            count, reach = count + 1, max(reach, reaches[index])
    cut_long_chains(positions[:count], gaps, breaks, _CELL, _AGE)

    first = 0
    while first < count:
        end, reach = first + 1, reaches[members[first]]
        while end < count and not breaks[end]:
            end, reach = end + 1, max(reach, reaches[members[end]])
        if positions[first] != positions[end - 1] or not is_snp(rows[members[first]]):
            _join(rows, members[first:end], support, reach, columns)
        first = end
    _group_the_rest(rows)
    return rows


@helper
def _group_the_rest(rows: Array) -> None:
    """SNPs at one position make a locus. Any other allele that is not realigned is its own."""
    shared = -1
    for index in range(len(rows)):
        row = rows[index]
        if row["flags"] & REALIGNED:
            continue
        row["locus"] = row["key"]
        if is_snp(row) and row["flags"]:
            shared = shared if shared >> 32 == row["position"] else row["key"]
            row["locus"] = shared
