"""Where mutations fall and what they are, at human rates. Who carries them is `genealogy`'s job."""

from collections.abc import Callable, Sequence

import numpy as np

from bcaller.formats.genome.alleles import (
    ALLELE,
    SHORT_SHIFT,
    repeat_end,
    set_allele,
    vcf_positions,
)
from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Span
from bcaller.native.jit import Array, kernel
from bcaller.simulate.genome import C, G
from bcaller.simulate.repeats import find_repeats, instability

# Expected differences between two haplotypes, for each base or repeat.
TRANSITION_RATE = 4.7e-4
TRANSVERSION_RATE = 2.8e-4  # both together
CPG_TRANSITION_RATE = 6e-3
INDEL_RATE = 5e-5
REPEAT_INDEL_RATE = 0.6  # in the least stable repeat
LONGEST_INDEL = 50

_SIZES = np.arange(1, LONGEST_INDEL + 1)
_SIZE_SHARES = _SIZES**-1.7 / (_SIZES**-1.7).sum()
_MARGIN = 2 * SHORT_SHIFT + LONGEST_INDEL


# Each kind of mutation gives offsets, bases deleted, bases inserted, and a row of those bases.
Mutations = tuple[Array, Array, Array, Array]
Kinds = Sequence[Callable[[np.random.Generator, Array, float], Mutations]]


def _scatter(random: np.random.Generator, count: int, rate: float) -> Array:
    return random.integers(max(count, 1), size=random.poisson(rate * count))


def _snps(random: np.random.Generator, bases: Array, scale: float) -> Mutations:
    cpg = np.flatnonzero((bases[:-1] == C) & (bases[1:] == G))
    cpg = np.concatenate([cpg, cpg + 1])
    decayed = cpg[_scatter(random, len(cpg), scale * (CPG_TRANSITION_RATE - TRANSITION_RATE))]
    transitions = _scatter(random, len(bases), scale * TRANSITION_RATE)
    transversions = _scatter(random, len(bases), scale * TRANSVERSION_RATE)
    offsets = np.concatenate([transversions, transitions, decayed])
    flips = np.full(len(offsets), 2, np.uint8)  # swaps A with G, and C with T
    flips[: len(transversions)] = random.choice([1, 3], len(transversions))
    letters = np.zeros((len(offsets), LONGEST_INDEL), np.uint8)
    letters[:, 0] = (bases[offsets] ^ flips) & 3
    return offsets, np.ones_like(offsets), np.ones_like(offsets), letters


def _indels(random: np.random.Generator, bases: Array, scale: float) -> Mutations:
    offsets = _scatter(random, len(bases), scale * INDEL_RATE)
    sizes = random.choice(_SIZES, len(offsets), p=_SIZE_SHARES)
    deletes = random.random(len(offsets)) < 0.6
    letters = random.integers(4, size=(len(offsets), LONGEST_INDEL), dtype=np.uint8)
    duplicates = random.random(len(offsets)) < 0.6
    letters[duplicates] = bases.take(offsets[duplicates, None] + _SIZES - 1, mode="clip")
    return offsets, sizes * deletes, sizes * ~deletes, letters


def _repeat_indels(random: np.random.Generator, bases: Array, scale: float) -> Mutations:
    periods, copies = find_repeats(bases)
    starts = np.flatnonzero(periods)
    rates = scale * REPEAT_INDEL_RATE * instability(periods[starts], copies[starts])
    offsets = np.repeat(starts, random.poisson(rates))
    period = periods[offsets].astype(np.int64)
    units = np.minimum(random.geometric(0.65, len(offsets)), copies[offsets] - 1)
    sizes = period * np.minimum(units, LONGEST_INDEL // period)
    deletes = random.random(len(offsets)) < 0.5
    letters = bases[offsets[:, None] + (_SIZES - 1) % period[:, None]]
    return offsets, sizes * deletes, sizes * ~deletes, letters


GERMLINE: Kinds = (_snps, _indels, _repeat_indels)
SOMATIC: Kinds = (_snps, _indels)  # as where mismatch repair works


def draw_mutations(
    random: np.random.Generator, reference: Reference, span: Span, scale: float, kinds: Kinds
) -> tuple[Array, Array]:
    """Distinct alleles whose POS is in `span`, in VCF order, at `scale` times the rates above.

    Also returns where each one's repeat ends.
    """
    origin = span.start - _MARGIN
    bases = reference.fetch(span.contig, origin, span.end + _MARGIN)
    drawn = [kind(random, bases, scale) for kind in kinds]
    offsets, deleted, inserted, letters = map(np.concatenate, zip(*drawn, strict=True))
    inside = (offsets > SHORT_SHIFT) & (offsets + deleted < len(bases))
    columns = (column[inside] for column in (offsets + origin, deleted, inserted, letters))
    alleles = np.zeros(inside.sum(), ALLELE)
    ends = _left_align(alleles, bases, origin, *columns)
    starts = vcf_positions(alleles)
    anchored = (ends > 0) & (alleles["position"] > 0)
    usable = np.flatnonzero(anchored & (starts >= span.start) & (starts < span.end))
    unknown = np.cumsum(bases == N)
    usable = usable[unknown[starts[usable] - origin - 1] == unknown[ends[usable] - origin - 1]]
    usable = usable[np.unique(alleles["key"][usable], return_index=True)[1]]
    return alleles[usable], ends[usable]


@kernel
def _left_align(
    alleles: Array,
    bases: Array,
    origin: int,
    positions: Array,
    deleted: Array,
    inserted: Array,
    letters: Array,
) -> Array:
    """Fill `alleles`. Returns their repeats' ends, or 0 for one that cannot be fully aligned."""
    ends = np.zeros(len(alleles), np.int64)
    for row in range(len(alleles)):
        allele, new = alleles[row], letters[row][: inserted[row]]
        usable = set_allele(allele, bases, origin, positions[row], deleted[row], new)
        if usable and positions[row] - allele["position"] < SHORT_SHIFT:
            ends[row] = repeat_end(allele, bases, origin)
    return ends
