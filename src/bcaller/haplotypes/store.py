"""Finished loci, in arrays that grow."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import is_snp
from bcaller.formats.tables.records import joined
from bcaller.haplotypes.candidates import Search
from bcaller.haplotypes.links import VOTE, cast_votes
from bcaller.haplotypes.pile import Fit, Pile
from bcaller.haplotypes.rows import CLASS, REALIGNED, ROW
from bcaller.haplotypes.support import count_misfits
from bcaller.native.jit import Array, allocating, inline, unsigned
from bcaller.pileup.columns import depth_at
from bcaller.pileup.error_model import indel_cost
from bcaller.pileup.windows import Pileup

_MAX_STUTTER_COST = 255


class Store(NamedTuple):
    rows: Array
    classes: Array
    costs: Array
    votes: Array
    sizes: tuple[int, int, int, int]  # how much of each of those is filled

    def filled(self) -> "Store":
        rows, classes, costs, votes = self.sizes
        arrays = self.rows[:rows], self.classes[:classes], self.costs[:costs], self.votes[:votes]
        return Store(*arrays, self.sizes)


def join_stores(first: Store, second: Store) -> Store:
    """Of two that are `filled`. The second's rows are changed."""
    second.rows["first_class"] += len(first.classes)
    second.rows["first_cost"] += len(first.costs)
    second.rows["first_vote"] += len(first.votes)
    rows = joined([first.rows, second.rows], ROW)
    classes = joined([first.classes, second.classes], CLASS)
    costs = np.concatenate([first.costs, second.costs])
    votes = joined([first.votes, second.votes], VOTE)
    return Store(rows, classes, costs, votes, (len(rows), len(classes), len(costs), len(votes)))


@allocating
def new_store(rows: int) -> Store:
    classes, costs = np.empty(8 * rows, CLASS), np.empty(32 * rows, np.uint8)
    return Store(np.empty(rows, ROW), classes, costs, np.empty(16 * rows, VOTE), (0, 0, 0, 0))


@allocating
def _with_room(array: Array, filled: int, more: int) -> Array:
    if filled + more <= len(array):
        return array
    larger = np.empty(2 * (filled + more), array.dtype)
    for index in range(filled):
        larger[index] = array[index]
    return larger


@allocating
def _appended(array: Array, filled: int, values: Array) -> Array:
    array = _with_room(array, filled, len(values))
    for index in range(len(values)):
        array[unsigned(filled + index)] = values[index]
    return array


@inline
def _label(rows: Array, pileup: Pileup, fit: Fit, first_class: int, first_cost: int) -> None:
    locus = rows[0]["key"]
    for row in rows:
        locus = min(locus, row["key"])
    for row in rows:
        row["locus"], row["haplotypes"], row["leaders"] = locus, fit.haplotypes, fit.leaders
        row["classes"], row["first_class"], row["first_cost"] = fit.classes, first_class, first_cost
        row["aligned_depth"] = depth_at(pileup.columns, row["position"] - (not is_snp(row)))
        if not is_snp(row):
            row["stutter_cost"] = min(indel_cost(pileup.model, row, 0), _MAX_STUTTER_COST)


@allocating
def add_locus(
    store: Store, pileup: Pileup, pile: Pile, fit: Fit, rows: Array, search: Search
) -> Store:
    """`rows` have their counts."""
    (all_rows, classes, costs, votes), cast = store.sizes, 0
    _label(rows, pileup, fit, classes, costs)
    if rows[0]["flags"] & REALIGNED:
        count_misfits(pile, fit, rows)
    room = store.votes
    if search.phases and rows[0]["flags"] and fit.pair[0] != fit.pair[1]:
        room = _with_room(room, votes, fit.fragments)
        cast = cast_votes(pile, fit, rows, room, votes)
    own_costs = pile.class_costs[: fit.classes * fit.haplotypes]
    return Store(
        _appended(store.rows, all_rows, rows),
        _appended(store.classes, classes, pile.classes[: fit.classes]),
        _appended(store.costs, costs, own_costs),
        room,
        (all_rows + len(rows), classes + fit.classes, costs + len(own_costs), votes + cast),
    )
