"""Train a model, and judge it on blocks that it did not see."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from bcaller.context.annotations import Field, field_of
from bcaller.context.examples import Examples
from bcaller.context.features import one_hot, tree_feature_types, tree_features
from bcaller.context.measures import bayes_error, measure
from bcaller.context.model import Model
from bcaller.context.options import Training
from bcaller.devices import limit_threads
from bcaller.errors import InputError
from bcaller.native.jit import Array

FOLDS = 5
LEAST_CALLS = 10  # wrong ones, and right ones
_LEAST_BLOCK = 1000


def assign_folds(examples: Examples, training: Training) -> tuple[Array, str]:
    """Whole blocks go to one fold, since calls near each other go wrong together."""
    blocks, kind = examples.groups(), "distinct contexts"
    if examples.places is not None:
        size = training.block
        while len(np.unique(examples.places // size)) < 2 * FOLDS and size >= 10 * _LEAST_BLOCK:
            size //= 10
        contigs, positions = np.divmod(examples.places, 1 << 32)
        blocks = np.unique(contigs << 32 | positions // size, return_inverse=True)[1]
        kind = f"blocks of {size:,} bases"
    return np.random.default_rng(training.seed).permutation(blocks.max() + 1)[blocks] % FOLDS, kind


def calibrate(margins: Array, wrong: Array) -> tuple[float, float]:
    """Platt's scaling, with his softened labels, which keep it finite on separable data."""
    target = np.where(wrong, (wrong.sum() + 1) / (wrong.sum() + 2), 1 / ((~wrong).sum() + 2))

    def loss(line: Array) -> tuple[float, Array]:
        odds = line[0] * margins + line[1]
        excess = expit(odds) - target
        return (np.logaddexp(0, odds) - target * odds).mean(), np.array(
            [(excess * margins).mean(), excess.mean()]
        )

    slope, intercept = minimize(
        loss, [1, 0], jac=True, bounds=[(0, None), (None, None)], tol=1e-12
    ).x
    return float(slope), float(intercept)


def fit(
    examples: Examples, fields: Sequence[Field], variants: str, training: Training, source: object
) -> tuple[Model, Array]:
    """The model of all the examples, and each one's probability from one that did not see it."""
    limit_threads(training.threads)
    examples, wrong = examples.trimmed(*training.flanks), examples.labels
    folds, blocks = assign_folds(examples, training)
    if min(wrong.sum(), (~wrong).sum()) < LEAST_CALLS or not folds.any():
        raise InputError(
            source,
            f"has {wrong.sum():,} wrong and {(~wrong).sum():,} right calls, too few to learn from",
            f"give at least {LEAST_CALLS} of each, from several places",
        )
    facts: list[str] = []
    if training.preset == "contextnn":
        from bcaller.context import network

        weights, margins = network.train(one_hot(examples), wrong, folds, training)
    else:
        from bcaller.context import trees

        if not training.context_only:
            facts = [name for name, values in examples.facts.items() if len(np.unique(values)) > 1]
        types = tree_feature_types(examples.flanks, len(facts))
        weights, margins = trees.train(
            tree_features(examples, facts), types, wrong, folds, training
        )
    calibration = calibrate(margins.astype(np.float64), wrong)
    chances = expit(calibration[0] * margins + calibration[1])
    report = {
        "validation": f"{folds.max() + 1} folds of {blocks}",
        "held_out": measure(chances, examples),
        "bayes": bayes_error(examples, bool(facts)),
    }
    used = [field for field in fields if str(field) in map(field_of, facts)]
    always = [name for name in facts if not np.isnan(examples.facts[name]).any()]
    return Model(
        training.preset,
        variants,
        examples.flanks,
        facts,
        used,
        always,
        weights,
        calibration,
        report,
    ), chances
