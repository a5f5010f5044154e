"""Which alleles get a row, and which of them are evaluated together as one locus."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import (
    ALLELE,
    allele_end,
    copy_allele,
    is_indel,
    is_long,
    is_snp,
    key_position,
    repeat_end,
    set_snp,
    snp_base,
    snp_key,
)
from bcaller.formats.genome.reference import N
from bcaller.formats.tables.records import joined, take
from bcaller.haplotypes.chains import cut_long_chains
from bcaller.haplotypes.frames import MAX_FLANK
from bcaller.haplotypes.rows import CANDIDATE, GENOTYPED, KNOWN, REALIGNED, REQUESTED, ROW, SHALLOW
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel, signed, unsigned
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at
from bcaller.pileup.repeats import MAX_EXTENT, allele_extent, describe_repeats

MAX_ALLELES = 24  # in one locus; any more are evaluated alone, by their alignments
COMMON = 8  # a flag of wanted alleles only: worth realigning for even if no CIGAR shows it
HALF = 0.5

# A SNP's evidence is the summed cost of the reads that show it.
_READ_COST = 30  # about that of one good read
_MIN_SNP_ODDS = 10  # Phred, of a heterozygote over 0/0; the kindest prior of a new SNP is -20
_TWO_READS, _FOUR_READS = 60, 150
# For each fragment, whatever the odds: about one in eight, or with four reads one in thirty.
_STRONG_COST, _DEEP_COST = 4, 1
_INDEL_SHARE = 0.16  # of the reads that a copy would give: aligners hide many
_LONG_INDEL, _LONG_INDEL_SHARE = 8, 0.03  # few reads align across these
_PLAIN_SHIFT = 4  # an indel that slides less far than this is in no repeat
_UNSHOWN = 0.01  # the support of an allele that is realigned though no read shows it
_INDEL_GAP = 15  # alleles further than this from an indel are evaluated apart from it
_MOST_WORK, _ENOUGH_READS = 16_000, 1000
_CELL, _AGE = 64, 96  # see `cut_long_chains`
LOCUS_SPAN = _AGE + 2 * _CELL + MAX_EXTENT + MAX_FLANK  # all that decides a locus lies this near
_NO_KEY, _FAR_BEFORE = np.iinfo(np.int64).max, -(1 << 20)


class Search(NamedTuple):
    """How hard to look for alleles and haplotypes. The default suits up to four copies."""

    share: float = HALF  # of the molecules, that the rarest allele is expected in
    plain_indel_share: float = 1.0  # outside repeats, so many reads are enough in any case
    snp_gap: int = 5  # SNPs further apart than this are evaluated apart
    leaders: int = 4  # the most haplotypes that a locus is refined around
    leader_gain: float = 100.0  # Phred, that one beyond the best pair must add
    phases: bool = True  # whether loci are linked to their neighbours
    every_mismatch: bool = False  # a row for each base that any read shows
    plainly_absent: bool = True  # a row for a known allele that no read of many shows
    thins: bool = True  # whether a deep locus of many alleles makes do with some of its reads


@inline
def most_reads(alleles: int, search: Search) -> int:
    """That are realigned at a locus, so that a satellite cannot stall a genome."""
    return max(_MOST_WORK // alleles, _ENOUGH_READS) if search.thins and alleles > 2 else 1 << 30


class Wanted(NamedTuple):
    """Alleles that get a row with or without support, sorted by key."""

    alleles: Array
    flags: Array

    @staticmethod
    def of(alleles: Array, flags: Array | int) -> "Wanted":
        return Wanted(alleles, np.full(len(alleles), flags, np.uint8))

    def between(self, start: int, end: int) -> "Wanted":
        part = slice(*(bisect_left(self.alleles["position"], each) for each in (start, end)))
        return Wanted(self.alleles[part], self.flags[part])

    def with_others(self, others: "Wanted") -> "Wanted":
        """The others may be in any order, and may repeat."""
        alleles = joined([self.alleles, others.alleles], ALLELE)
        _, firsts, places = np.unique(alleles["key"], return_index=True, return_inverse=True)
        flags = np.zeros(len(firsts), np.uint8)
        np.bitwise_or.at(flags, places, np.concatenate([self.flags, others.flags]))
        return Wanted(take(alleles, firsts), flags)


NOTHING_WANTED = Wanted.of(np.empty(0, ALLELE), 0)


@inline
def _snp_is_candidate(columns: Columns, at: int, base: int, search: Search) -> bool:
    evidence = columns.mismatches[unsigned(at), unsigned(base)]
    against = columns.confidence[unsigned(at)] // CONFIDENCE_SCALE
    if evidence - against >= _MIN_SNP_ODDS:
        return True
    if evidence < _TWO_READS:
        return False
    depth = depth_at(columns, at + columns.origin)
    if evidence >= min(_STRONG_COST * depth, max(_DEEP_COST * depth, _FOUR_READS)):
        return True
    # A matching read says less against a rarer allele, nearly in proportion to its share.
    return search.share < HALF and evidence - 1.5 * search.share * against >= _MIN_SNP_ODDS


@inline
def _indel_is_candidate(
    row: Record, reads: int, depth: int, columns: Columns, search: Search
) -> bool:
    if reads < (1 if depth <= SHALLOW else 2):
        return False
    share = _INDEL_SHARE * search.share
    if row["deleted"] + row["inserted"] >= _LONG_INDEL:
        share = min(share, _LONG_INDEL_SHARE)
    if reads >= share * depth:
        return True
    return (
        reads >= search.plain_indel_share * depth
        and repeat_end(row, columns.bases, columns.origin) - allele_end(row) < _PLAIN_SHIFT
    )


@inline
def _next_snp(columns: Columns, after: int, end: int, search: Search) -> int:
    """The key of the first SNP past key `after` that the reads ask a row for."""
    at, base = key_position(after) - columns.origin, snp_base(after) + 1
    while at < end - columns.origin:
        if columns.noisy[unsigned(at)] and columns.bases[unsigned(at)] != N:
            while base < 4:
                if columns.mismatches[unsigned(at), unsigned(base)] and (
                    search.every_mismatch or _snp_is_candidate(columns, at, base, search)
                ):
                    return snp_key(at + columns.origin, base)
                base += 1
        at, base = at + 1, 0
    return _NO_KEY


@allocating
def _mismatch_keys(columns: Columns, bounds: tuple[int, int], search: Search) -> Array:
    """Those of the SNPs that the reads ask a row for, and then _NO_KEY."""
    (start, end), keys, count = bounds, np.empty(256, np.int64), 0
    key = snp_key(start - 1, 3)
    while key != _NO_KEY:
        if count == len(keys):
            keys = np.concatenate((keys, keys))
        keys[count] = key = _next_snp(columns, key, end, search)
        count += 1
    return keys[:count]


class _Verdict(NamedTuple):
    flags: int
    support: float  # in reads; with none, an allele is evaluated alone
    is_shown: bool  # by any read, or for a SNP by any mismatch in its column
    depth: int


@inline
def _judge_snp(row: Record, flags: int, columns: Columns, search: Search) -> _Verdict:
    at, base = row["position"] - columns.origin, snp_base(row["key"])
    depth, support = depth_at(columns, row["position"]), 0.0
    if columns.noisy[at] and _snp_is_candidate(columns, at, base, search):
        flags |= CANDIDATE
    if flags & CANDIDATE or (flags and depth <= SHALLOW):
        support = columns.mismatches[at, base] / _READ_COST
    return _Verdict(flags, support, columns.noisy[at], depth)


@inline
def _judge_other(row: Record, flags: int, reads: int, columns: Columns, search: Search) -> _Verdict:
    """An indel that so many `reads` show, or a wanted replacement of several bases."""
    depth = max(depth_at(columns, row["position"] - 1), depth_at(columns, row["position"]))
    if is_long(row):  # only assembly costs reads on it
        return _Verdict(flags & ~CANDIDATE, 0.0, False, depth)
    support = float(reads)
    if flags & CANDIDATE or _indel_is_candidate(row, reads, depth, columns, search):
        flags |= CANDIDATE
    elif not is_indel(row) or (flags & (COMMON | REQUESTED) and depth <= SHALLOW):
        support += _UNSHOWN
    elif reads * SHALLOW * 3 < depth:
        support = 0.0
    return _Verdict(flags, support, reads > 0 or support > 0, depth)


@inline
def _gets_row(row: Record, verdict: _Verdict, columns: Columns, search: Search) -> bool:
    if verdict.flags & CANDIDATE:
        return True
    if not verdict.depth or not (verdict.flags or is_snp(row)):
        return False
    is_deep = depth_at(columns, row["position"] - (not is_snp(row))) > SHALLOW
    is_plainly_absent = is_deep and verdict.flags & GENOTYPED == KNOWN and not verdict.is_shown
    return search.plainly_absent or is_long(row) or not is_plainly_absent


class _Sources(NamedTuple):
    """Of alleles, each sorted by key."""

    snp_keys: Array
    events: Array
    wanted: Wanted


@helper
def _list_rows(
    rows: Array,
    support: Array,
    sources: _Sources,
    columns: Columns,
    bounds: tuple[int, int],
    search: Search,
) -> int:
    """Merge the sources into `rows` and their `support`. Returns how many there are."""
    (start, end), (snp_keys, events, wanted) = bounds, sources
    count = next_snp = next_event = next_wanted = 0
    while True:
        event_key = events[next_event]["key"] if next_event < len(events) else _NO_KEY
        has_wanted = next_wanted < len(wanted.flags)
        wanted_key = wanted.alleles[next_wanted]["key"] if has_wanted else _NO_KEY
        key = min(snp_keys[next_snp], event_key, wanted_key)
        if key_position(key) >= end:
            return count
        row, flags, reads = rows[count], 0, 0
        if key == snp_keys[next_snp]:
            set_snp(row, key_position(key), snp_base(key))
            next_snp += 1
        if key == wanted_key:
            copy_allele(row, wanted.alleles[next_wanted])
            flags = signed(wanted.flags[next_wanted])
            next_wanted += 1
        while next_event < len(events) and events[next_event]["key"] == key:
            copy_allele(row, events[next_event])
            reads += 1
            next_event += 1
        if key_position(key) < start:
            continue
        if is_snp(row):
            verdict = _judge_snp(row, flags, columns, search)
        else:
            verdict = _judge_other(row, flags, reads, columns, search)
        if _gets_row(row, verdict, columns, search):
            row["flags"], support[count] = verdict.flags & GENOTYPED, verdict.support
            count += 1


@inline
def _may_be_deleted(row: Record, rows: Array, members: Array, columns: Columns) -> bool:
    """Whether a known SNP that its prior could call lies under one of the locus's deletions."""
    position, is_under = row["position"], False
    for member in members:
        other = rows[member]
        is_under |= other["inserted"] == 0 and other["position"] <= position < allele_end(other)
    doubtful = columns.noisy[position - columns.origin] or depth_at(columns, position) <= SHALLOW
    return is_under and doubtful and is_snp(row) and row["flags"] & KNOWN != 0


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
        is_free = not support[index] and not row["flags"] & REALIGNED and room > 0
        depends = (
            is_free
            and not is_long(row)
            and (row["flags"] & REQUESTED != 0 or _may_be_deleted(row, rows, members, columns))
        )
        if depends or (support[index] and members[0] <= index <= members[-1]):
            locus = row["key"] if locus < 0 else locus
            row["locus"] = locus
            row["flags"] |= REALIGNED
            room -= depends
        index += 1


