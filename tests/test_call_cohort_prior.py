"""The cohort's prior against a sum over every assignment of genotypes."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bcaller.models.frequencies import INBREEDING, Frequencies
from bcaller.models.genotype.cohort_prior import Support, cohort_factors


def chance_of(genotypes, alts, refs):
    """Of these ALT copies in diploids, over a fine grid of Beta(alts, refs) frequencies."""
    logits = np.linspace(-30, 12, 4000)
    frequency = 1 / (1 + np.exp(-logits))
    masses = np.exp(alts * np.log(frequency) + refs * np.log1p(-frequency)) * (
        logits[1] - logits[0]
    )
    alike = INBREEDING * frequency * (1 - frequency)
    each = [
        (1 - frequency) ** 2 + alike,
        2 * (frequency * (1 - frequency) - alike),
        frequency**2 + alike,
    ]
    below = np.exp(alts * logits[0]) / alts * (not any(genotypes))
    return below + masses @ np.prod([each[copies] for copies in genotypes], axis=0)


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([(0, 0), (0, 50), (3, 20)]))
def test_each_sample_gets_the_others_evidence(seed, size, panel):
    likelihoods = 10 ** np.random.default_rng(seed).uniform(-5, 0, (size, 3))
    none = np.zeros(1, np.int64)
    samples = [Support(none, own[None], none + 2, none, none) for own in likelihoods]
    known = Frequencies(*np.array([[3e-4], [panel[0]], [panel[1]], [0], [0]]))
    shape = panel[0] + 3e-4, panel[1] - panel[0] + 1
    weights = np.zeros(3)
    for genotypes in itertools.product(range(3), repeat=size):
        others = likelihoods[range(1, size), genotypes[1:]].prod()
        weights[genotypes[0]] += chance_of(genotypes, *shape) * others
    alone = np.array([chance_of([copies], *shape) for copies in range(3)])
    expected = weights / weights[0] / (alone / alone[0])
    assert cohort_factors(known, samples, 1e-9)[0][0, :3] == pytest.approx(expected, rel=0.02)
