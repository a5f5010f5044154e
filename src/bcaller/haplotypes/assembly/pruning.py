"""Which of a core's haplotypes the reads need."""

import numpy as np

from bcaller.formats.genome.alleles import is_long
from bcaller.haplotypes.assembly.haplotypes import DUPLICATION, Haplotypes
from bcaller.haplotypes.assembly.kmers import K
from bcaller.haplotypes.assembly.parts import (
    DISTANT,
    LOCAL,
    Parts,
)
from bcaller.haplotypes.banded import CLIP_COST
from bcaller.haplotypes.classes import bit
from bcaller.haplotypes.frames import shift_of
from bcaller.haplotypes.rows import KNOWN, REQUESTED, carries
from bcaller.haplotypes.support import MISFIT_COST
from bcaller.native.jit import allocating, helper, unsigned
from bcaller.native.memory import trailing_zeros

_NEEDED_BY = 6  # less than a stutter costs in any repeat
_MUDDLED_SHARE = 0.12  # of the reads; as in the minisatellites of benchmarks/hard_regions.py


@helper
def _needing(known: Haplotypes, parts: Parts, haplotype: int, others: int) -> int:
    """How many parts fit a haplotype better than any of the others, given as bits."""
    count = 0
    for index in range(len(parts.table)):
        cost, source, left = known.costs[haplotype, index], parts.table[index]["source"], others
        if source == LOCAL or (source == DISTANT and cost < CLIP_COST):
            while left and cost + _NEEDED_BY <= known.costs[trailing_zeros(left), index]:
                left &= left - unsigned(1)
            count += left == 0
    return count


@allocating
def needed_haplotypes(known: Haplotypes, parts: Parts, least: tuple[float, float]) -> int:
    """As bits. Any other would only draw ties away from these, or is made of chimeric reads.

    `least` is the reads that one needs, and one with an allele that was not listed.
    A long allele that is known or requested is kept, for its prior to judge.
    """
    kept, asked_for, with_new = bit(known.size) - unsigned(1), bit(0), unsigned(0)
    gained, simpler = np.zeros(known.size, np.int64), np.zeros(known.size, np.uint64)
    for row in known.alleles:
        with_new |= unsigned(0) if row["flags"] else row["carriers"]
        if is_long(row) and row["flags"] & (KNOWN | REQUESTED):
            asked_for |= row["carriers"] & ~row["carriers"] + unsigned(1)  # its first carrier
        for haplotype in range(known.size):
            gained[haplotype] += max(shift_of(row), 0) * carries(row, haplotype)
    for haplotype in range(known.size):
        for other in range(known.size):
            if other != haplotype and gained[other] < gained[haplotype] + DUPLICATION:
                simpler[haplotype] |= bit(other)
    while True:
        weakest, fewest = 0, np.inf
        for haplotype in range(known.size - 1, 0, -1):
            if kept & ~asked_for & bit(haplotype):
                count = _needing(known, parts, haplotype, kept & simpler[haplotype])
                if count < min(fewest, least[1] if with_new & bit(haplotype) else least[0]):
                    weakest, fewest = haplotype, 1.0 * count
        if not weakest:
            return kept
        kept &= ~bit(weakest)


@helper
def keep_only(known: Haplotypes, parts: Parts, kept: int) -> None:
    """The others become copies of the reference. Alleles that only they had lose their carriers."""
    for row in known.alleles:
        row["carriers"] &= kept
    for index, part in enumerate(parts.table):
        best = 0
        for haplotype in range(1, known.size):
            if not kept & bit(haplotype):
                known.costs[haplotype, index] = known.costs[0, index]
            best = haplotype if known.costs[haplotype, index] < known.costs[best, index] else best
        part["best"], part["cost"] = best, known.costs[best, index]


@helper
def is_muddled(known: Haplotypes, parts: Parts) -> bool:
    """Contigs with several long indels that leave many reads unexplained have mixed up a repeat.

    Any that leave most reads so were made of their errors.
    """
    long_indels = misfits = local = 0
    for row in known.alleles:
        long_indels += row["carriers"] != 0 and abs(shift_of(row)) >= K
    for part in parts.table:
        local += part["source"] == LOCAL
        misfits += part["source"] == LOCAL and part["cost"] >= MISFIT_COST + part["allowance"]
    return misfits > local * (_MUDDLED_SHARE if long_indels > 1 else 0.5)
