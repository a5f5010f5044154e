"""What the models' explanations of a position share."""

from collections.abc import Iterable, Sequence

import numpy as np

from bcaller.formats.genome.alleles import SHORT_LENGTH, spell, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.native.jit import Array

NEAR = 10  # an indel this close to a position is shown with it


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def touches(alleles: Array, position: int) -> Array:
    """Whether each allele, with its repeat, is at the position."""
    reach = np.maximum(alleles["repeat_length"], alleles["deleted"]).astype(np.int64)
    reach += NEAR * (alleles["repeat_unit"] > 0)
    return (vcf_positions(alleles) <= position) & (position < alleles["position"] + reach)


def allele_names(reference: Reference, contig: int, alleles: Array) -> list[str]:
    refs, alts = (each.tolist() for each in spell(reference, contig, alleles))
    starts = vcf_positions(alleles).tolist()
    named = zip(starts, map(_shortened, refs), map(_shortened, alts), strict=True)
    return [f"{at + 1} {ref}>{alt}" for at, ref, alt in named]


def _shortened(bases: str) -> str:
    return bases if len(bases) <= SHORT_LENGTH + 1 else f"{bases[:NEAR]}...({len(bases)} bases)"
