"""A core's haplotypes: assembled one after another, until the reads are explained."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import MAX_DELETED, allele_end, is_long
from bcaller.haplotypes.assembly.anchors import Context, alleles_of
from bcaller.haplotypes.assembly.clips import least_support
from bcaller.haplotypes.assembly.contigs import (
    SEED_STEP,
    choose_seed,
    give_up_on_contig,
    grow_contig,
    new_assembler,
)
from bcaller.haplotypes.assembly.kmers import NOWHERE, K, Kmers, index_kmers, last_place
from bcaller.haplotypes.assembly.parts import (
    LOCAL,
    LONGEST_CLIP,
    UNMAPPED,
    WINDOW_FLANK,
    Parts,
)
from bcaller.haplotypes.assembly.placing import place_parts
from bcaller.haplotypes.candidates import Search
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.frames import shift_of
from bcaller.haplotypes.proposals import exclude, spell_haplotype
from bcaller.haplotypes.realign import shown_alleles
from bcaller.haplotypes.rows import ROW, SHALLOW, carries
from bcaller.native.jit import Array, allocating, helper, inline, signed, unsigned
from bcaller.pileup.columns import depth_at
from bcaller.pileup.repeats import describe_repeats
from bcaller.pileup.windows import Pileup

MAX_ASSEMBLED = 20  # haplotypes, with the reference
_CONTIGS = 8
_MOST_ALLELES = 62  # on one haplotype, since masks are 64 bits wide
CONTEXT = MAX_DELETED + 200  # on each side of a window
DUPLICATION = 40  # a haplotype that gains so many bases may hold a whole read twice
_SHOWN_SHARE = 0.75  # of the reads that a haplotype needs: aligners hide some
_STRAY_COST = 10  # a part that costs less on its best haplotype needs no other


class Haplotypes(NamedTuple):
    alleles: Array  # ROW in key order, with `carriers`
    size: int  # how many, with the reference
    costs: Array  # [haplotype, part]
    origins: Array  # where each part begins on each, as if no allele came before it


@allocating
def reference_only(listed: Array, parts: int) -> Haplotypes:
    shape = MAX_ASSEMBLED, parts
    return Haplotypes(listed, 1, np.empty(shape, np.int16), np.empty(shape, np.int32))


@allocating
def _carried(alleles: Array, haplotype: int) -> Array:
    own, count = np.empty(_MOST_ALLELES + 1, ROW), 0
    for row in alleles:
        if carries(row, haplotype):
            own[count], count = row, count + 1
    return own[:count]


@allocating
def score(
    pileup: Pileup, parts: Parts, known: Haplotypes, haplotype: int, window: tuple[int, int]
) -> Kmers:
    """Fill in the parts' costs on a haplotype, and note whose best it is. Returns its k-mers."""
    own, (start, end), gained, overhang = _carried(known.alleles, haplotype), window, 0, K
    for row in own:
        start, end = min(start, row["position"]), max(end, allele_end(row))
        gained += shift_of(row)
    for part in parts.table:
        beyond = (
            max(part["clips"][0], part["clips"][1]) if part["source"] == LOCAL else part["length"]
        )
        overhang = max(overhang, beyond * (part["source"] != UNMAPPED))
    before = overhang + WINDOW_FLANK + min(max(-gained, 0), LONGEST_CLIP)
    letters = np.empty(2 * before + end - start + gained, np.uint8)
    spell_haplotype(letters, pileup.columns, own, (1 << len(own)) - 1, start - before)
    kmers, costs = index_kmers(letters), known.costs[haplotype]
    placed = place_parts(parts, letters, kmers, pileup.model)
    for index, part in enumerate(parts.table):
        costs[index] = placed[index]["cost"]
        known.origins[haplotype, index] = start - before + placed[index]["diagonal"]
        # A duplication holds two versions of its unit, which must not hide a plainer haplotype.
        if costs[index] < part["cost"] and (gained < DUPLICATION or part["is_odd"]):
            part["cost"], part["best"] = costs[index], haplotype
            part["is_gapped"] = placed[index]["is_gapped"]
    return kmers


@allocating
def _with_haplotype(known: Haplotypes, own: Array) -> Haplotypes:
    """`known`, with a haplotype of these alleles in key order if that is new."""
    old, merged = known.alleles, np.empty(len(known.alleles) + len(own), ROW)
    alike, count, next_old, next_own = bit(known.size) - unsigned(1), 0, 0, 0
    while next_old < len(old) or next_own < len(own):
        old_key = old[next_old]["key"] if next_old < len(old) else 1 << 62
        own_key = own[next_own]["key"] if next_own < len(own) else 1 << 62
        if old_key <= own_key:
            merged[count], next_old = old[next_old], next_old + 1
        else:
            merged[count] = own[next_own]
            merged[count]["carriers"] = 0
        row = merged[count]
        alike &= row["carriers"] if own_key <= old_key else ~row["carriers"]
        if own_key <= old_key:
            row["carriers"] |= bit(known.size)
            next_own += 1
        count += 1
    if alike or known.size == MAX_ASSEMBLED or len(own) > _MOST_ALLELES:
        return known
    return Haplotypes(merged[:count], known.size + 1, known.costs, known.origins)


