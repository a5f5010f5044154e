"""Train trees on the marginal likelihood."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bcaller.boosting.families import Family
from bcaller.boosting.marginal import Marginal, Slopes, from_raw, make_marginal, to_raw
from bcaller.boosting.options import Boosting, Integration
from bcaller.boosting.screening import Screen
from bcaller.boosting.trees import Features, Forest, Grower
from bcaller.native.jit import Array
from bcaller.progress import progress

_REACH = 12  # of a raw parameter that is a log or a logit, from where it starts
_LONGEST_STEP = 1.0  # of any row in one iteration, in the prior's own Fisher metric
_HALVINGS = 8
_STRETCH_SPREAD = 0.25  # of a Normal prior on the last factors, for when few rows are held out
_ITERATIONS_A_SCREEN = 25


class NotFinite(Exception):
    """The starting prior gives this row's data no likelihood."""


class Losses(NamedTuple):
    """Mean minus log marginal likelihood, before the first iteration and after each."""

    training: list[float]
    held_out: list[float]  # empty if no row is held out
    best: int  # the iterations kept


@dataclass(frozen=True)
class Fit:
    family: Family
    start: Array  # raw: the best prior that is common to all rows
    forests: list[Forest]
    curve: Losses

    def raw(self, features: Features, threads: int = 1) -> Array:
        total = np.tile(self.start, (len(features.values), 1))
        for forest in self.forests:
            total += forest.predict(features, threads)
        return _held_near(self.family, self.start, total)

    def parameters(self, features: Features, threads: int = 1) -> Array:
        """Each row's prior, in the order of `family.parameters`."""
        return from_raw(self.family, self.raw(features, threads))


def _reach(family: Family) -> Array:
    return np.array([np.inf if kind == "real" else _REACH for kind in family.parameters.values()])


def _held_near(family: Family, start: Array, raw: Array) -> Array:
    return raw.clip(start - _reach(family), start + _reach(family))


def _common_prior(marginal: Marginal, response: Array, training: Array) -> Array:
    family = marginal.family
    guess = to_raw(family, np.array(family.start(response[training]), np.float64))
    first = marginal.slopes(np.tile(guess, (len(response), 1)))
    if len(bad := np.flatnonzero(~np.isfinite(first.loss + first.gradient.sum(axis=1)))):
        raise NotFinite(int(bad[0]))
    unit = (
        np.diag(first.information[0]).clip(1e-12) ** -0.5
    )  # so that the data's units do not matter

    def objective(move: Array) -> tuple[float, Array]:
        loss, gradient, _ = marginal.slopes(np.tile(guess + move * unit, (len(response), 1)))
        return loss[training].mean(), gradient[training].mean(axis=0) * unit

    limits = [(-reach, reach) for reach in _reach(family) / 2 / unit]
    found = minimize(objective, np.zeros(len(guess)), jac=True, method="L-BFGS-B", bounds=limits)
    return guess + found.x * unit


def _natural(slopes: Slopes) -> tuple[Array, Array]:
    """Each row's natural gradient downhill, and how much to trust each part of it."""
    diagonal = np.einsum("rii->ri", slopes.information)
    ridge = (1e-6 * diagonal + 1e-12 * diagonal.mean(axis=0) + 1e-100)[:, None] * np.eye(
        diagonal.shape[1]
    )
    inverse = np.linalg.inv(slopes.information + ridge)
    weights = 1 / np.einsum("rii->ri", inverse)
    return -np.einsum("rij,rj->ri", inverse, slopes.gradient), weights


def _first_scales(slopes: Slopes, step: Array, judges: Array, lr: float) -> Array:
    """Newton's scale for each parameter's trees, with curvature from the gradients' products.

    If the `judges` are rows that the trees did not see, trees that fit only noise get next to none.
    """
    along = (slopes.gradient * step)[judges]
    scales = (-lr * np.linalg.lstsq(along, np.ones(len(along)), rcond=1e-8)[0]).clip(0)
    lengths = np.abs(step * scales) * np.sqrt(np.einsum("rii->ri", slopes.information))
    return scales / np.maximum(lengths.max(axis=0) / _LONGEST_STEP, 1)


