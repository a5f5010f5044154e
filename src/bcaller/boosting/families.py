"""Pairs of a prior and a likelihood for one unknown number a row."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy import special, stats
from scipy.special import expit, gammaincinv, ndtr, ndtri

from bcaller.native.jit import Array

TAILS = (0.025, 0.975)
_CURVE_FLOOR = 1e-15  # of a curve's peak, as in GeneBayes


class Posterior(NamedTuple):
    prior_mean: Array
    mean: Array
    lower: Array  # of the central 95% interval
    upper: Array
    effect: Array | None = None  # the probability that the value is not zero
    peak: Array | None = None  # the largest mass at one point of the grid, if there is one


class Family:
    """Densities are written with JAX for one row: `value` is an array, and the rest are scalars."""

    parameters: Mapping[str, str]  # each is real, positive or a probability
    response: Mapping[str, str]  # each is real, positive or nonnegative
    support = (-math.inf, math.inf)
    has_spike = False

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        raise NotImplementedError

    def log_likelihood(self, value: Any, response: Any) -> Any:
        raise NotImplementedError

    def log_spike(self, *parameters: Any) -> Any:
        """The prior's mass at exactly zero, if it `has_spike`."""
        raise NotImplementedError

    def start(self, response: Array) -> tuple[float, ...]:
        """Parameters to begin the search for the best common prior."""
        raise NotImplementedError

    def bounds(self, response: Array | None) -> tuple[float, float]:
        """A range that holds every posterior."""
        return self.support


class ClosedFamily(Family):
    """One that needs no integration."""

    def log_marginal(self, response: Any, *parameters: Any) -> Any:
        raise NotImplementedError

    def information(self, *parameters: Any) -> Any:
        """The diagonal of the prior's Fisher matrix, on the scales that trees add on."""
        raise NotImplementedError

    def most_likely(self, response: Array) -> Array:
        return response[:, 0]

    def posterior(self, parameters: Array, response: Array | None) -> Posterior:
        """Of all rows at once. With no response it is the prior."""
        raise NotImplementedError


class _Counts(Family):
    """observed ~ Poisson(value * expected)"""

    response = MappingProxyType({"observed": "nonnegative", "expected": "nonnegative"})

    def log_likelihood(self, value: Any, response: Any) -> Any:
        observed, mean = response[0], value * response[1]
        return special.xlogy(observed, mean) - mean - special.gammaln(observed + 1)


class BetaPoisson(_Counts):
    parameters = MappingProxyType({"alpha": "positive", "beta": "positive"})
    support = (0.0, 1.0)

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        alpha, beta = parameters  # the grid supplies the constant
        return (alpha - 1) * jnp.log(value) + (beta - 1) * jnp.log1p(-value)

    def start(self, response: Array) -> tuple[float, ...]:
        return 1, 1


class GammaPoisson(_Counts, ClosedFamily):
    """The prior's rate is shape / mean. Trees learn the mean, which the shape does not disturb."""

    parameters = MappingProxyType({"shape": "positive", "mean": "positive"})
    support = (0.0, math.inf)

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        shape, mean = parameters
        return (shape - 1) * jnp.log(value) - shape / mean * value

    def log_marginal(self, response: Any, *parameters: Any) -> Any:
        shape, observed, odds = (
            parameters[0],
            response[0],
            response[1] * parameters[1] / parameters[0],
        )
        ways = (
            special.gammaln(observed + shape)
            - special.gammaln(shape)
            - special.gammaln(observed + 1)
        )
        safe = jnp.where(odds > 0, odds, 1)  # a row that expects nothing has no gradient
        return ways + observed * jnp.log(safe) - (observed + shape) * jnp.log1p(odds)

    def information(self, *parameters: Any) -> Any:
        shape = parameters[0]
        return jnp.stack([shape**2 * special.polygamma(1, shape) - shape, shape])

    def start(self, response: Array) -> tuple[float, ...]:
        return 1, (response[:, 0].sum() + 0.5) / max(response[:, 1].sum(), 1e-300)

    def bounds(self, response: Array | None) -> tuple[float, float]:
        return self.support if response is None else (0, 1000 * self.start(response)[1])

    def most_likely(self, response: Array) -> Array:
        return response[:, 0] / np.where(response[:, 1] > 0, response[:, 1], np.nan)

    def posterior(self, parameters: Array, response: Array | None) -> Posterior:
        observed, expected = (0, 0) if response is None else response.T
        shape, rate = parameters[:, 0] + observed, parameters[:, 0] / parameters[:, 1] + expected
        lower, upper = (gammaincinv(shape, tail) / rate for tail in TAILS)
        return Posterior(parameters[:, 1], shape / rate, lower, upper)


