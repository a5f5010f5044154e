"""Make a sample of any design and depth quickly: genome, exome, panel or amplicons."""

import functools
from typing import NamedTuple

import numpy as np
import pysam
from planted import READ_LENGTH, align_columns, haplotype_columns

LETTERS = np.frombuffer(b"ACGT", np.uint8)
QUALITIES = np.repeat(np.uint8([37, 25, 12]), [92, 5, 3])  # each errs at its stated rate
_OPERATIONS = "MIDNS"


def plain_genome(length, seed):
    """Random bases with no two alike in a row."""
    steps = np.random.default_rng(seed).integers(1, 4, length, np.uint8)
    return LETTERS[np.cumsum(steps, dtype=np.uint8) % 4].tobytes().decode()


class Pair(NamedTuple):
    contig: str
    left: tuple  # (start, end, CIGAR, bases)
    right: tuple
    flipped: bool  # the first read is the reverse one
    proper: bool = True


class Haplotype:
    """A stretch of a contig with some variants, from which fragments are cut."""

    def __init__(self, contig, bases, start, end, variants=()):
        self.contig = contig
        self._columns = haplotype_columns(bases[start:end], variants, start)
        self.read = functools.cache(self._read)

    def __len__(self):
        return len(self._columns)

    def _read(self, offset):
        columns = self._columns[offset : offset + READ_LENGTH]
        start, cigar = align_columns(columns)
        end = start + sum(size for kind, size in cigar if kind in (0, 2))
        text = "".join(f"{size}{_OPERATIONS[kind]}" for kind, size in cigar)
        return start, end, text, "".join(base for _, base in columns)

    def pair(self, offset, size, flipped, proper=True):
        ends = self.read(offset), self.read(offset + size - READ_LENGTH)
        return Pair(self.contig, *ends, flipped, proper)

    def sheared(self, rng, depth):
        """Evenly spread, so that any depth gives each haplotype its share."""
        count = round(depth * len(self) / (2 * READ_LENGTH))
        offsets = ((np.arange(count) + rng.random(count)) * len(self) / max(count, 1)).astype(int)
        sizes, flips = rng.integers(300, 400, count), rng.random(count) < 0.5
        drawn = zip(offsets.tolist(), sizes.tolist(), flips.tolist(), strict=True)
        return [self.pair(*each) for each in drawn if each[0] + each[1] <= len(self)]

    def amplified(self, count, proper=True):
        return [self.pair(0, len(self), False, proper)] * count


def stray_pairs(rng, contig, bases, count, start=0, end=None):
    """Pairs with no variant, anywhere between start and end."""
    starts = rng.integers(start, (end or len(bases)) - 350, count).tolist()

    def read(at):
        return at, at + READ_LENGTH, f"{READ_LENGTH}M", bases[at : at + READ_LENGTH]

    return [Pair(contig, read(at), read(at + 200), at % 2 == 0) for at in starts]


def sequenced(rng, pairs, prefix="r"):
    """Two lines of SAM for each pair, with errors."""
    text = "".join(read[3] for pair in pairs for read in (pair.left, pair.right))
    letters = np.frombuffer(text.encode(), np.uint8).copy()
    qualities = QUALITIES[rng.integers(0, len(QUALITIES), len(letters), np.uint8)]
    rates = np.float32(10 ** (np.arange(38) / -10))[qualities]
    wrong = np.flatnonzero(rng.random(len(letters), np.float32) < rates)
    steps = rng.integers(1, 4, len(wrong))
    letters[wrong] = LETTERS[(np.searchsorted(LETTERS, letters[wrong]) + steps) % 4]
    letters, qualities = letters.tobytes().decode(), (qualities + 33).tobytes().decode()
    lines, at = [], 0
    for number, (contig, left, right, flipped, proper) in enumerate(pairs):
        flags, size, both = (163, 83) if flipped else (99, 147), right[1] - left[0], ""
        for flag, read, mate, sign in zip(
            flags, (left, right), (right, left), (1, -1), strict=True
        ):
            part = slice(at, at := at + len(read[3]))
            both += (
                f"{prefix}{number}\t{flag - 2 * (not proper)}\t{contig}\t{read[0] + 1}\t60"
                f"\t{read[2]}\t=\t{mate[0] + 1}\t{sign * size}"
                f"\t{letters[part]}\t{qualities[part]}\tRG:Z:g\n"
            )
        lines.append(both)
    return lines


def write_sample(genome, lines, suffix=".bam", sample="s"):
    """`genome` is a `planted.Genome`. The suffix chooses BAM or CRAM."""
    header = [f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in genome.lengths.items()]
    sam, path = genome.path(".sam"), genome.path(suffix)
    sam.write_text("".join([*header, f"@RG\tID:g\tSM:{sample}\n", *lines]))
    pysam.sort("-l", "1", "--reference", str(genome.fasta), "-o", str(path), str(sam))
    pysam.index(str(path))
    sam.unlink()
    return path
