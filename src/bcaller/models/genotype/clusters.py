"""The prior of alleles that travel together."""

import numpy as np

from bcaller.native.jit import inline

# By how many came before: the further a haplotype has strayed, the less each step surprises.
_FACTORS = np.array([1.0, 30.0, 30, 30, 30])
_CEILINGS = np.array([0.0, 0.02, 0.05, 0.12, 0.25])


@inline
def clustered(rate: float, earlier: int) -> float:
    """An allele's rate, if so many `earlier` ones of its locus are on the same haplotypes."""
    step = min(earlier, len(_FACTORS) - 1)
    return max(rate, min(_FACTORS[step] * rate, _CEILINGS[step]))
