"""The stretch of reference that a locus is realigned over, and where a read lies on it."""

from typing import NamedTuple

from bcaller.formats.genome.alleles import is_snp
from bcaller.haplotypes.banded import CLIP_COST
from bcaller.haplotypes.pile import Pile, best_haplotype
from bcaller.haplotypes.rows import CROSSES_END, CROSSES_START
from bcaller.native.jit import Array, Record, helper, inline, signed
from bcaller.pileup.alignments import Alignments, base_at, quality_at, segment_at
from bcaller.pileup.columns import Columns
from bcaller.pileup.repeats import MAX_LOOKALIKE, MAX_UNIT, allele_extent, lookalike_extent

_SNP_FLANK, _INDEL_FLANK = 10, 18
MAX_FLANK = MAX_LOOKALIKE + 2 * _INDEL_FLANK
_MIN_SLACK, _MAX_SLACK = 2, 8  # diagonals beside the haplotype's own, for reads' errors
LONG_SHIFT = 5  # from this change of length, two haplotypes give unlike numbers of reads
_CROSSING = 20  # bases on each side of an edge, with which a read of any haplotype aligns
_PAST_REPEAT = 60  # another allele may have lengthened it
_GOOD_QUALITY = 20
_LONGEST_READ = 30_000  # that a row holds
_STACKED_SHARE, _STACKED_READS = 0.15, 5  # so many reads with one start are an amplicon's


class Frame(NamedTuple):
    """Where a locus lies. Row `margin` of its packed reads faces `start`."""

    core_start: int  # the alleles and their repeats
    core_end: int
    start: int  # the same with flanks
    end: int
    margin: int  # room on each side for clipped bases: the longest insertion
    slack: int
    longest: int  # of the alleles that are not SNPs; 0 if there is none


