"""Fit a network and boosted trees, and calibrate their mean on samples that they did not see."""

from collections import Counter
from typing import Any

import numpy as np
import xgboost
from scipy.optimize import minimize

from bcaller.boosters import stored_trees
from bcaller.errors import InputError
from bcaller.formats.genome.channels import CHANNELS
from bcaller.formats.genome.reference import examples
from bcaller.formats.tables.spectra import Spectra
from bcaller.native.jit import Array
from bcaller.progress import progress
from bcaller.tumor.spectra.features import features
from bcaller.tumor.spectra.model import Model, calibrated, margins
from bcaller.tumor.spectra.network import train_network

FOLDS, MOST_CLASSES = 5, 100
_ENOUGH_HELD_OUT = 900  # to fit two numbers; further folds would only cost time
_CALIBRATION_BOUNDS = (0.05, 2), (1, 200)
_ROUNDS = 250
_TREES: dict[str, Any] = {
    "objective": "multi:softprob",
    "eta": 0.1,
    "max_depth": 4,
    "subsample": 0.7,
    "colsample_bytree": 0.15,
    "max_bin": 32,
    "min_child_weight": 3,
    "lambda": 10,
}


def assign_folds(labels: Array, random: np.random.Generator) -> Array:
    """Each class is spread evenly over the folds."""
    folds = np.empty(len(labels), np.int64)
    folds[np.lexsort([random.random(len(labels)), labels])] = np.arange(len(labels)) % FOLDS
    return folds


def fit(spectra: Spectra, source: object, seed: int = 0, threads: int = 1) -> Model:
    _check(spectra, source)
    order = np.argsort(spectra.samples)  # so that the order of the rows does not matter
    counts, random = spectra.counts[order], np.random.default_rng(seed)
    classes, labels, sizes = np.unique(
        np.array(spectra.classes)[order], return_inverse=True, return_counts=True
    )
    folds = assign_folds(labels, random)
    used = min(FOLDS, -(-_ENOUGH_HELD_OUT * FOLDS // len(labels)))
    scores = np.zeros((len(labels), len(classes)))
    with progress("training", used + 1) as advance:
        for held in folds == np.arange(used)[:, None]:
            learners = _learn(counts[~held], labels[~held], random, threads)
            scores[held] = margins(*learners, counts[held])
            advance(1)
        network, trees = _learn(counts, labels, random, threads)
        advance(1)
    totals, held = counts.sum(axis=1), folds < used

    def held_out(calibration: Array) -> dict[str, float]:
        return measure(calibrated(scores[held], totals[held], sizes, calibration), labels[held])

    best = minimize(lambda each: held_out(each)["log_loss"], [1, 2], bounds=_CALIBRATION_BOUNDS).x
    return Model(
        classes.tolist(),
        sizes.tolist(),
        list(CHANNELS[: counts.shape[1]]),
        int(totals.max()),
        network,
        trees,
        best.tolist(),
        held_out(best),
    )


def measure(log_probabilities: Array, labels: Array) -> dict[str, float]:
    """The calibration error is the top class's, over ten bins of its probability."""
    found = np.argsort(-log_probabilities, axis=1, kind="stable") == labels[:, None]
    top = np.exp(log_probabilities.max(axis=1))
    gaps = np.bincount((top * 10).astype(int).clip(0, 9), top - found[:, 0])
    return {
        "samples": len(labels),
        "accuracy": float(found[:, 0].mean()),
        "top_three": float(found[:, :3].any(axis=1).mean()),
        "log_loss": float(-log_probabilities[np.arange(len(labels)), labels].mean()),
        "calibration_error": float(np.abs(gaps).sum() / len(labels)),
    }


def _check(spectra: Spectra, source: object) -> None:
    sizes = Counter(spectra.classes)
    if not 2 <= len(sizes) <= MOST_CLASSES:
        cause = f"has {len(sizes)} class(es) ({examples(sizes)})"
        raise InputError(source, cause, f"give 2 to {MOST_CLASSES}")
    if small := [name for name, size in sizes.items() if size < FOLDS]:
        cause = f"has under {FOLDS} samples of {examples(small)}"
        raise InputError(source, cause, "add samples, or merge or remove those classes")
    if not spectra.counts.any():
        raise InputError(source, "has no mutations", "check how it was made")


def _learn(
    counts: Array, labels: Array, random: np.random.Generator, threads: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    data = xgboost.QuantileDMatrix(
        features(counts), labels, max_bin=_TREES["max_bin"], nthread=threads
    )
    own = {"num_class": labels.max() + 1, "seed": random.integers(2**31), "nthread": threads}
    booster = xgboost.train(_TREES | own, data, _ROUNDS)
    return train_network(counts, labels, random), stored_trees(booster)
