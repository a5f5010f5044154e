"""Phase sets: runs of nearby heterozygotes that reads link, joined up by a panel's haplotypes."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import is_indel, key_position, key_site
from bcaller.haplotypes.chains import cut_long_chains
from bcaller.haplotypes.rows import IMPUTED, MARKER, carries, locus_end
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.native.jit import Array, Record, allocating, inline, kernel

_MIN_LINK = 20  # Phred
_MIN_SUPPORT = 0.99
_CELL = _AGE = 512  # so a set, and all that decides it, lies within schema.FLANK


class Phase(NamedTuple):
    """For each row."""

    sets: Array  # the POS of its set's first heterozygote, or 0 if it is unphased
    flipped: Array  # whether its locus's second haplotype is written first


def phase_by_reads(genotypes: Genotypes) -> Phase:
    return Phase(*_phase(genotypes.rows, genotypes.calls))


def join_to_panel(phase: Phase, genotypes: Genotypes, sides: Array, name: int) -> Phase:
    """Put all that the panel can orient into the phase set `name`. Read sets turn as one."""
    rows, calls = genotypes.rows, genotypes.calls
    on_first = (
        rows["carriers"] >> calls["haplotypes"][:, 0].astype(np.uint64) & 1 > 0
    ) != phase.flipped
    votes = sides * np.where(on_first, 1, -1) * (calls["copies"] == 1)
    _, groups = np.unique(
        np.where(phase.sets > 0, phase.sets, -np.arange(len(rows))), return_inverse=True
    )
    votes = np.bincount(groups, votes, len(rows))[groups]
    joined = (votes != 0) | (
        (calls["copies"] != 1) & (rows["flags"] & IMPUTED > 0) & (phase.sets == 0)
    )
    return Phase(np.where(joined, name, phase.sets), phase.flipped != (votes < 0))


@inline
def _is_sure_heterozygote(call: Record) -> bool:
    return call["ploidy"] == 2 and call["copies"] == 1 and call["phase_support"] >= _MIN_SUPPORT


@allocating
def _chain_markers(rows: Array, calls: Array) -> tuple[Array, Array]:
    """The rows of the markers that were called as such, and whether each begins a set."""
    markers, positions, weakness = np.empty((3, len(rows)), np.int64)
    breaks, count, follows_one = np.empty(len(rows), np.bool_), 0, False
    for index in range(len(rows)):
        row = rows[index]
        if not row["flags"] & MARKER:
            continue
        is_sure = _is_sure_heterozygote(calls[index])
        if is_sure:
            markers[count], positions[count] = index, key_position(row["locus"])
            weakness[count] = -abs(row["link"])
            breaks[count] = not follows_one or abs(row["link"]) < _MIN_LINK
            count += 1
        follows_one = is_sure
    cut_long_chains(positions[:count], weakness, breaks, _CELL, _AGE)
    return markers[:count], breaks[:count]


@kernel
def _phase(rows: Array, calls: Array) -> tuple[Array, Array]:
    markers, breaks = _chain_markers(rows, calls)
    # A set is known by the first row of its first locus, which holds its name and its size.
    openers, names, sizes = np.zeros((3, len(rows)), np.int64)
    flipped = np.zeros(len(rows), np.bool_)
    marker = opener = start = 0
    on_first = False  # whether the last marker's allele is written first
    while start < len(rows):
        end, own, flip = locus_end(rows, start), start, False
        if marker < len(markers) and markers[marker] < end:
            row = rows[markers[marker]]
            is_first = carries(row, calls[start]["haplotypes"][0]) == 1
            if breaks[marker]:
                opener, on_first = start, is_first
            elif row["link"] < 0:
                on_first = not on_first
            own, flip = opener, is_first != on_first
            marker += 1
        site = -1
        for index in range(start, end):
            row = rows[index]
            openers[index], flipped[index] = own, flip
            if _is_sure_heterozygote(calls[index]):
                if sizes[own] == 0:
                    names[own] = max(row["position"] - is_indel(row), 0) + 1
                sizes[own] += key_site(row["key"]) != site
                site = key_site(row["key"])
        start = end
    sets = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        sets[index] = names[openers[index]] * (sizes[openers[index]] > 1)
    return sets, flipped
