"""How often a call is wrong for reasons that the likelihoods leave out."""

import numpy as np

from bcaller.haplotypes.rows import IMPUTED, total
from bcaller.native.jit import Array

# Set on the MHC and the repeats of benchmarks/hard_regions.py, with another seed.
_MISFIT_SHARE, _MISFITS_DOUBT = 0.1, 0.02
_THIRD_HAPLOTYPE_DOUBT = 0.25  # in a diploid, if the misfits need one
_MAPPING_SHARES = (0.75, 0.9)  # of the sample's usual mapping quality
# The MHC would have the second three times as high, but on real reads such calls are right.
_MAPPING_DOUBTS = np.array([0.1, 0.008, 0.0])


def doubts(rows: Array, ploidies: Array, usual_mapping_quality: float | None) -> Array:
    """For each row, were its allele called."""
    fits_badly = rows["misfits"] > np.maximum(_MISFIT_SHARE * rows["depth"], 1)
    has_third = (np.bitwise_count(rows["leaders"]) > 2) & (ploidies == 2)
    found = fits_badly * np.where(has_third, _THIRD_HAPLOTYPE_DOUBT, _MISFITS_DOUBT)
    if not usual_mapping_quality:
        return found
    of_allele = np.where(total(rows["alt_counts"].T) > 0, rows["alt_mapping_quality"], np.inf)
    shares = np.minimum(rows["mapping_quality"], of_allele) / usual_mapping_quality
    shares[(rows["depth"] == 0) | (rows["flags"] & IMPUTED > 0)] = 1  # its reads do not decide it
    return np.maximum(found, _MAPPING_DOUBTS[np.searchsorted(_MAPPING_SHARES, shares, "right")])
