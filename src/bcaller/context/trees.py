"""The default learner: boosted trees."""

from typing import Any

import numpy as np
import xgboost

from bcaller.boosters import stored_trees
from bcaller.context.options import Training
from bcaller.native.jit import Array

_MOST_ROUNDS, _PATIENCE, _STRIDE = 600, 40, 10
_SETTINGS = {
    "objective": "binary:logistic",
    "eta": 0.05,
    "max_depth": 6,
    "min_child_weight": 2,
    "subsample": 0.8,
    "colsample_bynode": 0.3,
    "lambda": 5,
    "max_bin": 128,
    "max_cat_to_onehot": 6,
    "seed_per_iteration": True,
}


def _f1_gradients(margins: Array, wrong: Array, used: Array) -> tuple[Array, Array]:
    """Of minus the F1 that probabilities give as counts, scaled to be of order one for a row."""
    chances = 1 / (1 + np.exp(-margins))
    f1 = 2 * (chances * wrong * used).sum() / ((chances + wrong) * used).sum()
    return (f1 - 2 * wrong) * chances * (1 - chances) * used, 0.25 * used


def _loss(margins: Array, wrong: Array, kind: str) -> float:
    if kind == "f1":
        chances = 1 / (1 + np.exp(-margins))
        return float(-2 * (chances * wrong).sum() / (chances + wrong).sum())
    return float(np.logaddexp(0, np.where(wrong, -margins, margins)).mean())


def train(
    values: Array, types: list[str], wrong: Array, folds: Array, training: Training
) -> tuple[dict[str, Any], Array]:
    """The trees of all the rows, and each row's margin from the trees that did not see its fold."""
    data = xgboost.QuantileDMatrix(
        values,
        wrong,
        feature_types=types,
        enable_categorical=True,
        max_bin=_SETTINGS["max_bin"],
        nthread=training.threads,
    )
    base = 0.5 if training.loss == "f1" else float(wrong.mean())
    settings = _SETTINGS | {"seed": training.seed, "nthread": training.threads, "base_score": base}

    def grow(booster: xgboost.Booster, used: Array, rounds: int) -> Array:
        for _ in range(rounds):
            margins = booster.predict(data, output_margin=True)
            chances = 1 / (1 + np.exp(-margins))
            gradients = (chances - wrong) * used, chances * (1 - chances) * used
            if training.loss == "f1":
                gradients = _f1_gradients(margins, wrong, used)
            booster.boost(data, booster.num_boosted_rounds(), grad=gradients[0], hess=gradients[1])
        return booster.predict(data, output_margin=True)

    boosters = [xgboost.Booster(settings, [data]) for _ in range(folds.max() + 1)]
    best, best_rounds, best_margins = np.inf, 0, np.zeros(len(wrong))
    for rounds in range(_STRIDE, _MOST_ROUNDS + 1, _STRIDE):
        margins = [grow(booster, folds != fold, _STRIDE) for fold, booster in enumerate(boosters)]
        held_out = np.choose(folds, margins)
        if (loss := _loss(held_out, wrong, training.loss)) < best - 1e-4:
            best, best_rounds, best_margins = loss, rounds, held_out
        elif rounds - best_rounds >= _PATIENCE:
            break
    whole = xgboost.Booster(settings, [data])
    grow(whole, np.ones(len(wrong), np.bool_), best_rounds)
    return stored_trees(whole), best_margins
