"""Where to assemble: stretches of bounded length that only nearby reads decide."""

import numpy as np

from bcaller.formats.genome.alleles import MAX_DELETED, MAX_INSERTED, allele_end, is_long
from bcaller.haplotypes.assembly.clips import first_clip_from, is_worth_assembling, pile_end
from bcaller.haplotypes.assembly.kmers import (
    NOWHERE,
    K,
    Kmers,
    code_at,
    index_kmers,
    last_place,
    place_before,
    places_within,
)
from bcaller.haplotypes.candidates import LOCUS_SPAN, Search
from bcaller.haplotypes.rows import REALIGNED, REQUESTED, locus_end
from bcaller.native.jit import Array, allocating, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_uint64
from bcaller.pileup.alignments import base_at
from bcaller.pileup.columns import Columns
from bcaller.pileup.repeats import MAX_UNIT
from bcaller.pileup.windows import Pileup

_PADDING = 24
_SEED_REACH = MAX_INSERTED + _PADDING  # how far one sign of trouble spreads
_REPEAT_DISTANCE, _REPEAT_GAP = 200, 20  # between copies of a k-mer; and k-mers of one repeat
_LONGEST_UNIT = 100
_CELL, _OVERHANG = 256, 192  # a stretch is cut where it passes the grid by this much on both sides
MAX_CORE = _CELL + 2 * _OVERHANG
CORE_SPAN = MAX_CORE + _SEED_REACH + LOCUS_SPAN  # the loci that decide a core lie this near
_MISFIT_SHARE, _MISFITS = 0.1, 2  # of a locus's fragments


@inline
def _is_repeated(kmers: Kmers, place: int) -> bool:
    near = place - _REPEAT_DISTANCE, place + _REPEAT_DISTANCE
    return places_within(kmers, kmers.codes[place], *near)[0] > 1


@helper
def _through_repeats(kmers: Kmers, place: int, step: int) -> int:
    """The last k-mer in that direction of any tandem repeat beside `place`, however imperfect."""
    reached = place = min(max(place, 0), len(kmers.codes) - 1)
    while 0 <= place < len(kmers.codes) and abs(place - reached) <= _REPEAT_GAP:
        reached = place if _is_repeated(kmers, place) else reached
        place += step
    return reached


