"""Combine what several sources say of each allele. docs/prior.md states the rule.

No step depends on order or grouping, which is why merged parts equal one pass.
"""

import numpy as np

from bcaller.native.jit import Array
from bcaller.prior.coverage import Coverage
from bcaller.prior.schema import LISTED, POOLED

_STRETCH = 4096  # bases; divides the sorter's cell
# Silence about an allele seen this often, and this unlikely to be chance, is a filter.
_SURE_COPIES = 10
_UNLIKELY = 1e-6


def best_of_each(entries: Array) -> Array:
    """By key and source, one entry for each pair: the best basis, then the largest AN, then AC."""
    order = np.argsort(entries["key"], kind="stable")
    keys = entries["key"][order]
    is_last = np.append(keys[1:] != keys[:-1], True)
    repeated = ~(is_last & np.roll(is_last, 1))
    rivals = order[repeated]
    ranking = [entries[name][rivals] for name in ("count", "total", "basis", "source", "key")]
    order[repeated] = rivals[np.lexsort(ranking)]
    is_last[:-1] |= np.diff(entries["source"][order]) != 0
    return entries.take(order[is_last])


def pool(listings: Array) -> Array:
    """One entry for each allele of a cell, from `best_of_each`'s entries."""
    is_first = np.diff(listings["key"], prepend=-1) != 0
    firsts, allele = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    pooled = listings.take(firsts)
    pooled["source"] = POOLED
    pooled["basis"] = np.maximum.reduceat(listings["basis"], firsts)
    measured = listings["basis"] != LISTED
    counts, totals = (
        np.where(
            pooled["basis"] == LISTED, pooled[name], np.bincount(allele, listings[name] * measured)
        )
        for name in ("count", "total")
    )
    silent = _silent_totals(pooled, listings.compress(measured), allele[measured])
    by_chance = (totals / (totals + silent)) ** counts
    believed = (counts < _SURE_COPIES) | (by_chance > _UNLIKELY)
    pooled["count"], pooled["total"] = counts, totals + silent * believed
    return pooled


def _silent_totals(pooled: Array, listings: Array, allele: Array) -> Array:
    """For each allele, the summed AN of the sources that lack it, and would have listed it."""
    stretch = pooled["position"] // _STRETCH
    stretch -= stretch[0]
    silent = np.zeros(len(pooled))
    for source in np.unique(listings["source"]):
        own = listings["source"] == source
        entries, listed = listings.compress(own), allele[own]
        coverage = Coverage(entries)
        sums, sizes = (
            np.bincount(stretch[listed], each, stretch[-1] + 1) for each in (entries["total"], None)
        )
        totals = np.round(np.minimum(sums / np.maximum(sizes, 1), coverage.resolution))
        lacks = coverage.completeness(pooled) == 1
        lacks[listed] = False
        silent += totals[stretch] * lacks
    return silent
