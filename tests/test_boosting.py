"""The engine's integrals against closed forms, and its kernels against slow versions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from bcaller.boosting import families, screening
from bcaller.boosting.fit import fit
from bcaller.boosting.marginal import Exact, Numerical, make_marginal, to_raw
from bcaller.boosting.options import Boosting, Integration
from bcaller.boosting.trees import Features

ROWS = 200


def cases(family):
    rng = np.random.default_rng(0)
    draws = {"real": rng.normal(0, 0.5, ROWS), "probability": rng.uniform(0.05, 0.95, ROWS)}
    parameters = [
        draws.get(kind, rng.uniform(0.4, 1.5, ROWS)) for kind in family.parameters.values()
    ]
    expected = rng.gamma(1, 30, ROWS)
    response = [rng.poisson(expected * rng.gamma(1, 1, ROWS)), expected]
    if "estimate" in family.response:
        response = [rng.normal(0, 1.5, ROWS), rng.uniform(0.2, 1.5, ROWS)]
    return np.column_stack(parameters), np.column_stack(response).astype(float)


@pytest.mark.parametrize("kind", [families.GammaPoisson, families.Normal, families.SpikeAndSlab])
def test_integration_matches_the_closed_form(kind):
    parameters, response = cases(family := kind())
    raw, exact = to_raw(family, parameters), Exact(family, response)
    numerical = Numerical(family, response, Integration())
    for one, other in zip(exact.slopes(raw), numerical.slopes(raw), strict=True):
        np.testing.assert_allclose(other, one, rtol=1e-6, atol=1e-6)
    closed, summed = exact.posterior(raw), numerical.posterior(raw)
    np.testing.assert_allclose(summed[:2], closed[:2], atol=1e-7)
    np.testing.assert_allclose(summed[2:4], closed[2:4], atol=0.004, rtol=0.004)
    if family.has_spike:
        np.testing.assert_allclose(summed.effect, closed.effect, atol=1e-7)


@pytest.mark.parametrize(("alpha", "beta", "observed"), [(0.3, 2, 0), (2, 0.7, 14), (5, 5, 4)])
def test_beta_poisson_matches_adaptive_quadrature(alpha, beta, observed):
    def moment(power):
        def integrand(value):
            return value**power * stats.poisson.pmf(observed, 10 * value)

        return integrate.quad(integrand, 0, 1, weight="alg", wvar=(alpha - 1, beta - 1))[0]

    marginal = make_marginal(families.BetaPoisson(), np.array([[observed, 10.0]]), Integration())
    posterior = marginal.posterior(np.log([[alpha, beta]]))
    assert posterior.mean[0] == pytest.approx(moment(1) / moment(0), abs=1e-6)
    assert posterior.prior_mean[0] == pytest.approx(alpha / (alpha + beta), abs=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([1, 5, 300]))
def test_screening_finds_each_feature_s_best_split(seed, rows, columns):
    rng = np.random.default_rng(seed)
    values = rng.choice([np.nan, 0, 0, 1, 2, 3.5], (rows, columns)).astype(np.float32)
    cuts = np.sort(rng.choice([0, 1, 2, 3], (8, columns)), axis=0).astype(np.float32)
    gradients, weights = rng.normal(size=rows), rng.random(rows)

    def gain(left):
        return sum(gradients[side].sum() ** 2 / (weights[side].sum() + 1) for side in (left, ~left))

    expected = [
        max(
            gain((own <= cut) | (np.isnan(own) & gaps))
            for cut in [*limits, 9]
            for gaps in (False, True)
        )
        for own, limits in zip(values.T, cuts.T, strict=True)
    ]
    found = screening._gains(screening._binned(values, cuts), gradients, weights)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("more", [{}, {"max_features": 8}, {"n_trees_per_iteration": 2}])
def test_stored_trees_give_the_loss_that_training_saw(more):
    rng, family = np.random.default_rng(0), families.Normal()
    values = rng.normal(size=(3000, 60)).astype(np.float32)
    truth = 1000 * (np.abs(values[:, 41]) + values[:, 7] + rng.normal(0, 0.3, 3000))
    response = np.column_stack([rng.normal(truth, 300), np.full(3000, 300)])
    features, held_out = Features(values, [*map(str, range(60))]), np.arange(3000) < 600
    fitted = fit(family, response, features, held_out, Boosting(total_iterations=90, **more))
    loss = Exact(family, response).slopes(fitted.raw(features)).loss[held_out].mean()
    assert -1e-5 < fitted.curve.held_out[fitted.curve.best] - loss < 0.1  # the last factors' gain
    assert loss < fitted.curve.held_out[0] - 0.6
    every = Boosting(total_iterations=60, early_stopping_iter=0, **more)
    fitted = fit(family, response, features, held_out, every)
    loss = Exact(family, response).slopes(fitted.raw(features)).loss.mean()
    assert loss == pytest.approx(fitted.curve.training[60], abs=1e-5)
    assert (np.diff(fitted.curve.training) <= 0).all()
