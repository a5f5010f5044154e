"""Reference blocks between a sample's records, and the regions where it could be called."""

import numpy as np

from bcaller.call.ploidy import Ploidy
from bcaller.call.records import MAX_GQ
from bcaller.call.site_calls import HETEROZYGOUS_COST, HOMOZYGOUS_COST, block_at
from bcaller.count.schema import GRID
from bcaller.formats.reference import BASES, Reference
from bcaller.formats.regions import Regions
from bcaller.formats.sites import Sites
from bcaller.formats.text import Text, concat, numerals, stack, where
from bcaller.jit import Array


def _on(contig: int, starts: Array, ends: Array) -> Regions:
    return Regions(np.column_stack([np.full(len(starts), contig), starts, ends]))


def site_regions(contig: int, sites: Sites) -> Regions:
    return _on(contig, sites.positions, sites.positions + sites.refs.lengths)


def block_lines(
    reference: Reference, regions: Regions, blocks: Array, ploidy: Ploidy
) -> tuple[Array, Text]:
    """Lines that tile `regions`, on one contig, and where each starts. No reads give `./.`."""
    if not regions:
        return np.empty(0, np.int64), Text.of([])
    (span,) = regions.cells(1 << 31)
    cuts = [np.arange(span.start // GRID * GRID, span.end, GRID), blocks["start"], blocks["end"]]
    cuts += [each.within(span).table()[:, 1:].ravel() for each in (regions, ploidy.haploid)]
    edges = np.unique(np.concatenate(cuts))
    inside = regions.contains(span.contig, edges[:-1])
    starts, ends = edges[:-1][inside], edges[1:][inside]
    depths, confidences = block_at(blocks, starts)
    copies = ploidy.at(span.contig, starts)
    called, diploid = (depths > 0) & (copies > 0), copies == 2
    homozygous = confidences * (HOMOZYGOUS_COST / HETEROZYGOUS_COST)
    genotypes = Text.of([".", "./.", "0", "0/0"])[2 * called + diploid]
    costs = concat("0,", concat(numerals(confidences), ",").only(diploid), numerals(homozygous))
    qualities = np.minimum(np.where(diploid, confidences, homozygous), MAX_GQ)
    lines = concat(
        f"{reference.names[span.contig]}\t",
        numerals(starts + 1),
        "\t.\t",
        Text.of(BASES)[reference.fetch(*span)[starts - span.start]],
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


def interleave(*parts: tuple[Array, Text]) -> bytes:
    """Lines from several sorted lists of (positions, lines), in order of position."""
    order = np.argsort(np.concatenate([positions for positions, _ in parts]), kind="stable")
    return stack(lines for _, lines in parts)[order].tobytes()


def callable_regions(contig: int, blocks: Array, min_depth: int) -> Regions:
    deep = blocks[blocks["depth"] >= min_depth]
    return _on(contig, deep["start"], deep["end"])
