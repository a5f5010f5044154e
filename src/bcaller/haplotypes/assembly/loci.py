"""Assemble each core, for loci that take the place of the listed ones."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import (
    copy_allele,
    is_long,
)
from bcaller.haplotypes.assembly.clips import least_for_new, least_support
from bcaller.haplotypes.assembly.haplotypes import (
    Haplotypes,
    add_listed,
    assemble,
    reference_only,
    score,
)
from bcaller.haplotypes.assembly.parts import (
    LOCAL,
    WINDOW_FLANK,
    Parts,
    choose_parts,
    load_parts,
    sample_parts,
)
from bcaller.haplotypes.assembly.pruning import is_muddled, keep_only, needed_haplotypes
from bcaller.haplotypes.assembly.splitting import Core, add_loci
from bcaller.haplotypes.banded import CLIP_COST
from bcaller.haplotypes.candidates import Search, most_reads
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.pile import new_pile
from bcaller.haplotypes.rows import (
    CANDIDATE,
    GENOTYPED,
    REALIGNED,
    ROW,
    SHALLOW,
    locus_end,
)
from bcaller.haplotypes.store import Store, new_store
from bcaller.native.jit import Array, allocating, kernel
from bcaller.pileup.columns import depth_at
from bcaller.pileup.windows import Pileup

_SAMPLED = 250  # odd parts that are assembled, and as many others


class Assembled(NamedTuple):
    store: Store
    is_replaced: Array  # for each listed row
    is_explained: Array  # [read, end]: whether a haplotype explains that clip


@allocating
def _take_listed(rows: Array, is_taken: Array) -> Array:
    """Fresh rows in key order for these loci. Alleles with no support keep their own."""
    listed, count, is_wanted = np.zeros(len(rows), ROW), 0, False
    for index in range(len(rows)):
        row = rows[index]
        if row["key"] == row["locus"]:
            is_wanted = False
            for other in rows[index : locus_end(rows, index)]:
                is_wanted |= other["flags"] & (CANDIDATE | REALIGNED) != 0 or is_long(other)
        is_taken[index] = is_wanted
        place = 0
        while place < count and listed[place]["key"] < row["key"]:
            place += 1
        if not is_taken[index] or (place < count and listed[place]["key"] == row["key"]):
            continue
        for later in range(count, place, -1):
            listed[later] = listed[later - 1]
        own, count = listed[place], count + 1
        copy_allele(own, row)
        own["flags"], own["rate"] = row["flags"] & GENOTYPED, row["rate"]
        own["repeat_length"], own["repeat_unit"] = row["repeat_length"], row["repeat_unit"]
        own["aligned_count"] = row["aligned_count"]
    return listed[:count]


@allocating
def _haplotypes_of(
    pileup: Pileup, table: Array, listed: Array, window: tuple[int, int], search: Search
) -> tuple[Parts, Haplotypes]:
    """Deep reads are sampled, and all are costed only if the sample has a haplotype to offer."""
    parts = load_parts(pileup, sample_parts(table, _SAMPLED, True))
    known = assemble(pileup, parts, listed, window, search)
    has_long = False
    for row in listed:
        has_long |= is_long(row)
    if known.size == 1 and not has_long:
        return parts, known
    if len(parts.table) < len(table):
        parts = load_parts(pileup, sample_parts(table, most_reads(len(listed), search), False))
        _, _, costs, origins = reference_only(listed, len(parts.table))
        known = Haplotypes(known.alleles, known.size, costs, origins)
        for haplotype in range(known.size):
            score(pileup, parts, known, haplotype, window)
    return parts, add_listed(pileup, parts, known, listed, window, search)


@kernel
def assemble_cores(
    pileup: Pileup, rows: Array, clips: Array, cores: Array, search: Search
) -> Assembled:
    """`rows` are the evaluated loci around the cores, sorted."""
    reads, store = pileup.alignments.reads, new_store(16 * len(cores))
    is_replaced = np.zeros(len(rows), np.bool_)
    is_explained, nearby = np.zeros((len(reads), 2), np.bool_), np.empty(len(reads), np.int32)
    pile, first_row, first_read = new_pile(len(reads) + len(clips) + 1), 0, 0
    for number in range(len(cores)):
        start, end, count = cores[number, 0], cores[number, 1], 0
        window = start - WINDOW_FLANK, end + WINDOW_FLANK
        while first_read < len(reads) and reads[first_read]["end"] <= window[0]:
            first_read += 1
        while first_read + count < len(reads) and reads[first_read + count]["start"] < window[1]:
            nearby[count], count = first_read + count, count + 1
        while first_row < len(rows) and rows[first_row]["position"] < start:
            first_row = locus_end(rows, first_row)
        last_row = first_row
        while last_row < len(rows) and rows[last_row]["position"] < end:
            last_row = locus_end(rows, last_row)
        is_taken = np.empty(last_row - first_row, np.bool_)
        listed = _take_listed(rows[first_row:last_row], is_taken)
        table = choose_parts(pileup, nearby[:count], clips, window)
        parts, known = _haplotypes_of(pileup, table, listed, window, search)
        if known.size == 1 or not len(table):
            continue
        depth = depth_at(pileup.columns, start + end >> 1)
        least = least_support(depth, search), least_for_new(clips, start + end >> 1, depth, search)
        kept = needed_haplotypes(known, parts, (1.0, 1.0) if depth <= SHALLOW else least)
        if kept == bit(0):
            continue
        keep_only(known, parts, kept)
        if is_muddled(known, parts):
            continue
        store = add_loci(store, pileup, pile, Core(start, end, window, parts, known), search)
        for index in range(len(is_taken)):
            is_replaced[first_row + index] = is_taken[index]
        for part in parts.table:
            if part["source"] == LOCAL and part["cost"] < CLIP_COST:
                for side in range(2):
                    is_explained[part["read"], side] |= part["clips"][side] > 0
    return Assembled(store, is_replaced, is_explained)
