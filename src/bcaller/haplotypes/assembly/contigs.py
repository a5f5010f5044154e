"""Grow a contig from reads that no haplotype explains yet, a base at a time by their consensus.

Whole reads vote, so a repeat is crossed whenever one read crosses it. A read joins only through a
k-mer that lies in no repeat. So a repeat that none crosses ends the contig, with no length guessed.
"""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.reference import N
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
from bcaller.haplotypes.assembly.parts import LOCAL, Parts
from bcaller.native.jit import Array, Record, allocating, helper, inline, signed, unsigned
from bcaller.native.memory import set_bits
from bcaller.pileup.repeats import MAX_UNIT

MAX_ARM = 1200  # bases on each side of the seed
UNEXPLAINED = 25  # a part that costs this much has a good base that differs
_FAITHFUL, _DROPPED = 25, 60  # a part's cost on the contig: one good mismatch, and two
SEED_STEP = 7  # between the k-mers of a part that are tried
_FAITHFUL_WEIGHT = 8
_FEW_VOTERS, _RECRUITING_STEP = 6, 6  # with more than a few, new ones are not sought at each base

_FREE, _PLACED, _REJECTED = range(3)
_VOTER = np.dtype([("offset", np.int64), ("cost", np.int64), ("state", np.int64)])
_BALLOT = np.dtype([("weight", np.int64), ("unexplained", np.int64), ("seekers", np.int64)])


class Assembler(NamedTuple):
    parts: Parts
    kmers: Kmers  # of their bases
    owners: Array  # the part of each base
    reference: Kmers
    local: tuple[int, int]  # the places in `reference` that the parts come from
    letters: Array  # of the contig, whose seed is in the middle
    voters: Array  # _VOTER, one a part
    active: Array  # the parts that reach the growing end
    ballots: Array  # _BALLOT, one a base


class Contig(NamedTuple):
    start: int  # among the letters
    end: int
    at_edges: tuple[bool, bool]  # whether each end is that of the window


@allocating
def new_assembler(parts: Parts, reference: Kmers, local: tuple[int, int]) -> Assembler:
    owners = np.empty(len(parts.bases), np.int32)
    for index, part in enumerate(parts.table):
        owners[part["first"] : part["first"] + part["length"] + 1] = index
    return Assembler(
        parts,
        index_kmers(parts.bases),
        owners,
        reference,
        local,
        np.empty(2 * MAX_ARM + K, np.uint8),
        np.empty(len(parts.table), _VOTER),
        np.empty(len(parts.table), np.int64),
        np.empty(N + 1, _BALLOT),
    )


@inline
def _seeks_haplotype(part: Record) -> bool:
    """In a repeat a gap costs little, yet may be all that tells two haplotypes apart."""
    is_unexplained = part["cost"] >= UNEXPLAINED + part["allowance"] or part["is_gapped"]
    return is_unexplained and not part["is_tried"]


@inline
def _is_nearly_periodic(code: int) -> bool:
    """But for one base. Two reads with a like error in a repeat share that, wherever they lie."""
    for unit in range(1, MAX_UNIT + 1):
        differing = (code ^ code >> 2 * unit) & (1 << 2 * (K - unit)) - 1
        if set_bits((differing | differing >> 1) & 0x55555555) <= 2:
            return True
    return False


@helper
def _is_repeated(assembler: Assembler, code: int) -> bool:
    """Within itself, within a read, or within the reference."""
    if _is_nearly_periodic(code):
        return True
    place, owner = last_place(assembler.kmers, code), NOWHERE
    while place != NOWHERE:
        if assembler.owners[unsigned(place)] == owner:
            return True
        place, owner = place_before(assembler.kmers, place), assembler.owners[unsigned(place)]
    return places_within(assembler.reference, code, *assembler.local)[0] > 1


@helper
def _seekers_with(assembler: Assembler, code: int) -> int:
    count, place = 0, last_place(assembler.kmers, code)
    while place != NOWHERE:
        count += _seeks_haplotype(assembler.parts.table[assembler.owners[unsigned(place)]])
        place = place_before(assembler.kmers, place)
    return count


@helper
def choose_seed(assembler: Assembler, is_known: Array, least: float) -> int:
    """The place of the k-mer that most unexplained parts share, or NOWHERE if too few share any.

    One that no haplotype has goes first. In a repeat, a new haplotype may have only known ones.
    """
    best, most, seekers = NOWHERE, 0, 0
    for part in assembler.parts.table:
        seekers += _seeks_haplotype(part)
    for known in (False, True):
        for part in assembler.parts.table:
            if (
                part["source"] != LOCAL
                or not _seeks_haplotype(part)
                or seekers < max(least, most + 1)
            ):
                continue
            for place in range(part["first"], part["first"] + part["length"] - K + 1, SEED_STEP):
                code = assembler.kmers.codes[unsigned(place)]
                if code != NOWHERE and is_known[unsigned(place)] == known:
                    count = _seekers_with(assembler, code)
                    if count > most and count >= least and not _is_repeated(assembler, code):
                        best, most = place, count
        if best != NOWHERE:
            break
    return best


