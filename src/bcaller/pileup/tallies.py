"""Deep reads as counts of fragments, which depend on no error model.

A fragment falls in one cell, by its quality class and kind, and also in any suspect stratum that
describes it.
"""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import KINDS, take
from bcaller.formats.genome.alleles import ALLELE_FIELDS, vcf_positions
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array

QUALITY_EDGES = (10, 20, 30, 40, 60)  # where each class begins; worse bases are not counted
FIRST_CONSENSUS_CLASS = 3
BOTH_MATES = len(QUALITY_EDGES)  # the class of mates that agree, both below FIRST_CONSENSUS_CLASS
CLASSES = BOTH_MATES + 1
CELLS = CLASSES * len(KINDS)  # cell = class * 4 + kind
# Near an end of the read; in a read that may be from elsewhere; near (another) indel of the read.
AT_END, DOUBTFUL, NEAR_INDEL = range(CELLS, CELLS + 3)
DELETED = CELLS + 3  # lacks the column, and so every SNP: its cell counts it as the reference
STRATA = CELLS + 4

ALLELE_NOTES = [
    ("rate", np.float32),  # as in schema.ROW
    ("repeat_length", np.uint8),
    ("repeat_unit", np.uint8),
]
INDEL = np.dtype(
    [*ALLELE_FIELDS, *ALLELE_NOTES, ("counts", np.int32, (STRATA, 2))],  # without it, with it
    align=True,
)


class Tallies(NamedTuple):
    """One sample on part of one contig."""

    contig: int
    positions: Array  # of the covered columns, in order
    bases: Array  # int32 [column, stratum, base]
    indels: Array  # INDEL, in key order: each that any fragment shows

    def depths(self) -> Array:
        return self.bases[:, :CELLS].sum((1, 2))

    def within(self, regions: Regions) -> "Tallies":
        """The columns in `regions`, and the indels whose VCF position is."""
        kept = regions.contains(self.contig, self.positions)
        columns = slice(None) if kept.all() else kept
        indels = take(self.indels, regions.contains(self.contig, vcf_positions(self.indels)))
        return Tallies(self.contig, self.positions[columns], self.bases[columns], indels)
