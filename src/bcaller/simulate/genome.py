"""A made reference, with the base composition and short repeats of a human chromosome."""

from pathlib import Path

import numpy as np
import pysam

from bcaller.formats.genome.reference import BASES
from bcaller.native.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.options import SimulationOptions

A, C, G, T = range(4)
COMPOSITION = (0.271, 0.229, 0.229, 0.271)  # before CpG is lost
CPG_LOST = 0.83
# For each length of unit: repeats a megabase, the shortest, and the mean length beyond that.
REPEATS = {
    1: (800, 6, 4.3),
    2: (160, 8, 11),
    3: (80, 9, 5),
    4: (70, 12, 11),
    5: (25, 15, 7),
    6: (12, 18, 5),
}
HOMOPOLYMER_COMPOSITION = (0.48, 0.02, 0.02, 0.48)
LINE_WIDTH = 60
_BLOCK = LINE_WIDTH << 14


def made_bases(random: np.random.Generator, length: int) -> Array:
    bases = random.choice(4, length, p=COMPOSITION).astype(np.uint8)
    for period, (rate, shortest, excess) in REPEATS.items():
        count = random.poisson(rate * length / 1e6)
        sizes = shortest + random.exponential(excess, count).astype(np.int64)
        composition = HOMOPOLYMER_COMPOSITION if period == 1 else COMPOSITION
        units = random.choice(4, (count, period), p=composition)
        units[(units == G) & (np.roll(units, 1, axis=1) == C)] = A
        repeat = np.repeat(np.arange(count), sizes)
        offset = np.arange(len(repeat)) - (np.cumsum(sizes) - sizes)[repeat]
        positions = random.integers(length, size=count)[repeat] + offset
        inside = positions < length
        bases[positions[inside]] = units[repeat, offset % period][inside]
    # Methylated C decays to T, on one strand or the other.
    cpg = np.flatnonzero((bases[:-1] == C) & (bases[1:] == G))
    fate = random.random(len(cpg))
    bases[cpg[fate < CPG_LOST / 2]] = T
    bases[cpg[fate > 1 - CPG_LOST / 2] + 1] = A
    return bases


def write_reference(path: Path, options: SimulationOptions) -> None:
    """Write contigs chr1, chr2, ... and their index."""
    letters = np.frombuffer(BASES.encode(), np.uint8)
    with path.open("wb") as handle:
        for contig in range(options.contigs):
            random = generator(options.seed, Job.REFERENCE, contig)
            handle.write(f">chr{contig + 1}\n".encode())
            for start in range(0, options.length, _BLOCK):
                block = letters[made_bases(random, min(_BLOCK, options.length - start))]
                breaks = np.append(np.arange(LINE_WIDTH, len(block), LINE_WIDTH), len(block))
                handle.write(np.insert(block, breaks, ord("\n")).tobytes())
    pysam.faidx(str(path.absolute()))
