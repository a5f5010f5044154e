"""A trained model: how it scores spectra, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bcaller.boosters import load_trees
from bcaller.formats.io.model_files import model_text, read_model
from bcaller.native.jit import Array
from bcaller.tumor.spectra.features import features

_KIND, _VERSION = "tumor train-spectra", 1
_ROWS_AT_ONCE = 1 << 13


def network_margins(weights: dict[str, Any], values: Any, mask: Any = 1) -> Any:
    """Works on numpy's arrays as on JAX's."""
    hidden = (values @ weights["first"] + weights["first_bias"]).clip(0) * mask
    return hidden @ weights["second"] + weights["second_bias"]


def margins(network: dict[str, Any], trees: dict[str, Any], counts: Array) -> Array:
    """The mean of the two learners' scores, by sample and class."""
    weights = {name: np.array(values) for name, values in network.items()}
    booster, parts = load_trees(trees, 1), []
    for start in range(0, len(counts), _ROWS_AT_ONCE):
        values = features(counts[start : start + _ROWS_AT_ONCE])
        scaled = (values - weights["centre"]) / weights["spread"]
        from_trees = booster.inplace_predict(values, predict_type="margin")
        parts.append((network_margins(weights, scaled) + from_trees) / 2)
    return np.concatenate(parts)


def calibrated(scores: Array, totals: Array, sizes: Array, calibration: Any) -> Array:
    """Log probabilities. The fewer the mutations, the nearer they are to the classes' shares."""
    sharpness, half_trusted = calibration
    trust = (totals / (totals + half_trusted))[:, None]
    return log_softmax(trust * sharpness * scores + (1 - trust) * np.log(sizes), axis=1)


@dataclass(frozen=True)
class Model:
    classes: list[str]
    sizes: list[int]  # each class's training samples
    channels: list[str]
    most_mutations: int  # in a training sample
    network: dict[str, Any]
    trees: dict[str, Any]
    calibration: list[float]
    held_out: dict[str, float]

    def probabilities(self, counts: Array) -> Array:
        """By sample and class. `counts` has a column for each of `channels`."""
        scores = margins(self.network, self.trees, counts)
        return np.exp(calibrated(scores, counts.sum(1), np.array(self.sizes), self.calibration))

    def text(self) -> str:
        return model_text(_KIND, _VERSION, vars(self))

    @staticmethod
    def read(path: Path) -> "Model":
        return Model(**read_model(path, _KIND, _VERSION))
