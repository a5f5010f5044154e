"""XGBoost's trees, grown a step at a time, with each step's size chosen afterwards."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xgboost

from bcaller.boosters import load_trees, stored_trees
from bcaller.boosting.options import Boosting
from bcaller.native.jit import Array


@dataclass(frozen=True)
class Features:
    values: Array  # float32, by row and feature; NaN for a gap
    names: Sequence[str]
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # values index these


@dataclass(frozen=True)
class Forest:
    """Trees over some features: XGBoost's JSON for each parameter."""

    features: list[str]
    boosters: list[dict[str, Any]]

    def predict(self, features: Features, threads: int) -> Array:
        """Features that `features` lacks are gaps."""
        numbers = {name: number for number, name in enumerate(features.names)}
        own = [at for at, name in enumerate(self.features) if name in numbers]
        values = np.full((len(features.values), len(self.features)), np.nan, np.float32)
        values[:, own] = features.values[:, [numbers[self.features[at]] for at in own]]
        boosters = (load_trees(stored, threads) for stored in self.boosters)
        return np.column_stack(
            [each.inplace_predict(values, predict_type="margin") for each in boosters]
        )

    def __len__(self) -> int:
        return len(_trees(self.boosters[0]))

    def first(self, trees: int) -> "Forest":
        cut = (load_trees(stored, 1)[: min(trees, len(self))] for stored in self.boosters)
        return Forest(self.features, [stored_trees(booster) for booster in cut])

    def scaled(self, scales: Array) -> "Forest":
        """With the leaves multiplied by `scales`, by tree and parameter."""
        boosters = copy.deepcopy(self.boosters)
        for stored, own in zip(boosters, scales.T.tolist(), strict=True):
            for tree, scale in zip(_trees(stored), own, strict=True):
                nodes = zip(tree["left_children"], tree["split_conditions"], strict=True)
                tree["split_conditions"] = [
                    value * (scale if left < 0 else 1) for left, value in nodes
                ]
        return Forest(self.features, boosters)

    def splits(self, parameter: int) -> list[tuple[str, float]]:
        """The feature and the gain of each split."""
        return [
            (self.features[feature], gain)
            for tree in _trees(self.boosters[parameter])
            for left, feature, gain in zip(
                tree["left_children"], tree["split_indices"], tree["loss_changes"], strict=True
            )
            if left >= 0
        ]


def _trees(stored: dict[str, Any]) -> list[dict[str, Any]]:
    return list(stored["learner"]["gradient_booster"]["model"]["trees"])


class Grower:
    def __init__(
        self, features: Features, columns: Array, parameters: int, options: Boosting, seed: int
    ) -> None:
        self._names, self._options = [features.names[column] for column in columns], options
        self._data = xgboost.QuantileDMatrix(
            features.values.take(columns, axis=1),
            feature_types=["c" if name in features.categories else "q" for name in self._names],
            enable_categorical=True,
            nthread=options.threads,
        )
        settings = {
            "tree_method": "hist",
            "eta": 1,
            "base_score": 0,
            "max_depth": options.max_depth,
            "min_child_weight": options.min_child_weight,
            "alpha": options.reg_alpha,
            "lambda": options.reg_lambda,
            "colsample_bynode": options.colsample,
            "nthread": options.threads,
            "seed": seed,
            "seed_per_iteration": True,
        }
        self._boosters = [xgboost.Booster(settings, [self._data]) for _ in range(parameters)]
        self._sums = np.zeros((parameters, len(features.values)), np.float32)
        self.scales: list[Array] = []  # by iteration, then parameter

    def grow(self, targets: Array, weights: Array) -> Array:
        """Fit new trees by weighted least squares. Returns their values at every row."""
        before = self._sums.copy()
        for number, booster in enumerate(self._boosters):
            for _ in range(self._options.n_trees_per_iteration):
                residuals = self._sums[number] - before[number] - targets[:, number]
                weight = weights[:, number]
                booster.boost(
                    self._data, booster.num_boosted_rounds(), grad=residuals * weight, hess=weight
                )
                self._sums[number] = booster.predict(
                    self._data, output_margin=True
                )  # from its cache
        return (self._sums - before).T.astype(np.float64)

    def forest(self) -> Forest:
        stored = [stored_trees(booster) for booster in self._boosters]
        scales = np.repeat(self.scales, self._options.n_trees_per_iteration, axis=0)
        return Forest(self._names, stored).scaled(scales)
