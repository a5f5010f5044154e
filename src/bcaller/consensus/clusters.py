"""Join the UMIs at one position that differ only by sequencing errors.

The rules are fgbio's, and UMI-tools' directional one (Smith, Heger and Sudbery 2017).
"""

from typing import NamedTuple

import numpy as np

from bcaller.formats.tables.hashing import mix, table_size
from bcaller.native.jit import Array, Record, helper, inline, kernel
from bcaller.native.memory import set_bits

ANY_COUNT, ADJACENCY, DIRECTIONAL = range(3)
_LOW_BITS = 0x1555555555555555  # one of each base's two

_UMI = np.dtype([(name, np.int64) for name in ("left", "right", "count", "molecule")])


class _Index(NamedTuple):
    """UMIs within n edits agree in one of n + 1 sets of bases. Each set has a chained table."""

    masks: Array  # by set: the bits of its bases
    heads: Array  # by set and slot
    following: Array  # by set and UMI


@inline
def _distance(one: Record, other: Record) -> int:
    left, right = one["left"] ^ other["left"], one["right"] ^ other["right"]
    return set_bits((left | left >> 1) & _LOW_BITS) + set_bits((right | right >> 1) & _LOW_BITS)


@inline
def _slot(umi: Record, mask: int, size: int) -> int:
    return mix(mix(0, umi["left"] & mask), umi["right"] & mask) & size - 1


@inline
def _largest_absorbed(count: int, rule: int) -> int:
    if rule == ANY_COUNT:
        return 2**62
    return count // 2 + 1 if rule == ADJACENCY else (count + 1) // 2


@helper
def _fill(index: _Index, umis: Array, size: int) -> None:
    for part, mask in enumerate(index.masks):
        for slot in range(size):
            index.heads[part, slot] = -1
        for number, umi in enumerate(umis):
            slot = _slot(umi, mask, size)
            index.following[part, number], index.heads[part, slot] = index.heads[part, slot], number


@helper
def _absorb(index: _Index, umis: Array, size: int, queue: Array, rule: int) -> None:
    """Give the molecule of the UMI at the head of `queue` to all that can be reached from it."""
    done, queued = 0, 1
    while done < queued:
        parent = umis[queue[done]]
        largest, done = _largest_absorbed(parent["count"], rule), done + 1
        for part, mask in enumerate(index.masks):
            slot, previous = _slot(parent, mask, size), -1
            number = index.heads[part, slot]
            while number >= 0:
                child, following = umis[number], index.following[part, number]
                near = _distance(parent, child) < len(index.masks)
                if near and child["molecule"] < 0 and child["count"] <= largest:
                    child["molecule"], queue[queued] = parent["molecule"], number
                    queued += 1
                if child["molecule"] < 0:
                    previous = number
                elif previous < 0:  # it is settled: unlink it, so that chains shrink
                    index.heads[part, slot] = following
                else:
                    index.following[part, previous] = following
                number = following


@helper
def _by_falling_count(umis: Array, order: Array, tally: Array) -> None:
    """A counting sort, so that UMIs of equal count stay in alphabetical order."""
    most = 0
    for umi in umis:
        most = max(most, umi["count"])
    for count in range(most + 1):
        tally[count] = 0
    for umi in umis:
        tally[umi["count"] - 1] += 1
    for count in range(most - 1, -1, -1):
        tally[count] += tally[count + 1]  # now: how many have a higher count than this
    for number, umi in enumerate(umis):
        order[tally[umi["count"]]] = number
        tally[umi["count"]] += 1


@kernel
def number_molecules(templates: Array, edits: int, rule: int) -> Array:
    """Number the molecules of each locus from 0. Templates are sorted by locus, group and UMI."""
    total = len(templates)
    numbers, umis = np.empty(total, np.int64), np.empty(total, _UMI)
    order, queue = np.empty(total, np.int32), np.empty(total + 1, np.int32)
    index = _Index(
        np.zeros(edits + 1, np.int64),
        np.empty((edits + 1, table_size(total)), np.int32),
        np.empty((edits + 1, total), np.int32),
    )
    for base in range(31):  # interleaved, so that a fixed stretch of the UMI weakens no set
        index.masks[base % (edits + 1)] |= 3 << 2 * base
    start = molecule = 0
    while start < total:
        leader, end, distinct = templates[start], start, 0
        if start and leader["locus"] != templates[start - 1]["locus"]:
            molecule = 0
        while end < total:
            template, umi = templates[end], umis[max(distinct - 1, 0)]
            if template["group"] != leader["group"] or template["locus"] != leader["locus"]:
                break
            if not distinct or umi["left"] != template["left"] or umi["right"] != template["right"]:
                umi, distinct = umis[distinct], distinct + 1
                umi["left"], umi["right"] = template["left"], template["right"]
                umi["count"], umi["molecule"] = 0, -1
            umi["count"] += 1
            numbers[end], end = distinct - 1, end + 1
        size = table_size(distinct)
        _by_falling_count(umis[:distinct], order, queue)
        _fill(index, umis[:distinct], size)
        for root in order[:distinct]:
            if umis[root]["molecule"] < 0:
                umis[root]["molecule"], queue[0], molecule = molecule, root, molecule + 1
                _absorb(index, umis, size, queue, rule)
        for each in range(start, end):
            numbers[each] = umis[numbers[each]]["molecule"]
        start = end
    return numbers
