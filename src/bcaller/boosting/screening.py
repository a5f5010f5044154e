"""Choose, from very many features, those whose best single split explains the gradients most."""

import numpy as np

from bcaller.native.jit import Array, kernel

_CUTS = (0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98)
_MISSING = len(_CUTS) + 1
_SAMPLED_ROWS, _TILE = 500, 256


class Screen:
    def __init__(self, values: Array) -> None:
        sample = np.sort(values[:: max(len(values) // _SAMPLED_ROWS, 1)], axis=0)  # gaps sort last
        present = np.count_nonzero(~np.isnan(sample), axis=0)
        cuts = np.take_along_axis(sample, (np.outer(_CUTS, present)).astype(np.int64), axis=0)
        self._bins = _binned(values, np.ascontiguousarray(cuts))

    def best(self, gradients: Array, weights: Array, count: int) -> Array:
        """Sorted feature numbers. Each column of `gradients` and `weights` gets an equal share."""
        gains = [
            _gains(self._bins, gradient.copy(), weight.copy())
            for gradient, weight in zip(gradients.T, weights.T, strict=True)
        ]
        ranks = np.argsort(np.argsort(np.negative(gains), kind="stable"), kind="stable").min(axis=0)
        return np.sort(np.argsort(ranks, kind="stable")[:count])


@kernel
def _binned(values: Array, cuts: Array) -> Array:
    bins = np.empty(values.shape, np.uint8)
    for row in range(len(values)):
        own, out = values[row], bins[row]
        for column in range(len(own)):
            out[column] = _MISSING * np.isnan(own[column])
        for cut in cuts:
            for column in range(len(own)):
                out[column] += own[column] > cut[column]
    return bins


@kernel
def _gains(bins: Array, gradients: Array, weights: Array) -> Array:
    gains, total, weight = np.zeros(bins.shape[1]), gradients.sum(), weights.sum()
    for first in range(0, len(gains), _TILE):
        sums = np.zeros((min(_TILE, len(gains) - first), _MISSING + 1, 2))
        for row in range(len(bins)):
            own = bins[row, first:]
            for column in range(len(sums)):
                sums[column, own[column], 0] += gradients[row]
                sums[column, own[column], 1] += weights[row]
        for column in range(len(sums)):
            for gaps in range(2):  # on either side
                left, left_weight = (
                    sums[column, _MISSING, 0] * gaps,
                    sums[column, _MISSING, 1] * gaps,
                )
                for each in range(_MISSING):
                    left, left_weight = (
                        left + sums[column, each, 0],
                        left_weight + sums[column, each, 1],
                    )
                    gain = left**2 / (left_weight + 1) + (total - left) ** 2 / (
                        weight - left_weight + 1
                    )
                    gains[first + column] = max(gains[first + column], gain)
    return gains