class Normal(ClosedFamily):
    """estimate ~ Normal(value, standard error)"""

    parameters = MappingProxyType({"mu": "real", "sigma": "positive"})
    response = MappingProxyType({"estimate": "real", "standard_error": "positive"})

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        return stats.norm.logpdf(value, *parameters)

    def log_likelihood(self, value: Any, response: Any) -> Any:
        return stats.norm.logpdf(response[0], value, response[1])

    def log_marginal(self, response: Any, *parameters: Any) -> Any:
        return stats.norm.logpdf(response[0], parameters[0], jnp.hypot(parameters[1], response[1]))

    def information(self, *parameters: Any) -> Any:
        return jnp.stack([parameters[1] ** -2, 2])

    def start(self, response: Array) -> tuple[float, ...]:
        return float(np.median(response[:, 0])), float(
            np.hypot(response[:, 0].std(), response[:, 1].min())
        )

    def bounds(self, response: Array | None) -> tuple[float, float]:
        if response is None:
            return self.support
        reach = np.abs(response[:, 0]).max() + 6 * np.median(response[:, 1])
        return -1.5 * reach, 1.5 * reach

    @staticmethod
    def _shrink(mu: Array, sigma: Array, response: Array | None) -> tuple[Array, Array]:
        estimate, error = (0, np.inf) if response is None else response.T
        trust = sigma**2 / (sigma**2 + error**2)
        return mu + trust * (estimate - mu), (sigma**-2 + error**-2.0) ** -0.5

    def posterior(self, parameters: Array, response: Array | None) -> Posterior:
        mean, spread = self._shrink(parameters[:, 0], parameters[:, 1], response)
        return Posterior(parameters[:, 0], mean, *(mean + spread * ndtri(tail) for tail in TAILS))


class SpikeAndSlab(Normal):
    """The value is Normal with probability pi, and otherwise zero."""

    parameters = MappingProxyType({"pi": "probability", "mu": "real", "sigma": "positive"})
    has_spike = True

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        return jnp.log(parameters[0]) + super().log_prior(value, *parameters[1:])

    def log_spike(self, *parameters: Any) -> Any:
        return jnp.log1p(-parameters[0])

    def log_marginal(self, response: Any, *parameters: Any) -> Any:
        slab = jnp.log(parameters[0]) + super().log_marginal(response, *parameters[1:])
        return jnp.logaddexp(slab, self.log_spike(*parameters) + self.log_likelihood(0, response))

    def information(self, *parameters: Any) -> Any:
        pi = parameters[0]
        return pi * jnp.append(1 - pi, super().information(*parameters[1:]))

    def start(self, response: Array) -> tuple[float, ...]:
        return 0.2, 0, 2 * super().start(response)[1]

    def posterior(self, parameters: Array, response: Array | None) -> Posterior:
        pi, mu, sigma = parameters.T
        mean, spread = self._shrink(mu, sigma, response)
        log_factor = np.log(spread / sigma) + ((mean / spread) ** 2 - (mu / sigma) ** 2) / 2
        effect = expit(np.log(pi) - np.log1p(-pi) + log_factor)
        negative, positive = effect * ndtr(-mean / spread), effect * ndtr(mean / spread)

        def quantile(tail: float) -> Array:
            below = mean + spread * ndtri(tail / np.maximum(effect, 1e-300))
            above = mean - spread * ndtri((1 - tail) / np.maximum(effect, 1e-300))
            return np.select([tail < negative, 1 - tail < positive], [below, above], 0)

        return Posterior(pi * mu, effect * mean, quantile(TAILS[0]), quantile(TAILS[1]), effect)


class LogitNormal(Family):
    """A row's response is its log likelihood at each of `points`, which rise from 0 to 1."""

    parameters = MappingProxyType({"mu": "real", "sigma": "positive"})
    support = (0.0, 1.0)

    def __init__(self, points: Array) -> None:
        self.points = points

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        jacobian = jnp.log(value) + jnp.log1p(-value)
        return -(((special.logit(value) - parameters[0]) / parameters[1]) ** 2) / 2 - jacobian

    def log_likelihood(self, value: Any, response: Any) -> Any:
        curve = jnp.interp(value, self.points, jnp.exp(response - response.max()))
        return jnp.log(jnp.maximum(curve, _CURVE_FLOOR))

    def start(self, response: Array) -> tuple[float, ...]:
        return -4, 2
