"""Evidence for one locus of SNPs, made from each fragment's costs."""

import itertools

import numpy as np

from bcaller.evidence.schema import Evidence
from bcaller.haplotypes.rows import CLASS, ROW
from bcaller.pileup.repeats import SNP_RATE


def genotypes_of(choices, ploidy):
    """In VCF order."""
    listed = itertools.combinations_with_replacement(range(choices), ploidy)
    return sorted(listed, key=lambda members: members[::-1])


def locus_of(costs, counts, traits):
    """`costs` is [class, haplotype], and each haplotype but the first has a SNP of its own."""
    rows, classes = np.zeros(costs.shape[1] - 1, ROW), np.zeros(len(costs), CLASS)
    rows["position"] = np.arange(len(rows)) + 10
    rows["key"] = rows["position"].astype(np.int64) << 32 | 1 << 31
    rows["locus"], rows["carriers"] = rows["key"][0], 2 << np.arange(len(rows))
    rows["haplotypes"], rows["classes"], rows["aligned_depth"] = (
        costs.shape[1],
        len(costs),
        sum(counts),
    )
    rows["deleted"], rows["inserted"], rows["rate"] = 1, 1, SNP_RATE
    classes["count"], classes["traits"] = counts, traits
    return Evidence(rows, classes, costs.astype(np.uint8).ravel())