@helper
def _recruit(assembler: Assembler, start: int, end: int, at: int, count: int) -> int:
    """Place the free parts that have the contig's k-mer `at`. Returns how many are then active."""
    parts, letters, code = assembler.parts, assembler.letters, code_at(assembler.letters, at)
    place = NOWHERE if _is_repeated(assembler, code) else last_place(assembler.kmers, code)
    while place != NOWHERE:
        index = assembler.owners[unsigned(place)]
        voter, part = assembler.voters[index], parts.table[index]
        if voter["state"] == _FREE:
            offset, cost = at - place + part["first"], 0
            for letter in range(max(start, offset), min(end, offset + part["length"])):
                own = unsigned(letter - at + place)
                cost += parts.costs[own] * (parts.bases[own] != letters[unsigned(letter)])
            voter["offset"], voter["cost"] = offset, cost
            voter["state"] = _PLACED if cost < _DROPPED else _REJECTED
            assembler.active[count] = index
            count += cost < _DROPPED
        place = place_before(assembler.kmers, place)
    return count


@inline
def _winner(ballots: Array) -> int:
    """Unexplained parts decide, if two agree. One alone may just be wrong."""
    best = sought = 0
    for base in range(1, N):
        best = base if ballots[base]["weight"] > ballots[best]["weight"] else best
        sought = base if ballots[base]["unexplained"] > ballots[sought]["unexplained"] else sought
    return sought if ballots[sought]["seekers"] > 1 else best


@helper
def _vote(assembler: Assembler, at: int, count: int) -> int:
    """Set the letter `at`, and drop the parts that end before it or differ too much."""
    parts, ballots, active, kept = assembler.parts, assembler.ballots, assembler.active, 0
    for ballot in ballots:
        ballot["weight"], ballot["unexplained"], ballot["seekers"] = 0, 0, 0
    for index in active[:count]:
        voter, part = assembler.voters[unsigned(index)], parts.table[unsigned(index)]
        if voter["state"] == _PLACED and 0 <= at - voter["offset"] < part["length"]:
            own = unsigned(part["first"] + at - voter["offset"])
            ballot, cost = ballots[parts.bases[own]], signed(parts.costs[own])
            is_faithful = voter["cost"] < _FAITHFUL
            ballot["weight"] += cost * (_FAITHFUL_WEIGHT if is_faithful else 1)
            if is_faithful and _seeks_haplotype(part):
                ballot["unexplained"] += cost
                ballot["seekers"] += cost >= UNEXPLAINED
            active[unsigned(kept)], kept = index, kept + 1
    assembler.letters[at] = base = _winner(ballots)
    for index in active[:kept]:
        voter, part = assembler.voters[unsigned(index)], parts.table[unsigned(index)]
        own = unsigned(part["first"] + at - voter["offset"])
        if parts.bases[own] != base:
            voter["cost"] += parts.costs[own]
            voter["state"] = _PLACED if voter["cost"] < _DROPPED else _REJECTED
    return kept


@helper
def _extend(assembler: Assembler, start: int, end: int, step: int) -> tuple[int, bool]:
    """Grow [start, end) one way. Returns its new edge, and whether that is the window's."""
    table, count, is_at_edge = assembler.parts.table, 0, False
    seed = code_at(assembler.letters, MAX_ARM)
    for index, voter in enumerate(assembler.voters):
        if voter["state"] == _PLACED and voter["offset"] < start:
            assembler.active[count], count = index, count + 1
        elif voter["offset"] >= start + K:  # it may belong to another copy, on this side
            voter["state"] = _FREE
    for grown in range(MAX_ARM):
        if count < _FEW_VOTERS or grown % _RECRUITING_STEP == 0:
            count = _recruit(assembler, start, end, end - K if step > 0 else start, count)
        count = _vote(assembler, end if step > 0 else start - 1, count)
        if not count:
            break
        is_at_edge = table[assembler.active[0]]["at_edge"][signed(step > 0)]
        start, end = start - (step < 0), end + (step > 0)
        if code_at(assembler.letters, end - K if step > 0 else start) == seed:
            return end - K if step > 0 else start + K, False  # it has gone round a duplication
    return end if step > 0 else start, is_at_edge


@helper
def grow_contig(assembler: Assembler, seed: int) -> Contig:
    for index in range(K):
        assembler.letters[MAX_ARM + index] = assembler.parts.bases[seed + index]
    for voter in assembler.voters:
        voter["state"], voter["offset"] = _FREE, 0
    end, at_right_edge = _extend(assembler, MAX_ARM, MAX_ARM + K, 1)
    start, at_left_edge = _extend(assembler, MAX_ARM, end, -1)
    return Contig(start, end, (at_left_edge, at_right_edge))


@helper
def give_up_on_contig(assembler: Assembler, seed: int) -> None:
    """The parts that made the last contig, and are still unexplained, would only make it again."""
    table = assembler.parts.table
    table[assembler.owners[seed]]["is_tried"] = True
    for index, voter in enumerate(assembler.voters):
        table[index]["is_tried"] |= voter["state"] == _PLACED and voter["cost"] < _FAITHFUL