@helper
def _nearest_match(kmers: Kmers, clipped: Array, step: int, centre: int) -> int:
    """Where a clip's bases resume on the reference, or would end if they do not."""
    for skipped in range(0, len(clipped) - K + 1, K // 2):
        start = skipped if step > 0 else len(clipped) - K - skipped
        place, nearest = last_place(kmers, code_at(clipped, start)), NOWHERE
        while place != NOWHERE:
            if nearest == NOWHERE or abs(place - centre) < abs(nearest - centre):
                nearest = place
            place = place_before(kmers, place)
        if nearest != NOWHERE:
            return nearest + K * (step < 0)
    return centre + step * len(clipped)


@allocating
def _spread(troubled: Array, bases: Array, at: int, size: int, clipped: Array, step: int) -> None:
    """Mark `size` bases from `at`, with the repeats around them and the place that a clip fits."""
    origin = at - MAX_INSERTED
    kmers = index_kmers(bases[origin : at + MAX_INSERTED])
    resumed = _nearest_match(kmers, clipped, step, MAX_INSERTED)
    start, end = min(resumed, MAX_INSERTED), max(resumed, MAX_INSERTED + size)
    start, end = _through_repeats(kmers, start, -1), _through_repeats(kmers, end - K, 1) + K
    troubled[origin + start - _PADDING : origin + min(end, 2 * MAX_INSERTED) + _PADDING] = True


@allocating
def _clipped_bases(pileup: Pileup, pile: Array) -> Array:
    """The longest clip of a pile."""
    longest = 0
    for index in range(len(pile)):
        longest = index if pile[index]["length"] > pile[longest]["length"] else longest
    clip = pile[longest]
    read, bases = pileup.alignments.reads[clip["read"]], np.empty(min(clip["length"], 96), np.uint8)
    first = clip["query"] if clip["step"] > 0 else clip["query"] + 1 - len(bases)
    for index in range(len(bases)):
        bases[index] = base_at(pileup.alignments.data, read, first + index)
    return bases


@inline
def _has_clip_near(clips: Array, start: int, end: int) -> bool:
    return first_clip_from(clips, start - _PADDING) < first_clip_from(clips, end + _PADDING)


@helper
def _in_minisatellite(bases: Array, at: int) -> bool:
    """Whether 16 bases beside a position recur nearby, by a unit that realignment does not know."""
    for start in (at - K, at - K // 2, at + 1):
        first, second = load_uint64(bases, start), load_uint64(bases, start + 8)
        for step in range(2, 2 * _LONGEST_UNIT):
            other = start + step // 2 * (1 - step % 2 * 2)
            if load_uint64(bases, other) == first and load_uint64(bases, other + 8) == second:
                if step // 2 > MAX_UNIT:
                    return True
                break
    return False


@helper
def _needs_assembly(rows: Array, clips: Array, columns: Columns) -> bool:
    """Of one locus. In a tandem repeat, several alleles are often one indel's, misaligned."""
    first, once, twice = rows[0], unsigned(0), unsigned(0)
    if is_long(first):
        reach = first["position"] + max(first["repeat_length"], first["deleted"])
        return first["flags"] & REQUESTED != 0 or _has_clip_near(clips, first["position"], reach)
    if not first["flags"] & REALIGNED:
        return False
    needs = first["misfits"] >= max(_MISFIT_SHARE * first["depth"], _MISFITS)
    for row in rows:
        leading = row["carriers"] & row["leaders"]
        once, twice = once | leading, twice | once & leading
        needs |= row["is_unspanned"] and leading != 0
    for row in rows:
        if not needs and row["carriers"] & twice:
            needs = _in_minisatellite(columns.bases, row["position"] - columns.origin)
    return needs


@allocating
def _mark_trouble(
    pileup: Pileup, rows: Array, clips: Array, bounds: tuple[int, int], search: Search
) -> Array:
    """For each column: whether clips pile up nearby, a CIGAR has a long gap, or a locus fails."""
    (low, high), origin, bases = bounds, pileup.columns.origin, pileup.columns.bases
    troubled, no_clip, first = np.zeros(len(bases), np.bool_), np.empty(0, np.uint8), 0
    while first < len(clips):
        pile = clips[first : pile_end(clips, first)]
        position, step = signed(pile[0]["position"]), signed(pile[0]["step"])
        if low <= position < high and is_worth_assembling(clips, first, pileup.columns, search):
            _spread(troubled, bases, position - origin, 0, _clipped_bases(pileup, pile), step)
        first += len(pile)
    first, marked = 0, NOWHERE
    while first < len(rows):
        locus = rows[first : locus_end(rows, first)]
        position, reach = signed(locus[0]["position"]), 0
        if low <= position < high and _needs_assembly(locus, clips, pileup.columns):
            for row in locus:
                reach = max(reach, row["position"] + row["repeat_length"] - row["deleted"])
            _spread(troubled, bases, position - origin, reach - position, no_clip, 1)
        first += len(locus)
    segments = pileup.alignments.segments
    for number in range(1, len(segments)):
        if segments[number]["after_long_gap"]:
            position = signed(segments[number - 1]["end"])
            deleted = segments[number]["start"] - position
            if low <= position < high and position != marked and deleted <= MAX_DELETED:
                size = deleted * (deleted < MAX_INSERTED)  # so that no window ends just past it
                _spread(troubled, bases, position - origin, size, no_clip, 1)
                marked = position
    return troubled


@allocating
def _mark_whole_loci(troubled: Array, rows: Array, origin: int) -> None:
    touched, count, first = np.empty((len(rows), 2), np.int64), 0, 0
    while first < len(rows):
        end = locus_end(rows, first)
        if rows[first]["flags"] & REALIGNED:
            start, reach, is_touched = rows[first]["position"] - origin, 0, False
            for index in range(first, end):
                reach = max(reach, allele_end(rows[index]) + 1 - origin)
            for at in range(start, reach):
                is_touched |= troubled[at]
            touched[count, 0], touched[count, 1] = start, reach
            count += is_touched
        first = end
    for index in range(count):
        troubled[touched[index, 0] : touched[index, 1]] = True


@kernel
def find_cores(
    pileup: Pileup, rows: Array, clips: Array, owned: tuple[int, int], search: Search
) -> Array:
    """[core, start and end] of those that overlap `owned`."""
    origin, (low, high) = pileup.columns.origin, owned
    reach = CORE_SPAN - 2 * _PADDING
    troubled = _mark_trouble(pileup, rows, clips, (low - reach, high + reach), search)
    _mark_whole_loci(troubled, rows, origin)
    cores, count, at = np.empty((len(troubled) // _PADDING, 2), np.int64), 0, 0
    while at + 8 < len(troubled):
        if not troubled[at]:
            at += 1 if load_uint64(troubled, at) else 8
            continue
        first = start = at + origin
        while troubled[at]:
            at += 1
        while start < at + origin:
            cut = (max(start + 1, first + _OVERHANG) + _CELL - 1) // _CELL * _CELL
            end = cut if cut + _OVERHANG <= at + origin else at + origin
            cores[count, 0], cores[count, 1] = start, end
            count += start < high and low < end
            start = end
    return cores[:count]
