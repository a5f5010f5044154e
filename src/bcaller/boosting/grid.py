"""The points and weights of numerical integration."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bcaller.native.jit import Array

_LEAST_LOG, _MOST_LOGIT = -100, 25  # beyond which a double cannot tell a value from 1
_STRETCH = 2  # steps are even within this far of the centre, and grow beyond it


class Grid(NamedTuple):
    values: Array
    log_weights: Array


def make_grid(lower: float, upper: float, points: int) -> Grid:
    """The trapezoid rule, corrected at its ends (Gregory's rule), on a scale that suits the range.

    A range in (0, 1) is cut on the logit scale, and a positive one on the log scale, so that a
    density which piles up at an edge, or spans many powers of ten, is still smooth.
    """
    weights = np.ones(points)
    weights[:3], weights[-3:] = (3 / 8, 7 / 6, 23 / 24), (23 / 24, 7 / 6, 3 / 8)
    if lower < 0:
        values, step = np.linspace(lower, upper, points, retstep=True)
        return Grid(values, np.log(weights * step))
    bounded = upper <= 1
    with np.errstate(divide="ignore"):
        ends = logit([lower, upper]).clip(None, _MOST_LOGIT) if bounded else np.log([lower, upper])
    ends = ends.clip(_LEAST_LOG)
    centre = np.clip(0 if bounded else ends[1] - 7, *ends)
    first, last = np.arcsinh((ends - centre) / _STRETCH).tolist()
    angles, step = np.linspace(first, last, points, retstep=True)
    scaled = centre + _STRETCH * np.sinh(angles)
    values = expit(scaled) if bounded else np.exp(scaled)
    slopes = values * (expit(-scaled) if bounded else 1) * _STRETCH * np.cosh(angles)
    return Grid(values, np.log(weights * step * slopes))
