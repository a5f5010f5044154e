"""What the lack of an allele in a source means, judged from the alleles that it has nearby.

A source may be an exome, a list of rare or of clinical alleles, or a file of SNPs alone. Lacking an
allele then says nothing of its frequency. docs/prior.md states the rule.
"""

import numpy as np

from bcaller.native.jit import Array

# How often a person is heterozygous at a base: for an indel, and for a SNP.
USUAL_HETEROZYGOSITY = np.array([1e-4, 1e-3])
# Shares of that. Panels of 1000 Genomes have 0.75 or more; its alleles under 5% have about 0.1.
_PARTIAL_SOURCE, _WHOLE_SOURCE = 0.3, 0.6
_WHOLE_STRETCH = 0.25  # diversity varies along a genome, and is low on X
# By chance, under one base in 10,000 lies in a gap between alleles of this many median spacings.
_GAP_SPACINGS, _SHORTEST_GAP = 20, 100


def is_snp(alleles: Array) -> Array:
    snps: Array = (alleles["deleted"] == 1) & (alleles["inserted"] == 1)
    return snps


def heterozygosities(counts: Array, totals: Array) -> Array:
    """Each allele's 2pq, corrected for sample size."""
    return 2 * counts * (totals - counts) / (totals * np.maximum(totals - 1, 1))


def completeness(heterozygosity: float) -> float:
    """From 0 to 1: how much of a person's variation a source of this heterozygosity holds."""
    share = heterozygosity / USUAL_HETEROZYGOSITY[1]
    return float(np.interp(share, [_PARTIAL_SOURCE, _WHOLE_SOURCE], [0, 1]))


class Coverage:
    """Of one stretch, from its sorted entries that have frequencies."""

    def __init__(self, entries: Array) -> None:
        counts, totals = (entries[name].astype(np.float64) for name in ("count", "total"))
        positions = entries["position"].astype(np.int64)
        self._positions = positions[np.diff(positions, prepend=-1) > 0]
        gaps = np.diff(self._positions)
        longest = max(_GAP_SPACINGS * np.median(gaps), _SHORTEST_GAP) if len(gaps) else 0
        self._is_covered = np.concatenate([[False], gaps <= longest, [False]])
        found = np.bincount(is_snp(entries), heterozygosities(counts, totals), 2)
        expected = _WHOLE_STRETCH * USUAL_HETEROZYGOSITY * max(gaps[gaps <= longest].sum(), 1)
        self._by_kind = np.minimum(found / expected, 1)
        # Phased panels drop the alleles that everyone has, where the reference is the odd one.
        self.lacks_fixed = not (counts >= totals).any()
        # The AN that its rarest allele shows: small for a few people, or for common alleles only.
        self.resolution = float((totals[counts > 0] / counts[counts > 0]).max(initial=1))

    def completeness(self, alleles: Array) -> Array:
        """From 0 to 1: how sure it is that the source would list each, were it common."""
        covered = self._is_covered[np.searchsorted(self._positions, alleles["position"])]
        return covered * self._by_kind[is_snp(alleles).astype(np.intp)]
