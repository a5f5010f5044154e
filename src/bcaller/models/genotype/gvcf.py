"""Reference blocks between a sample's records, and the regions where it could be called."""

from typing import BinaryIO

import numpy as np

from bcaller.evidence.schema import GRID
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text, concat, numerals, stack, where
from bcaller.formats.vcf.sites import Sites, spread
from bcaller.models.genotype.records import MAX_GQ
from bcaller.models.genotype.site_calls import HETEROZYGOUS_COST, HOMOZYGOUS_COST, block_at
from bcaller.models.ploidy import Ploidy
from bcaller.native.jit import Array


def _on(contig: int, starts: Array, ends: Array) -> Regions:
    return Regions(np.column_stack([np.full(len(starts), contig), starts, ends]))


def site_regions(contig: int, sites: Sites) -> Regions:
    return _on(contig, sites.positions, sites.positions + sites.refs.lengths)


def block_lines(
    reference: Reference, regions: Regions, blocks: Array, ploidy: Ploidy
) -> tuple[Array, Text]:
    """Lines that tile `regions`, and where each starts. No reads give `./.`.

    `regions` lie on one contig, unless there are no `blocks`.
    """
    if not regions:
        return np.empty(0, np.int64), Text.of([])
    spans = list(regions.cells(1 << 31))
    contigs, starts, ends = _tiles(regions, np.array(spans), blocks, ploidy)
    firsts = np.searchsorted(contigs, [span.contig for span in spans])
    bases = [
        reference.fetch(*span)[own - span.start]
        for span, own in zip(spans, np.split(starts, firsts[1:]), strict=True)
    ]
    names = Text.of(reference.names[span.contig] for span in spans)
    depths, confidences = block_at(blocks, starts)
    copies = ploidy.at(contigs, starts)  # type: ignore[arg-type]
    called, diploid = (depths > 0) & (copies > 0), copies == 2
    homozygous = confidences * (HOMOZYGOUS_COST / HETEROZYGOUS_COST)
    genotypes = Text.of([".", "./.", "0", "0/0"])[2 * called + diploid]
    costs = concat("0,", concat(numerals(confidences), ",").only(diploid), numerals(homozygous))
    qualities = np.minimum(np.where(diploid, confidences, homozygous), MAX_GQ)
    lines = concat(
        names[np.repeat(np.arange(len(spans)), np.diff(firsts, append=len(starts)))],
        "\t",
        numerals(starts + 1),
        "\t.\t",
        Text.of(BASES)[np.concatenate(bases)],
        "\t<*>\t.\t.\tEND=",
        numerals(ends),
        "\tGT:GQ:MIN_DP:PL\t",
        genotypes,
        ":",
        numerals(np.where(called, qualities, np.nan)),
        ":",
        numerals(depths),
        ":",
        where(called, costs, "."),
        "\n",
    )
    return starts, lines


def _tiles(
    regions: Regions, spans: Array, blocks: Array, ploidy: Ploidy
) -> tuple[Array, Array, Array]:
    """Contigs, starts and ends: `regions`, cut at the grid, at blocks and where ploidy changes."""
    first_cells = spans[:, 1] // GRID
    cells = (spans[:, 2] - 1) // GRID + 1 - first_cells
    cuts = [np.repeat(spans[:, 0], cells) << 32 | spread(first_cells, cells) * GRID]
    cuts += [spans[0, 0] << 32 | blocks[edge].astype(np.int64) for edge in ("start", "end")]
    for table in (regions.table(), (regions & ploidy.haploid).table()):
        cuts.append((table[:, :1] << 32 | table[:, 1:]).ravel())
    contigs, edges = np.divmod(np.unique(np.concatenate(cuts)), 1 << 32)
    inside = regions.contains(contigs[:-1], edges[:-1])  # type: ignore[arg-type]
    return contigs[:-1][inside], edges[:-1][inside], edges[1:][inside]


def interleave(*parts: tuple[Array, Text]) -> bytes:
    """Lines from several sorted lists of (positions, lines), in order of position."""
    order = np.argsort(np.concatenate([positions for positions, _ in parts]), kind="stable")
    return stack(lines for _, lines in parts)[order].tobytes()


def callable_regions(contig: int, blocks: Array, min_depth: int) -> Regions:
    deep = blocks[blocks["depth"] >= min_depth]
    return _on(contig, deep["start"], deep["end"])


class BedWriter:
    """Takes regions in order, and joins those that touch."""

    def __init__(self, handle: BinaryIO, reference: Reference) -> None:
        self._handle, self._names = handle, reference.names
        self._held = Regions().table()  # the last interval, which the next regions may lengthen

    def add(self, regions: Regions) -> None:
        if regions:
            table = (Regions(self._held) | regions).table()
            self._write(table[:-1])
            self._held = table[-1:]

    def finish(self) -> None:
        self._write(self._held)

    def _write(self, table: Array) -> None:
        contigs, places = np.unique(table[:, 0], return_inverse=True)
        names = Text.of(self._names[contig] for contig in contigs.tolist())[places]
        starts, ends = numerals(table[:, 1]), numerals(table[:, 2])
        self._handle.write(concat(names, "\t", starts, "\t", ends, "\n").tobytes())
