"""The panel's and the donors' haplotypes, a bounded stretch at a time, and their VCF lines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcaller.formats.bam.building import as_rows
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.tables.text import Text, concat, numerals
from bcaller.native.jit import Array
from bcaller.simulate.chance import Job, generator
from bcaller.simulate.genealogy import inherit, length_bound, random_tree
from bcaller.simulate.mutations import GERMLINE, draw_mutations
from bcaller.simulate.options import SimulationOptions

STRETCH_BASES = 250_000
STRETCH_CELLS = 200_000_000  # bases times haplotypes
PRIVATE_BRANCH = 0.04  # a donor's own mutations: about 3% of its variants

GENOTYPE = 'FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
COUNTS = (
    'INFO=<ID=AC,Number=A,Type=Integer,Description="Haplotypes with the ALT allele">',
    'INFO=<ID=AN,Number=1,Type=Integer,Description="Haplotypes in all">',
    'INFO=<ID=AF,Number=A,Type=Float,Description="Frequency of the ALT allele">',
)


class Variants(NamedTuple):
    alleles: Array
    carriers: Array  # 0 or 1, a row for each allele and a column for each haplotype

    def carried_by(self, haplotypes: slice) -> "Variants":
        carried = self.carriers[:, haplotypes].any(axis=1)
        return Variants(self.alleles[carried], self.carriers[carried, haplotypes])


def stretches(
    reference: Reference, region: Span, options: SimulationOptions
) -> Iterator[tuple[Span, Variants]]:
    """Consecutive parts of `region`. Columns are the panel's haplotypes, then the donors'."""
    random = generator(options.seed, Job.POPULATION, region.contig, region.start)
    extra = np.repeat([0, PRIVATE_BRANCH], [1 + 2 * options.panel_size, 2 * options.samples])
    tree = random_tree(random, extra)
    bound = length_bound(tree)
    size = min(STRETCH_BASES, STRETCH_CELLS // len(extra))
    for start in range(region.start, region.end, size):
        span = Span(region.contig, start, min(start + size, region.end))
        # The rates are for two haplotypes, between which lie two units of branch.
        alleles, ends = draw_mutations(random, reference, span, bound / 2, GERMLINE)
        alleles, ends = alleles[ends < region.end], ends[ends < region.end]
        points = random.uniform(0, bound, len(alleles))
        carriers = inherit(tree, start, vcf_positions(alleles), ends, points)
        yield span, Variants(alleles, carriers).carried_by(slice(1, None))


def vcf_lines(reference: Reference, contig: int, variants: Variants, counted: bool) -> bytes:
    """One record for each allele, with phased genotypes and, if `counted`, AC, AN and AF."""
    alleles, carriers = variants
    sites, haplotypes = carriers.shape
    genotypes = np.empty((sites, 2 * haplotypes), np.uint8)
    genotypes[:, 0::4], genotypes[:, 2::4] = ord("\t"), ord("|")
    genotypes[:, 1::2] = carriers + ord("0")
    info: Text | str = "."
    if counted:
        counts = carriers.sum(axis=1)
        frequencies = numerals(counts / haplotypes, 6)
        info = concat("AC=", numerals(counts), f";AN={haplotypes};AF=", frequencies)
    return site_lines(reference, contig, alleles, info, as_rows(genotypes))


def site_lines(
    reference: Reference, contig: int, alleles: Array, info: Text | str, genotypes: Text | str
) -> bytes:
    """One record for each allele. Each of a row's genotypes has a tab before it."""
    refs, alts = spell(reference, contig, alleles)
    site: list[Text | str] = [
        f"{reference.names[contig]}\t",
        numerals(vcf_positions(alleles) + 1),
        "\t.\t",
    ]
    columns: list[Text | str] = [
        *site,
        refs,
        "\t",
        alts,
        "\t.\tPASS\t",
        info,
        "\tGT",
        genotypes,
        "\n",
    ]
    return concat(*columns).data.tobytes()
