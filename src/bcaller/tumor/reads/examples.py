"""Reads made from the reference, with germline variants, sequencing errors and mutations."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE, SHORT_LENGTH, inserted_base, is_long
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.genome.scattered import by_stretch, windows
from bcaller.native.jit import Array, Record, helper, kernel
from bcaller.prior.schema import Prior
from bcaller.tumor.reads import columns
from bcaller.tumor.reads.columns import BLANK, COLUMNS, GAP, MAX_INDEL, aligned, inserted
from bcaller.tumor.reads.germline import common_alleles

BEFORE = COLUMNS  # a mutation's position in its window of the reference
WIDTH = 2 * COLUMNS + MAX_INDEL
_LEAST_CHANCE = 0.5  # of a common variant being in a read, so that the network sees many
_INDEL_ERRORS = 0.03  # of all sequencing errors


class Sites(NamedTuple):
    """What lies in the window around each mutation. Ranges are (first, end) rows."""

    bases: Array
    mutations: Array  # sorted by patient and place
    neighbours: Array  # the range of the same patient's mutations
    germline: Array
    chances: Array
    inherited: Array  # the range in `germline`


def learnable(alleles: Array) -> Array:
    return np.maximum(alleles["deleted"], alleles["inserted"]) <= MAX_INDEL


def gather_sites(mutations: Array, reference: Reference, prior: Prior | None) -> Sites:
    starts = mutations["position"].astype(np.int64) - BEFORE
    bounds, count = starts[:, None] + [0, WIDTH], 0
    bases, inherited = (
        np.empty((len(starts), WIDTH), np.uint8),
        np.zeros((len(starts), 2), np.int64),
    )
    germline, chances = [np.zeros(0, ALLELE)], [np.zeros(0)]
    for contig in np.unique(mutations["contig"]).tolist():
        own = np.flatnonzero(mutations["contig"] == contig)
        bases[own] = windows(reference, contig, starts[own], WIDTH)
        for rows in (own[each] for each in by_stretch(starts[own])) if prior else ():
            assert prior
            span = Span(contig, max(int(starts[rows].min()), 0), int(bounds[rows].max()))
            alleles, frequencies = common_alleles(prior, span)
            usable = learnable(alleles)
            germline.append(alleles[usable])
            chances.append(np.maximum(frequencies[usable], _LEAST_CHANCE))
            inherited[rows] = count + germline[-1]["position"].searchsorted(bounds[rows])
            count += len(germline[-1])
    runs = np.cumsum(
        np.any([np.diff(mutations[key], prepend=-1) for key in ("patient", "contig")], axis=0)
    )
    line = (runs << 32) + starts + BEFORE
    neighbours = line.searchsorted((runs << 32)[:, None] + bounds)
    return Sites(
        bases,
        mutations,
        neighbours,
        np.concatenate(germline, dtype=ALLELE),
        np.concatenate(chances),
        inherited,
    )


def draw_reads(
    sites: Sites, rows: Array, tumour: Array, error_rate: float, chance: np.random.Generator
) -> Array:
    """A read from each row's window, on either strand. Tumour reads hold the row's mutation."""
    counts = np.diff(sites.inherited[rows])[:, 0]
    reads = _draw(sites, rows, tumour, chance.random(len(rows)), chance.random(counts.sum()))
    _add_errors(reads, error_rate, chance)
    turned = chance.random(len(rows)) < 0.5
    reads[turned] = columns.reverse_complement(reads[turned])
    return reads


def _add_errors(reads: Array, rate: float, chance: np.random.Generator) -> None:
    flat = reads.reshape(-1)
    places = chance.integers(len(flat), size=chance.binomial(len(flat), rate))
    places = places[(flat[places] != BLANK) & ~columns.DIFFERS[flat[places]]]
    true, kinds = columns.REFERENCE_OF[flat[places]], chance.random(len(places))
    wrong = (true + chance.integers(1, 4, len(places))) % 4
    # An inserted base takes the place of a column, which leaves the others in register.
    options = [true * (GAP + 1) + GAP, GAP * (GAP + 1) + true]
    flat[places] = np.select(
        [kinds < _INDEL_ERRORS / 2, kinds < _INDEL_ERRORS], options, true * (GAP + 1) + wrong
    )


@helper
def _apply(allele: Record, origin: int, shown: Array, extra: Array, sizes: Array) -> None:
    """Put an allele on the read, unless it leaves the window or meets one that is there already.

    By reference base: `shown` is the read's symbol or -1, and `extra` holds the `sizes` bases that
    are inserted before it. Since nothing moves, a deletion does not shift the alleles after it.
    """
    start, deleted, added = (
        allele["position"] - origin,
        int(allele["deleted"]),
        int(allele["inserted"]),
    )
    end = start + deleted
    if end >= WIDTH or is_long(allele):
        return
    if added > deleted and (sizes[end] or shown[end] == shown[end - 1] == GAP):
        return
    for at in range(start, end):
        if shown[at] >= 0 or (at > start and sizes[at]):
            return
    for index in range(deleted):
        shown[start + index] = inserted_base(allele, index) if index < added else GAP
    for index in range(deleted, added):
        extra[end, index - deleted], sizes[end] = inserted_base(allele, index), index - deleted + 1


@kernel
def _draw(sites: Sites, rows: Array, tumour: Array, offsets: Array, luck: Array) -> Array:
    reads, drawn = np.empty((len(rows), COLUMNS), np.uint8), 0
    shown, sizes = np.empty(WIDTH, np.int8), np.empty(WIDTH, np.int64)
    extra, line = (
        np.empty((WIDTH, SHORT_LENGTH), np.uint8),
        np.empty(WIDTH * (SHORT_LENGTH + 1), np.uint8),
    )
    for number, row in enumerate(rows):
        mutation = sites.mutations[row]
        origin, filled, first = mutation["position"] - BEFORE, 0, 0
        shown[:], sizes[:] = -1, 0
        if tumour[number]:
            _apply(mutation, origin, shown, extra, sizes)
            for other in range(sites.neighbours[row, 0], sites.neighbours[row, 1]):
                _apply(sites.mutations[other], origin, shown, extra, sizes)
        for other in range(sites.inherited[row, 0], sites.inherited[row, 1]):
            if luck[drawn] < sites.chances[other]:
                _apply(sites.germline[other], origin, shown, extra, sizes)
            drawn += 1
        for at, base in enumerate(sites.bases[row]):
            if at == BEFORE:
                first = filled + (sizes[at] if mutation["deleted"] else 0)
            for index in range(sizes[at]):
                line[filled], filled = inserted(extra[at, index]), filled + 1
            line[filled], filled = aligned(base, base if shown[at] < 0 else shown[at]), filled + 1
        start = first - int(
            offsets[number] * (COLUMNS + 1 - max(mutation["deleted"], mutation["inserted"]))
        )
        for column in range(COLUMNS):
            reads[number, column] = line[start + column]
    return reads
