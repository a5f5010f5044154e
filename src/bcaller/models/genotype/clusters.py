"""The prior of alleles that travel together."""

from bcaller.native.jit import inline

_FACTOR, _CEILING = 30.0, 0.02  # more for longer clusters made more errors in the MHC


@inline
def clustered(rate: float, earlier: int) -> float:
    """An allele's rate, if `earlier` ones of its locus are on the same haplotypes.

    One event often changes several bases.
    """
    return max(rate, min(_FACTOR * rate, _CEILING)) if earlier else rate