@allocating
def link_alleles(
    rows: Array, members: Array, columns: Columns, search: Search
) -> tuple[Array, Array]:
    """How far each member reaches, and by how many bases it misses a link to those before it."""
    reaches, gaps = np.empty(len(members), np.int64), np.empty(len(members), np.int64)
    reach = indel_reach = _FAR_BEFORE
    for index, member in enumerate(members):
        row = rows[member]
        earliest, reaches[index] = allele_extent(row, columns.bases, columns.origin)
        if is_snp(row):
            gaps[index] = row["position"] - max(reach + search.snp_gap, indel_reach + _INDEL_GAP)
        else:
            gaps[index] = earliest - reach - _INDEL_GAP
            indel_reach = max(indel_reach, reaches[index])
        reach = max(reach, reaches[index])
    return reaches, gaps


@allocating
def _join_neighbours(rows: Array, support: Array, columns: Columns, search: Search) -> None:
    """Chain the supported alleles that lie near each other into realigned loci."""
    members, positions, count = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), 0
    for index in range(len(rows)):
        members[count], positions[count] = index, rows[index]["position"]
        count += support[index] > 0
    members, positions = members[:count], positions[:count]
    reaches, gaps = link_alleles(rows, members, columns, search)
    breaks = gaps > 0
    cut_long_chains(positions, gaps, breaks, _CELL, _AGE)

    first = 0
    while first < len(members):
        end, reach = first + 1, reaches[first]
        while end < len(members) and not breaks[end]:
            reach = max(reach, reaches[end])
            end += 1
        if positions[first] != positions[end - 1] or not is_snp(rows[members[first]]):
            _join(rows, members[first:end], support, reach, columns)
        first = end


@helper
def _group_the_rest(rows: Array) -> None:
    """SNPs at one position make a locus. Any other allele that is not realigned is its own."""
    shared = -1
    for row in rows:
        if row["flags"] & REALIGNED:
            continue
        row["locus"] = row["key"]
        if is_snp(row) and row["flags"]:
            shared = shared if key_position(shared) == row["position"] else row["key"]
            row["locus"] = shared


@kernel
def list_candidates(
    columns: Columns, events: Array, wanted: Wanted, bounds: tuple[int, int], search: Search
) -> Array:
    """A row for each allele within `bounds`, in key order, with `locus` set. Events are sorted."""
    sources = _Sources(_mismatch_keys(columns, bounds, search), events, wanted)
    room = len(sources.snp_keys) + len(events) + len(wanted.flags)
    rows, support = np.zeros(room, ROW), np.empty(room, np.float64)
    rows = rows[: _list_rows(rows, support, sources, columns, bounds, search)]
    describe_repeats(rows, columns.bases, columns.origin)
    _join_neighbours(rows, support, columns, search)
    _group_the_rest(rows)
    return rows
