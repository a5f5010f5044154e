"""A window's loci: those of the listed alleles, and assembled ones where those are not enough."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import SHORT_SHIFT, first_key
from bcaller.formats.tables.records import take
from bcaller.haplotypes.assembly.clips import find_breakpoints, list_clips
from bcaller.haplotypes.assembly.cores import CORE_SPAN, find_cores
from bcaller.haplotypes.assembly.loci import assemble_cores
from bcaller.haplotypes.candidates import LOCUS_SPAN, Search, Wanted, list_candidates
from bcaller.haplotypes.frames import MAX_FLANK
from bcaller.haplotypes.links import link_markers
from bcaller.haplotypes.listed import evaluate_listed
from bcaller.haplotypes.normalize import FLANK
from bcaller.haplotypes.rows import LINK_DISTANCE, REALIGNED, Loci
from bcaller.haplotypes.store import join_stores
from bcaller.native.jit import Array
from bcaller.pileup.windows import Layout, Pileup

_MOVED_LEFT = FLANK + SHORT_SHIFT  # how far normalizing may move a locus's start


class Found(NamedTuple):
    loci: Loci
    breakpoints: Array  # positions where reads leave the reference for something unknown


def _deciding(start: int, end: int, search: Search) -> tuple[int, int]:
    """Where the loci lie that become, or are phased with, those which begin in [start, end)."""
    return start - (LINK_DISTANCE if search.phases else _MOVED_LEFT), end + _MOVED_LEFT


def candidate_bounds(start: int, end: int, search: Search) -> tuple[int, int]:
    """Where the alleles lie that decide the loci which begin in [start, end)."""
    low, high = _deciding(start, end, search)
    return low - CORE_SPAN - LOCUS_SPAN, high + CORE_SPAN + LOCUS_SPAN


def pileup_layout(search: Search) -> Layout:
    before, after = candidate_bounds(0, 0, search)
    return Layout(MAX_FLANK - before, after + MAX_FLANK)


def find_loci(pileup: Pileup, start: int, end: int, wanted: Wanted, search: Search) -> Found:
    """Those that begin in [start, end), as they would be in any window."""
    low, high = candidate_bounds(start, end, search)
    events = take(pileup.events, np.argsort(pileup.events["key"], kind="stable"))
    bounds = max(low, 0), high
    listed = list_candidates(pileup.columns, events, wanted.between(*bounds), bounds, search)
    order = np.argsort(listed["locus"], kind="stable")
    reach = [first_key(low + LOCUS_SPAN), first_key(high - LOCUS_SPAN)]
    listed = take(listed, order[slice(*np.searchsorted(listed["locus"][order], reach))])
    store = evaluate_listed(pileup, listed, search).filled()
    if len(store.rows) > len(listed):
        store = store._replace(rows=_sorted(store.rows))

    clips, is_explained = list_clips(pileup), np.zeros((len(pileup.alignments.reads), 2), np.bool_)
    cores = find_cores(pileup, store.rows, clips, _deciding(start, end, search), search)
    if len(cores):
        assembled, is_replaced, is_explained = assemble_cores(
            pileup, store.rows, clips, cores, search
        )
        if len(assembled.filled().rows):
            store = join_stores(
                store._replace(rows=take(store.rows, ~is_replaced)), assembled.filled()
            )
            store = store._replace(rows=_sorted(store.rows))
    link_markers(store.rows, store.votes, len(is_explained))
    own = slice(*np.searchsorted(store.rows["locus"], [first_key(start), first_key(end)]))
    breakpoints = find_breakpoints(clips, is_explained, pileup.columns)
    return Found(Loci(store.rows[own], store.classes, store.costs), breakpoints)


def _sorted(rows: Array) -> Array:
    """A new allele can give its locus the key of another, which then gives way to it."""
    serials = np.cumsum(
        np.diff(rows["locus"], prepend=-1) | np.diff(rows["first_class"], prepend=0) != 0
    )
    order = np.lexsort((rows["key"], serials, rows["flags"] & REALIGNED == 0, rows["locus"]))
    loci, serials = rows["locus"][order], serials[order]
    return take(rows, order[serials == serials[np.searchsorted(loci, loci)]])
