"""Each row's marginal likelihood, its derivatives and its posterior, for all rows at once.

Trees add on a raw scale: the log of a positive parameter, and the logit of a probability.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import special

from bcaller.boosting.families import TAILS, ClosedFamily, Family, Posterior
from bcaller.boosting.grid import make_grid
from bcaller.boosting.options import Integration
from bcaller.errors import InputError
from bcaller.native.jit import Array

MAX_GRID_CELLS = 10**9  # rows times points: the likelihood is held at each, in 8 bytes
_FROM_RAW: dict[str, Any] = {"real": jnp.asarray, "positive": jnp.exp, "probability": special.expit}
_TO_RAW: dict[str, Any] = {"real": jnp.asarray, "positive": jnp.log, "probability": special.logit}
_CELLS_AT_ONCE = 1 << 16  # so that a step's arrays stay in the cache


class Slopes(NamedTuple):
    loss: Array  # minus the log marginal likelihood
    gradient: Array  # of the loss, by raw parameter
    information: Array  # the prior's Fisher matrix


def _converted(table: dict[str, Any], family: Family, values: Any) -> list[Any]:
    return [table[kind](values[..., at]) for at, kind in enumerate(family.parameters.values())]


def from_raw(family: Family, raw: Array) -> Array:
    with jax.enable_x64(True):
        return np.stack(_converted(_FROM_RAW, family, raw), axis=-1)


def to_raw(family: Family, parameters: Array) -> Array:
    with jax.enable_x64(True):
        return np.stack(_converted(_TO_RAW, family, parameters), axis=-1)


def _by_row(function: Callable[..., Any], at_once: int | None = None) -> Callable[..., Any]:
    """Compile a function of one row, in double precision, for arrays of rows."""

    def every(*rows: Any) -> Any:
        if at_once is None:
            return jax.vmap(function)(*rows)
        return jax.lax.map(lambda row: function(*row), rows, batch_size=at_once)

    compiled = jax.jit(every)

    def run(*rows: Any) -> Any:
        with jax.enable_x64(True):
            return compiled(*rows)

    return run


class Exact:
    def __init__(self, family: ClosedFamily, response: Array | None) -> None:
        self.family, self._response = family, response
        self.bounds: tuple[float, float] | None = None

        def one(raw: Any, data: Any) -> Any:
            def loss(point: Any) -> Any:
                return -family.log_marginal(data, *_converted(_FROM_RAW, family, point))

            information = family.information(*_converted(_FROM_RAW, family, raw))
            return *jax.value_and_grad(loss)(raw), jnp.diag(information)

        self._slopes = _by_row(one)

    def slopes(self, raw: Array) -> Slopes:
        return Slopes(*map(np.asarray, self._slopes(raw, self._response)))

    def posterior(self, raw: Array) -> Posterior:
        return self.family.posterior(from_raw(self.family, raw), self._response)

    def alone(self) -> Array:
        """Each row's most likely value, with no prior."""
        assert self._response is not None
        return self.family.most_likely(self._response)


class Numerical:
    """The prior is scaled to sum to one between the bounds. The likelihood is computed once."""

    def __init__(self, family: Family, response: Array | None, how: Integration) -> None:
        self.family, self.bounds = family, _bounds(family, response, how)
        if response is not None and len(response) * how.n_integration_pts > MAX_GRID_CELLS:
            raise InputError(
                f"--n_integration_pts {how.n_integration_pts}",
                f"is too many for {len(response):,} rows",
                f"keep rows times points under {MAX_GRID_CELLS:,}",
            )
        self._grid = make_grid(*self.bounds, how.n_integration_pts)
        self._spike = int(self._grid.values.searchsorted(0))
        self.values = self._grid.values
        if family.has_spike:
            self.values = np.insert(self.values, self._spike, 0)
        at_once = max(_CELLS_AT_ONCE // len(self.values), 1)
        curves = _by_row(lambda data: family.log_likelihood(self.values, data), at_once)
        self._curves = None if response is None else curves(response)
        self._slopes, self._summary = (
            _by_row(self._slope, at_once),
            _by_row(self._summarize, at_once),
        )

    def _log_masses(self, raw: Any) -> Any:
        parameters = _converted(_FROM_RAW, self.family, raw)
        masses = self.family.log_prior(self._grid.values, *parameters) + self._grid.log_weights
        if self.family.has_spike:
            return jnp.insert(masses, self._spike, self.family.log_spike(*parameters))
        return masses

    def _slope(self, raw: Any, curve: Any) -> Any:
        masses = self._log_masses(raw)
        scores = [jax.jvp(self._log_masses, (raw,), (unit,))[1] for unit in jnp.eye(len(raw))]
        (prior, log_total), (posterior, log_joint) = (
            _normalized(masses),
            _normalized(masses + curve),
        )
        centred = [score - (prior * score).sum() for score in scores]
        information = [[(prior * one * other).sum() for one in centred] for other in centred]
        gradient = [-(posterior * score).sum() for score in centred]
        return log_total - log_joint, jnp.array(gradient), jnp.array(information)

    def _summarize(self, raw: Any, curve: Any) -> Any:
        masses = self._log_masses(raw)
        prior, posterior = _normalized(masses)[0], _normalized(masses + curve)[0]
        spike = posterior[self._spike] * self.family.has_spike
        smooth = jnp.delete(posterior, self._spike) if self.family.has_spike else posterior
        values, below = self._grid.values, jnp.cumsum(smooth) - smooth / 2
        negative = jnp.interp(0.0, values, below)

        def quantile(tail: float) -> Any:
            past_spike = jnp.interp(jnp.where(tail > negative, tail - spike, tail), below, values)
            return jnp.where((negative < tail) & (tail < negative + spike), 0, past_spike)

        means = (prior @ self.values, posterior @ self.values)
        return *means, *map(quantile, TAILS), 1 - spike, smooth.max()

    def slopes(self, raw: Array) -> Slopes:
        return Slopes(*map(np.asarray, self._slopes(raw, self._curves)))

    def alone(self) -> Array:
        return self.values[np.asarray(self._curves).argmax(axis=1)]

    def posterior(self, raw: Array) -> Posterior:
        curves = np.zeros(len(raw)) if self._curves is None else self._curves
        prior_mean, mean, lower, upper, effect, peak = map(np.asarray, self._summary(raw, curves))
        return Posterior(
            prior_mean, mean, lower, upper, effect if self.family.has_spike else None, peak
        )


def _normalized(log_masses: Any) -> tuple[Any, Any]:
    top = log_masses.max()
    masses = jnp.exp(log_masses - top)
    total = masses.sum()
    return masses / total, top + jnp.log(total)


def _bounds(family: Family, response: Array | None, how: Integration) -> tuple[float, float]:
    usual = family.bounds(response)
    lower = usual[0] if how.integration_lb is None else how.integration_lb
    upper = usual[1] if how.integration_ub is None else how.integration_ub
    if not (family.support[0] <= lower < upper <= family.support[1] and np.isfinite(upper - lower)):
        raise InputError(
            f"integration bounds {lower:g} and {upper:g}",
            "are not a finite range between {:g} and {:g}".format(*family.support),
            "set --integration_lb and --integration_ub",
        )
    return float(lower), float(upper)


Marginal = Exact | Numerical


def make_marginal(family: Family, response: Array | None, how: Integration) -> Marginal:
    asked = how.numerical or how.integration_lb is not None or how.integration_ub is not None
    if isinstance(family, ClosedFamily) and not asked:
        return Exact(family, response)
    return Numerical(family, response, how)
