"""What the number of a locus's reads says of the lengths of its haplotypes."""

import numpy as np

from bcaller.haplotypes.classes import PHRED, Classes
from bcaller.haplotypes.rows import carries
from bcaller.native.jit import Array, helper, signed


@helper
def _exposure(rows: Array, members: Array) -> float:
    """The mean number of places on a genotype's haplotypes where one of the reads could begin."""
    places = 0
    for haplotype in members:
        length = signed(rows[0]["span"])
        for row in rows:
            length += (row["inserted"] - row["deleted"]) * carries(row, haplotype)
        places += rows[0]["read_length"] + max(length, 0)
    return places / len(members)


@helper
def exposure_cost(rows: Array, classes: Classes, members: Array) -> float:
    """A longer haplotype gives more reads, so that any one of them is less likely.

    That tells a heterozygous duplication from a homozygous one where no read shows the reference.
    """
    if not rows[0]["read_length"]:
        return 0.0
    fragments = 0
    for index in range(len(classes.table)):
        fragments += classes.table[index]["count"]
    return -PHRED * fragments * np.log(_exposure(rows, members))
