"""The tables of estimates and of importance, and what to say of doubtful posteriors."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from bcaller.boosting.families import Family, Posterior
from bcaller.boosting.trees import Forest
from bcaller.formats.genome.reference import examples
from bcaller.native.jit import Array

_NEAR = 0.05  # of an interval's width: a Normal posterior is then cut within 1.3 sigma of its mean
_COARSE = 0.4  # of a posterior at one point: the step is then over a standard deviation

log = logging.getLogger(__name__)


def estimates(
    family: Family, parameters: Array, posterior: Posterior, pressed: Array
) -> dict[str, Any]:
    return {
        "prior_mean": posterior.prior_mean,
        "post_mean": posterior.mean,
        "post_lower_95": posterior.lower,
        "post_upper_95": posterior.upper,
        **({} if posterior.effect is None else {"prob_effect": posterior.effect}),
        **dict(zip(family.parameters, parameters.T, strict=True)),
        "at_bound": pressed.astype(int),
    }


def check_integration(
    posterior: Posterior, bounds: tuple[float, float] | None, family: Family, genes: Sequence[str]
) -> Array:
    """Warn where the grid limits a posterior. Returns which genes are pressed against a bound."""
    if bounds is None or posterior.peak is None:
        return np.zeros(len(genes), np.bool_)
    low, high = posterior.lower, posterior.upper
    with np.errstate(divide="ignore"):
        scale = np.log if bounds[0] >= 0 else np.asarray
        below = scale(low) - scale(bounds[0]) < _NEAR * (scale(high) - scale(low))
    above = bounds[1] - high < _NEAR * (high - low)
    beyond = (
        "widen --integration_ub" if bounds[1] < family.support[1] else "this model allows no more"
    )
    for chosen, what in (
        (below, f"pressed against the lower bound {bounds[0]:g}; widen --integration_lb"),
        (above, f"pressed against the upper bound {bounds[1]:g}; {beyond}"),
        (posterior.peak > _COARSE, "narrower than the grid; raise --n_integration_pts"),
    ):
        if chosen.any():
            names = examples(genes[row] for row in np.flatnonzero(chosen).tolist())
            log.warning("the posteriors of %d genes (%s) are %s", chosen.sum(), names, what)
    return below | above


def importance(
    forests: Sequence[Forest], names: Sequence[str], parameters: int
) -> tuple[Array, Array]:
    """By parameter and feature: the number of splits, and the share of the gain."""
    numbers = {name: number for number, name in enumerate(names)}
    counts, gains = np.zeros((parameters, len(names)), np.int64), np.zeros((parameters, len(names)))
    for parameter in range(parameters):
        for name, gain in (split for forest in forests for split in forest.splits(parameter)):
            counts[parameter, numbers[name]] += 1
            gains[parameter, numbers[name]] += gain
    return counts, gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)
