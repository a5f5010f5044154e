"""Phase sets: runs of nearby heterozygotes that reads link, joined up by a panel's haplotypes."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import IMPUTED, MARKER, carries, locus_end
from bcaller.formats.genome.alleles import is_indel
from bcaller.haplotypes.chains import cut_long_chains
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.native.jit import Array, kernel

_MIN_LINK = 20  # Phred
_MIN_SUPPORT = 0.99
_CELL = _AGE = 512  # so a set, and all that decides it, lies within schema.FLANK


class Phase(NamedTuple):
    """For each row."""

    sets: Array  # the POS of its set's first heterozygote, or 0 if it is unphased
    flipped: Array  # whether its locus's second haplotype is written first


def phase_by_reads(genotypes: Genotypes) -> Phase:
    return Phase(*_phase(genotypes.evidence.rows, genotypes.calls))


def join_to_panel(phase: Phase, genotypes: Genotypes, sides: Array, name: int) -> Phase:
    """Put all that the panel can orient into the phase set `name`. Read sets turn as one."""
    rows, calls = genotypes.evidence.rows, genotypes.calls
    on_first = (rows["carriers"] >> calls["first"].astype(np.uint64) & 1 > 0) != phase.flipped
    votes = sides * np.where(on_first, 1, -1) * (calls["copies"] == 1)
    _, groups = np.unique(
        np.where(phase.sets > 0, phase.sets, -np.arange(len(rows))), return_inverse=True
    )
    votes = np.bincount(groups, votes, len(rows))[groups]
    joined = (votes != 0) | (
        (calls["copies"] != 1) & (rows["flags"] & IMPUTED > 0) & (phase.sets == 0)
    )
    return Phase(np.where(joined, name, phase.sets), phase.flipped != (votes < 0))


@kernel
def _phase(rows: Array, calls: Array) -> tuple[Array, Array]:
    markers, positions = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    weakness, breaks = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    count, linkable = 0, False
    for index in range(len(rows)):
        row, call = rows[index], calls[index]
        if row["flags"] & MARKER:
            sure = (
                call["ploidy"] == 2
                and call["copies"] == 1
                and call["phase_support"] >= _MIN_SUPPORT
            )
            if sure:
                markers[count], positions[count], weakness[count] = (
                    index,
                    row["locus"] >> 32,
                    -abs(row["link"]),
                )
                breaks[count] = not linkable or abs(row["link"]) < _MIN_LINK
                count += 1
            linkable = sure
    cut_long_chains(positions[:count], weakness, breaks, _CELL, _AGE)

    sets, flipped = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.bool_)
    leaders, sizes = (
        np.empty(len(rows), np.int64),
        np.zeros(len(rows), np.int64),
    )  # a set's first locus
    marker, leader, on_first, start = 0, 0, False, 0
    while start < len(rows):
        end, own, flip = locus_end(rows, start), start, False
        if marker < count and markers[marker] < end:
            row = rows[markers[marker]]
            is_first = carries(row, calls[start]["first"]) == 1
            if breaks[marker]:
                leader, on_first = start, is_first
            elif row["link"] < 0:
                on_first = not on_first
            own, flip, marker = leader, is_first != on_first, marker + 1
        site = -1
        for index in range(start, end):
            row, call = rows[index], calls[index]
            leaders[index], flipped[index] = own, flip
            if (
                call["ploidy"] == 2
                and call["copies"] == 1
                and call["phase_support"] >= _MIN_SUPPORT
            ):
                if sizes[own] == 0:
                    sets[own] = max(row["position"] - is_indel(row), 0) + 1
                sizes[own] += row["key"] >> 31 != site
                site = row["key"] >> 31
        start = end
    for index in range(len(rows) - 1, -1, -1):
        sets[index] = sets[leaders[index]] * (sizes[leaders[index]] > 1)
    return sets, flipped
