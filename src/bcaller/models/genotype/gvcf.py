"""Reference blocks between a sample's records."""

import numpy as np

from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text, concat, numerals, stack, where
from bcaller.formats.vcf.sites import Sites, spread
from bcaller.models.fields import MAX_GQ
from bcaller.models.genotype.site_calls import HETEROZYGOUS_COST, dilution_cost
from bcaller.models.ploidy import Ploidy
from bcaller.native.jit import Array
from bcaller.pileup.blocks import GRID, block_at
from bcaller.pileup.error_model import TYPICAL_COST


def site_regions(contig: int, sites: Sites) -> Regions:
    return Regions.on_contig(contig, sites.positions, sites.positions + sites.refs.lengths)


def _block_calls(copies: Array, depths: Array, confidences: Array) -> Text:
    """GT:GQ:MIN_DP:PL"""
    called, copies = (depths > 0) & (copies > 0), np.maximum(copies, 1)
    most = int(copies.max(initial=1))
    genotypes = Text.of(
        "/".join(allele * ploidy) for allele in ".0" for ploidy in range(1, most + 1)
    )
    ploidies, alts = np.repeat(copies, copies + 1), spread(np.zeros_like(copies), copies + 1)
    each = np.where(alts < ploidies, dilution_cost(alts % ploidies, ploidies), TYPICAL_COST)
    costs = each * np.repeat(confidences / HETEROZYGOUS_COST, copies + 1) + 0.0
    return concat(
        *(genotypes[called * most + copies - 1], ":"),
        *(numerals(np.where(called, np.minimum(costs[alts == 1], MAX_GQ), np.nan)), ":"),
        *(numerals(depths), ":", where(called, numerals(costs).join(copies + 1, ","), ".")),
    )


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
    copies = ploidy.at(contigs, starts)  # type: ignore[arg-type]
    lines = concat(
        names[np.repeat(np.arange(len(spans)), np.diff(firsts, append=len(starts)))],
        "\t",
        numerals(starts + 1),
        "\t.\t",
        Text.of(BASES)[np.concatenate(bases)],
        "\t<*>\t.\t.\tEND=",
        numerals(ends),
        "\tGT:GQ:MIN_DP:PL\t",
        _block_calls(copies, *block_at(blocks, starts)),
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
    for table in (
        each.table() for each in (regions, regions & ploidy.haploid, regions & ploidy.halved)
    ):
        cuts.append((table[:, :1] << 32 | table[:, 1:]).ravel())
    contigs, edges = np.divmod(np.unique(np.concatenate(cuts)), 1 << 32)
    inside = regions.contains(contigs[:-1], edges[:-1])  # type: ignore[arg-type]
    return contigs[:-1][inside], edges[:-1][inside], edges[1:][inside]


def interleave(*parts: tuple[Array, Text]) -> bytes:
    """Lines from several sorted lists of (positions, lines), in order of position."""
    order = np.argsort(np.concatenate([positions for positions, _ in parts]), kind="stable")
    return stack(lines for _, lines in parts)[order].tobytes()
