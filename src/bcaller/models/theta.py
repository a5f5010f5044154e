"""The estimator of Gibson's "BCaller: A Fast, Accurate Bayesian SNP caller"."""

import numpy as np

from bcaller.native.jit import Array


def theta(alt_reads: Array, reads: Array, mean_depth: float, rates: Array) -> Array:
    """The mode of the Beta posterior of the ALT's fraction. `rates` is p(B1->B2) P_mut."""
    alpha = alt_reads + mean_depth * rates + 0.5
    beta = reads - alt_reads + mean_depth * (1 - rates) + 0.5
    spread = alpha + beta - 2
    return np.where(spread <= 0, 0.0, np.clip((alpha - 1) / np.maximum(spread, 1e-12), 0, 1))