def fit(
    family: Family,
    response: Array,
    features: Features,
    held_out: Array,
    options: Boosting,
    marginal: Marginal | None = None,
) -> Fit:
    """Rows that are `held_out` only decide when to stop, and one last factor for each parameter."""
    marginal = marginal or make_marginal(family, response, Integration())
    held_out = held_out & (options.early_stopping_iter > 0)
    training, chance = ~held_out, np.random.default_rng(options.seed)
    start = _common_prior(marginal, response, training)
    raw = np.tile(start, (len(response), 1))
    slopes, curve = marginal.slopes(raw), Losses([], [], 0)
    screen = Screen(features.values) if len(features.names) > options.max_features else None
    forests: list[Forest] = []
    grower: Grower | None = None
    with progress("training", options.total_iterations) as advance:
        for iteration in range(options.total_iterations + 1):
            curve.training.append(float(slopes.loss[training].mean()))
            if held_out.any():
                curve.held_out.append(float(slopes.loss[held_out].mean()))
            best = int(np.nanargmin(curve.held_out)) if curve.held_out else iteration
            waited = iteration - best
            if iteration == options.total_iterations or 0 < options.early_stopping_iter <= waited:
                break
            targets, weights = _natural(slopes)
            used = training & (chance.random(len(raw)) < options.subsample)
            weights *= used[:, None] / weights[training].mean(axis=0)
            if grower is None or (screen and len(grower.scales) == _ITERATIONS_A_SCREEN):
                columns = np.arange(len(features.names))
                if screen:
                    columns = screen.best(targets * weights, weights, options.max_features)
                forests += [grower.forest()] if grower else []
                grower = None  # frees its matrix before the next is built
                grower = Grower(features, columns, len(start), options, int(chance.integers(2**31)))
            step = grower.grow(targets, weights)
            unseen = training & ~used
            scales = _first_scales(slopes, step, unseen if unseen.any() else training, options.lr)
            for _ in range(
                _HALVINGS
            ):  # a backtracking line search; its last point is the next start
                tried = marginal.slopes(_held_near(family, start, raw + step * scales))
                sound = np.isfinite(tried.gradient).all() and np.isfinite(tried.information).all()
                if sound and tried.loss[training].mean() <= curve.training[-1]:
                    raw, slopes = raw + step * scales, tried
                    break
                scales = scales / 2
            else:
                scales = 0 * scales
            grower.scales.append(scales)
            advance(1)
    forests += [grower.forest()] if grower else []
    fitted = Fit(
        family, start, _first_iterations(forests, best, options), curve._replace(best=best)
    )
    return _stretched(fitted, marginal, features, held_out) if best and held_out.any() else fitted


def _stretched(fitted: Fit, marginal: Marginal, features: Features, held_out: Array) -> Fit:
    """Stopping early leaves priors too alike. The held-out rows give each parameter one factor."""
    learned, count = fitted.raw(features) - fitted.start, held_out.sum()

    def objective(factors: Array) -> tuple[float, Array]:
        raw = _held_near(fitted.family, fitted.start, fitted.start + factors * learned)
        loss, gradient, _ = marginal.slopes(raw)
        doubt = (factors - 1) / _STRETCH_SPREAD
        slope = (gradient * learned)[held_out].sum(axis=0) + doubt / _STRETCH_SPREAD
        return (loss[held_out].sum() + doubt @ doubt / 2) / count, slope / count

    ones = np.ones(len(fitted.start))
    found = minimize(objective, ones, jac=True, bounds=[(0, 2)] * len(ones), options={"gtol": 1e-4})
    forests = [forest.scaled(np.tile(found.x, (len(forest), 1))) for forest in fitted.forests]
    return replace(fitted, forests=forests)


def _first_iterations(forests: list[Forest], iterations: int, options: Boosting) -> list[Forest]:
    kept, trees = [], iterations * options.n_trees_per_iteration
    for forest in forests:
        if trees > 0:
            kept.append(forest.first(trees))
        trees -= len(forest)
    return kept
