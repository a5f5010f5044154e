"""Depth between the loci: runs of like coverage, and sums over targets."""

import numpy as np

from bcaller.formats.genome.reference import N, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array, kernel, unsigned
from bcaller.pileup.columns import CONFIDENCE_SCALE, Columns, depth_at

GRID = 1024  # windows and reference blocks break at its multiples, whatever the shards
# A run of covered positions with like depth and confidence. No block means no reads.
BLOCK = np.dtype(
    [("start", np.int32), ("end", np.int32), ("depth", np.int32), ("confidence", np.int32)]
)
DEPTH_BANDS = (1, 5, 10, 20)
CONFIDENCE_BANDS = (1, 10, 20, 30, 40, 50, 60)  # Phred odds of 0/0 over a heterozygote
_DEPTH_BAND = np.searchsorted(DEPTH_BANDS, np.arange(DEPTH_BANDS[-1] + 1), "right")
_CONFIDENCE_BAND = np.searchsorted(CONFIDENCE_BANDS, np.arange(CONFIDENCE_BANDS[-1] + 1), "right")


def block_at(blocks: Array, positions: Array) -> tuple[Array, Array]:
    """The depth and confidence of the block over each position; 0 where there is none."""
    padded = np.concatenate([np.zeros(1, blocks.dtype), blocks])
    found = padded[np.searchsorted(blocks["start"], positions, "right")]
    inside = positions < found["end"]
    return found["depth"] * inside, found["confidence"] * inside


@kernel
def depth_sums(columns: Columns, spans: Array) -> int:
    """The summed depth over the known bases of (contig, start, end) rows."""
    total = 0
    for row in range(len(spans)):
        for position in range(spans[row, 1], spans[row, 2]):
            known = columns.bases[unsigned(position - columns.origin)] != N
            total += depth_at(columns, position) * known
    return total


def known_bases(reference: Reference, regions: Regions) -> int:
    """How many are not N."""
    return sum(
        _known_bases(reference.fetch(*span), span.start, regions.within(span).table())
        for span in regions.cells(128 * GRID)
    )


@kernel
def _known_bases(bases: Array, origin: int, spans: Array) -> int:
    total = 0
    for row in range(len(spans)):
        for position in range(spans[row, 1], spans[row, 2]):
            total += bases[unsigned(position - origin)] != N
    return total


@kernel
def reference_blocks(columns: Columns, start: int, end: int) -> Array:
    """Runs of [start, end) within one band of depth and one of confidence, with their minima."""
    blocks, count, current = np.empty(end - start, BLOCK), 0, -1
    for position in range(start, end):
        at, depth = unsigned(position - columns.origin), depth_at(columns, position)
        if depth == 0 or columns.bases[at] == N:
            current = -1
            continue
        confidence = columns.confidence[at] // CONFIDENCE_SCALE
        if columns.noisy[at]:
            mismatches = columns.mismatches
            confidence -= max(
                mismatches[at, 0], mismatches[at, 1], mismatches[at, 2], mismatches[at, 3]
            )
        confidence = max(confidence, 0)
        band = _DEPTH_BAND[min(depth, DEPTH_BANDS[-1])] * 16
        band += _CONFIDENCE_BAND[min(confidence, CONFIDENCE_BANDS[-1])]
        if band != current or position % GRID == 0:
            block = blocks[count]
            block["start"], block["depth"], block["confidence"] = position, depth, confidence
            count, current = count + 1, band
        block = blocks[count - 1]
        block["end"], block["depth"] = position + 1, min(block["depth"], depth)
        block["confidence"] = min(block["confidence"], confidence)
    return blocks[:count].copy()
