"""A model for `bcaller genes --model`: effects with heavy tails, measured with Normal error."""

from jax.scipy import stats

parameters = {"centre": "real", "scale": "positive"}
response = {"estimate": "real", "standard_error": "positive"}
bounds = (-20, 20)
start = (0, 1)


def log_prior(effect, centre, scale):
    return stats.t.logpdf(effect, 4, centre, scale)


def log_likelihood(effect, estimate, standard_error):
    return stats.norm.logpdf(estimate, effect, standard_error)