@helper
def _note_known(is_known: Array, of_parts: Kmers, of_haplotype: Kmers, parts: Parts) -> None:
    for part in parts.table:
        if part["source"] == LOCAL and part["cost"] >= _STRAY_COST and not part["is_tried"]:
            for place in range(part["first"], part["first"] + part["length"], SEED_STEP):
                if not is_known[place]:
                    is_known[place] = last_place(of_haplotype, of_parts.codes[place]) != NOWHERE


@allocating
def assemble(
    pileup: Pileup, parts: Parts, listed: Array, window: tuple[int, int], search: Search
) -> Haplotypes:
    columns, (start, end) = pileup.columns, window
    known = reference_only(listed, len(parts.table))
    nearby = columns.bases[start - CONTEXT - columns.origin : end + CONTEXT - columns.origin]
    context = Context(start - CONTEXT, index_kmers(nearby), window)
    assembler = new_assembler(parts, context.kmers, (CONTEXT, CONTEXT + end - start))
    is_known, found = np.zeros(len(parts.bases), np.bool_), np.empty(_MOST_ALLELES, ROW)
    _note_known(is_known, assembler.kmers, score(pileup, parts, known, 0, window), parts)
    least = least_support(min(depth_at(columns, start + end >> 1), len(parts.table)), search)
    for _ in range(_CONTIGS):
        seed = choose_seed(assembler, is_known, least)
        if seed == NOWHERE:
            break
        found.view(np.uint8)[:] = 0
        contig = grow_contig(assembler, seed)
        count = alleles_of(assembler.letters, contig, context, columns, found)
        if count > 0:
            describe_repeats(found[:count], columns.bases, columns.origin)
            before, known = known.size, _with_haplotype(known, found[:count])
            if known.size > before:
                kmers = score(pileup, parts, known, before, window)
                _note_known(is_known, assembler.kmers, kmers, parts)
        give_up_on_contig(assembler, seed)
    return known


@allocating
def _backgrounds(pileup: Pileup, parts: Parts, allele: Array, search: Search) -> int:
    """The haplotypes, as bits, whose parts show a listed allele and are the worse for its lack."""
    depth = min(depth_at(pileup.columns, allele[0]["position"]), len(parts.table))
    least = 1.0 if depth <= SHALLOW else max(_SHOWN_SHARE * least_support(depth, search), 2.0)
    showing, found = np.zeros(MAX_ASSEMBLED, np.int64), unsigned(0)
    for part in parts.table:
        is_stray = part["source"] == LOCAL and part["cost"] >= _STRAY_COST
        if is_stray and shown_alleles(pileup, pileup.alignments.reads[part["read"]], allele):
            showing[part["best"]] += 1
            found |= bit(part["best"]) if showing[part["best"]] >= least else unsigned(0)
    return found


@allocating
def _plus(own: Array, allele: Array) -> Array:
    """A haplotype's alleles with one more, in place of any that it excludes."""
    joined, count = np.empty(len(own) + 1, ROW), 0
    for row in own:
        if row["key"] < allele[0]["key"] and not exclude(row, allele[0]):
            joined[count], count = row, count + 1
    joined[count], count = allele[0], count + 1
    for row in own:
        if row["key"] > allele[0]["key"] and not exclude(row, allele[0]):
            joined[count], count = row, count + 1
    return joined[:count]


@inline
def _is_carried(known: Haplotypes, key: int) -> bool:
    is_carried = False
    for row in known.alleles:
        is_carried |= row["key"] == key and row["carriers"] != 0
    return is_carried


@allocating
def add_listed(
    pileup: Pileup,
    parts: Parts,
    known: Haplotypes,
    listed: Array,
    window: tuple[int, int],
    search: Search,
) -> Haplotypes:
    """Try the listed alleles that no contig has: long ones, and those that stray parts show."""
    for long in (True, False):
        for index in range(len(listed)):
            allele = listed[index : index + 1]
            if is_long(allele[0]) != long or _is_carried(known, allele[0]["key"]):
                continue
            backgrounds = bit(0) if long else _backgrounds(pileup, parts, allele, search)
            for haplotype in range(known.size):
                if backgrounds & bit(haplotype):
                    before, own = known.size, _plus(_carried(known.alleles, haplotype), allele)
                    known = _with_haplotype(known, own)
                    if known.size > before:
                        score(pileup, parts, known, signed(before), window)
    return known
