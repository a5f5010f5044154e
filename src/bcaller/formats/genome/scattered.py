"""Work on positions that lie anywhere on a contig, holding a bounded stretch of it at a time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bcaller.formats.genome.alleles import ALLELE, TOO_LONG, is_long, normalize
from bcaller.formats.genome.reference import Reference
from bcaller.formats.tables.text import Text
from bcaller.native.jit import Array

_STRETCH = 1 << 20
_GAP = 1 << 14  # bases that take as long to fetch as a new stretch takes to start


def by_stretch(positions: Array) -> list[Array]:
    """The rows of each stretch that has any. A stretch also ends at a wide gap."""
    order = np.argsort(positions, kind="stable")
    ordered = positions[order]
    edges = np.flatnonzero((np.diff(ordered // _STRETCH) > 0) | (np.diff(ordered) > _GAP)) + 1
    return [np.sort(rows) for rows in np.split(order, edges)] if len(order) else []


def normalize_short(
    reference: Reference, contig: int, positions: Array, refs: Text, alts: Text
) -> tuple[Array, Array]:
    """For the tools whose models know no allele over SHORT_LENGTH."""
    alleles, status = normalize_all(reference, contig, positions, refs, alts)
    status[is_long(alleles)] = TOO_LONG
    return alleles, status


def windows(reference: Reference, contig: int, starts: Array, width: int) -> Array:
    """A row of base codes from each start. Off the contig they are N."""
    result = np.empty((len(starts), width), np.uint8)
    for rows in by_stretch(starts):
        first, last = int(starts[rows].min()), int(starts[rows].max())
        bases = reference.fetch(contig, first, last + width)
        result[rows] = sliding_window_view(bases, width)[starts[rows] - first]
    return result


def normalize_all(
    reference: Reference, contig: int, positions: Array, refs: Text, alts: Text
) -> tuple[Array, Array]:
    """As `alleles.normalize`."""
    alleles, status = np.zeros(len(positions), ALLELE), np.zeros(len(positions), np.uint8)
    for rows in by_stretch(positions):
        own = positions[rows], refs[rows], alts[rows]
        alleles[rows], status[rows] = normalize(reference, contig, *own)
    return alleles, status
