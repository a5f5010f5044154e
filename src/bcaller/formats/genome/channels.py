"""The 96 substitution and 83 indel channels of PCAWG (Alexandrov et al. 2020)."""

import numpy as np

from bcaller.formats.genome.alleles import SHORT_LENGTH, Allele, inserted_base, is_indel
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.scattered import by_stretch
from bcaller.native.jit import Array, helper, kernel, signed

_COPIES = ("0", "1", "2", "3", "4", "5+")  # of the changed bases, beside the change itself
_SIZES = _COPIES[2:]
_MOST = 5  # the last of each series stands for this many or more

SUBSTITUTIONS = tuple(
    f"{before}[{change}]{after}"
    for change in ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
    for before in "ACGT"
    for after in "ACGT"
)
INDELS = (
    *(f"{kind}:{base}:1:{n}" for kind in ("DEL", "INS") for base in "CT" for n in _COPIES),
    *(f"{kind}:repeats:{size}:{n}" for kind in ("DEL", "INS") for size in _SIZES for n in _COPIES),
    *(f"DEL:MH:{size}:{n}" for size in _SIZES[:-1] for n in range(1, int(size))),
    *(f"DEL:MH:5+:{n}" for n in _COPIES[1:]),
)
CHANNELS = (*SUBSTITUTIONS, *INDELS)

_ONE_BASE, _REPEATS, _MICROHOMOLOGY = map(
    CHANNELS.index, ("DEL:C:1:0", "DEL:repeats:2:0", "DEL:MH:2:1")
)
_A, _C, _G, _T = range(4)
_REACH = (_MOST + 1) * SHORT_LENGTH


def find_channels(reference: Reference, contig: int, alleles: Array) -> tuple[Array, Array]:
    """Rows of normalized `alleles`, and their channels.

    Each changed base of a doublet or a longer substitution has an entry. A substitution beside an
    N has none, nor has a change that both deletes and inserts, by different lengths.
    """
    found = [np.empty((2, 0), np.int64)]
    for rows in by_stretch(alleles["position"]):
        near = alleles[rows]
        origin = int(near["position"].min()) - 1
        bases = reference.fetch(contig, origin, int(near["position"].max()) + _REACH)
        places, channels = _find(near, bases, origin)
        found.append(np.stack([rows[places], channels]))
    rows, channels = np.concatenate(found, axis=1)
    return rows, channels


@kernel
def _find(alleles: Array, bases: Array, origin: int) -> tuple[Array, Array]:
    most = 0
    for row in range(len(alleles)):
        most += max(alleles[row]["inserted"], 1)
    rows, channels, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    for row in range(len(alleles)):
        allele = alleles[row]
        start = allele["position"] - origin
        if is_indel(allele):
            rows[count], channels[count] = row, _indel(allele, bases, start)
            count += 1
        elif allele["deleted"] == allele["inserted"]:
            for index in range(allele["inserted"]):
                channel = _substitution(bases, start + index, inserted_base(allele, index))
                if channel >= 0:
                    rows[count], channels[count] = row, channel
                    count += 1
    return rows[:count], channels[:count]


@helper
def _substitution(bases: Array, at: int, new: int) -> int:
    before, old, after = signed(bases[at - 1]), signed(bases[at]), signed(bases[at + 1])
    if before == N or after == N or old == new:
        return -1
    if old in (_A, _G):  # read on the strand that has the pyrimidine
        before, old, after, new = _T - after, _T - old, _T - before, _T - new
    return ((old == _T) * 3 + new - (new > old)) * 16 + before * 4 + after


@helper
def _indel(allele: Allele, bases: Array, start: int) -> int:
    """The allele is left-aligned, so all its copies and its microhomology lie to the right."""
    inserts, size = allele["deleted"] == 0, signed(allele["deleted"]) + signed(allele["inserted"])
    end, alike = start + allele["deleted"], 0
    while alike < _MOST * size:
        index = alike % size
        base = inserted_base(allele, index) if inserts else signed(bases[start + index])
        if base != bases[end + alike]:
            break
        alike += 1
    if size == 1:
        base = inserted_base(allele, 0) if inserts else signed(bases[start])
        return _ONE_BASE + (inserts * 2 + (base in (_A, _T))) * len(_COPIES) + alike
    step = min(size, _MOST) - 2
    if not inserts and 0 < alike < size:
        return _MICROHOMOLOGY + step * (step + 1) // 2 + min(alike, _MOST) - 1
    return _REPEATS + (inserts * len(_SIZES) + step) * len(_COPIES) + alike // size