@helper
def frame_of(rows: Array, columns: Columns) -> Frame:
    core_start = core_end = start = end = signed(rows[0]["position"])
    margin = longest = 0
    for row in rows:
        core_end = max(core_end, row["position"] + max(row["repeat_length"], row["deleted"]))
        earliest, latest = allele_extent(row, columns.bases, columns.origin)
        start, end = min(start, earliest), max(end, latest)
        if not is_snp(row):
            margin = max(margin, row["inserted"])
            longest = max(longest, max(row["inserted"], row["deleted"]))
    for unit in range(1, MAX_UNIT + 1):  # a read may slip by a repeat's unit
        before = lookalike_extent(columns.bases, core_start - 1 - columns.origin, -1, unit)
        after = lookalike_extent(columns.bases, core_end - columns.origin, 1, unit)
        start, end = min(start, core_start - before), max(end, core_end + after)
    flank = min(_INDEL_FLANK + longest // 2, 2 * _INDEL_FLANK) if longest else _SNP_FLANK
    slack = min(_MIN_SLACK + longest, _MAX_SLACK)
    return Frame(core_start, core_end, start - flank, end + flank, margin, slack, longest)


@inline
def segments_over(segments: Array, read: Record, frame: Frame) -> tuple[int, int]:
    """The first and last of the read's joined segments around the locus."""
    first = last = segment_at(segments, read, frame.core_start)
    while segments[first]["joined"] and segments[first - 1]["end"] > frame.start:
        first -= 1
    while last + 1 < read["end_segment"] and segments[last + 1]["joined"]:
        if segments[last + 1]["start"] >= frame.end:
            break
        last += 1
    if last > first and segments[last]["start"] >= frame.end:  # a deletion runs out of the frame
        last -= 1
    return first, last


@inline
def shift_of(row: Record) -> int:
    """How far an allele moves the bases after it."""
    return signed(row["inserted"]) - signed(row["deleted"])


@helper
def _are_amplicons(alignments: Alignments, members: Array) -> bool:
    start, stacked, most = -1, 0, 0
    for member in members:
        read = alignments.reads[member["read"]]
        if read["start"] != start:
            start, stacked = read["start"], 0
        stacked += alignments.segments[read["first_segment"]]["query"] == 0  # clips stack anyway
        most = max(most, stacked)
    return most >= max(_STACKED_SHARE * len(members), _STACKED_READS)


@inline
def _shift_before(rows: Array, mask: int, end: int) -> int:
    """That of a haplotype's alleles before row `end`."""
    shift = 0
    for allele in range(end):
        shift += shift_of(rows[allele]) * (mask >> allele & 1)
    return shift


@helper
def place_members(
    alignments: Alignments, pile: Pile, rows: Array, frame: Frame, members: int, haplotypes: int
) -> None:
    """Fill in where each begins on the haplotype that it fits best, by its surer side."""
    _, reads, segments = alignments
    for index in range(members):
        member = pile.members[index]
        read, mask = (
            reads[member["read"]],
            pile.masks[best_haplotype(pile.member_costs, index, haplotypes)],
        )
        first, last = segments_over(segments, read, frame)
        member["length"] = read["length"]
        if frame.core_start - read["start"] >= read["end"] - frame.core_end:
            member["origin"] = segments[first]["start"] - segments[first]["query"]
        else:
            shift = _shift_before(rows, mask, len(rows))
            member["origin"] = segments[last]["start"] - segments[last]["query"] + shift


@inline
def _lengthens_repeat(row: Record) -> bool:
    """To three copies or more. One junction is enough to show a second copy."""
    copies = (row["repeat_length"] + row["inserted"]) // max(row["repeat_unit"], 1)
    return row["deleted"] == 0 and row["inserted"] >= LONG_SHIFT and copies >= 3


@helper
def _leaves_repeat(data: Array, read: Record, outside: int, step: int, unit: int) -> bool:
    """Whether a read's own good bases from `outside` break the repeat's period."""
    breaks = 0
    for query in range(outside, outside + step * _PAST_REPEAT, step):
        inside = query - step * unit
        if min(query, inside) < 0 or max(query, inside) >= read["length"]:
            break
        is_good = quality_at(data, read, query) >= _GOOD_QUALITY
        breaks += is_good and base_at(data, read, query) != base_at(data, read, inside)
        if breaks > 2:  # one wrong base breaks it twice
            return True
    return False


@helper
def _note_spanning(alignments: Alignments, member: Record, rows: Array, mask: int) -> None:
    data, read = alignments.data, alignments.reads[member["read"]]
    for allele in range(len(rows)):
        row, unit = rows[allele], signed(rows[allele]["repeat_unit"])
        if row["is_unspanned"] and mask >> allele & 1:
            start = row["position"] + _shift_before(rows, mask, allele) - member["origin"]
            end = start + row["repeat_length"] + row["inserted"]
            enters = _leaves_repeat(data, read, start - 1, -1, unit)
            row["is_unspanned"] = not (enters and _leaves_repeat(data, read, end, 1, unit))


@helper
def mark_crossings(
    alignments: Alignments,
    pile: Pile,
    rows: Array,
    core: tuple[int, int],
    members: int,
    haplotypes: int,
) -> None:
    """Mark the members that cross each edge of the core, and the rows whose repeat none spans.

    A longer haplotype gives more reads, but each molecule has each edge once. An amplicon's
    molecules all give a read, so there all are marked.
    """
    both, beyond, bases = CROSSES_START | CROSSES_END, _CROSSING, 0
    for row in rows:  # past a repeat, or the read cannot tell the haplotypes apart
        row["is_unspanned"] = _lengthens_repeat(row)
        if abs(shift_of(row)) >= LONG_SHIFT:
            beyond = max(beyond, _CROSSING + signed(row["repeat_length"]) - signed(row["deleted"]))
    are_amplicons = _are_amplicons(alignments, pile.members[:members])
    for index in range(members):
        member, best = pile.members[index], best_haplotype(pile.member_costs, index, haplotypes)
        mask, length = pile.masks[best], member["length"]
        start = core[0] - member["origin"]
        end = start + max(core[1] - core[0] + _shift_before(rows, mask, len(rows)), 0)
        crossings = CROSSES_START * (_CROSSING <= start <= length - beyond)
        crossings |= CROSSES_END * (beyond <= end <= length - _CROSSING)
        member["traits"] = member["traits"] & ~both | (both if are_amplicons else crossings)
        bases += length
        if pile.member_costs[index, best] < CLIP_COST:
            _note_spanning(alignments, member, rows, mask)
    for row in rows:
        row["span"] = core[1] - core[0]
        row["read_length"] = min(bases // max(members, 1), _LONGEST_READ) * (not are_amplicons)
