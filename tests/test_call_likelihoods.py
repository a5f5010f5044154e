"""The likelihoods of genotypes and artefacts, against sums over every fragment and a fine grid."""

from math import lgamma

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from made_loci import genotypes_of, locus_of

from bcaller.evidence import artefacts as sets
from bcaller.evidence.artefacts import ARTEFACTS, HYPOTHESES
from bcaller.haplotypes.rows import DOUBTFUL, NEAR_END
from bcaller.models.genotype.artefacts import BALANCES
from bcaller.models.genotype.constants import ArtefactRates
from bcaller.models.genotype.likelihoods import PLAIN, ROBUST, Tendencies, genotype_likelihoods
from bcaller.models.genotype.shares import EDGES

seeds = st.integers(0, 10**6)
SHARES, WIDTHS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)


def likelihoods_of(evidence, ploidy):
    return genotype_likelihoods(
        evidence,
        np.full(len(evidence.rows), ploidy),
        Tendencies(1.0, np.inf, ArtefactRates(*[1.0] * 6)),
    )


def random_costs(rng, classes, haplotypes):
    costs = rng.integers(0, 51, (classes, haplotypes))
    return costs - costs.min(axis=1, keepdims=True)


def slow_costs(costs, counts, ploidy):
    fragments = 10 ** (-np.repeat(costs, counts, axis=0) / 10)
    listed = genotypes_of(costs.shape[1], ploidy)
    found = np.array([-10 * np.log10(fragments[:, each].mean(axis=1)).sum() for each in listed])
    return found - found.min()


@given(seeds, st.integers(2, 5), st.sampled_from([2, 3, 4, 7, 12]), st.sampled_from([2, 60]))
def test_a_fragment_is_as_likely_from_each_copy(seed, haplotypes, ploidy, most):
    rng = np.random.default_rng(seed)
    costs, counts = random_costs(rng, 8, haplotypes), rng.integers(1, most, 8)
    found = likelihoods_of(locus_of(costs, counts, 0), ploidy).costs[:, PLAIN]
    assert found == pytest.approx(slow_costs(costs, counts, ploidy), rel=1e-5, abs=1e-3)


@given(seeds, st.sampled_from([(4, 8), (12, 5)]))
def test_a_polyploid_keeps_the_haplotypes_that_its_reads_need(seed, shape):
    (ploidy, kept), rng = shape, np.random.default_rng(seed)
    true = rng.choice(np.arange(1, 20), 3, replace=False)
    costs = 40 * (np.arange(20) != true[:, None])
    found = likelihoods_of(locus_of(costs, [20, 10, 10], 0), ploidy)
    assert set(found.rows["haplotypes"]) == {kept}
    best = genotypes_of(kept, ploidy)[found.costs[:, PLAIN].argmin()]
    copies = [
        sum(int(carriers) >> member & 1 for member in best) for carriers in found.rows["carriers"]
    ]
    assert [copies[each - 1] for each in true] == [ploidy // 2, ploidy // 4, ploidy // 4]


@given(seeds, st.sampled_from([3, 4, 6]), st.sampled_from([1, 20]))
def test_no_artefact_beats_clean_reads_of_three_haplotypes(seed, ploidy, depth):
    """A haplotype may share alleles with another, so that its reads tell the other two apart."""
    rng, copies = np.random.default_rng(seed), np.array([ploidy - 2, 1, 1])
    costs = rng.choice([25, 50], (3, 3)) * (1 - np.eye(3, dtype=int))
    counts = np.repeat(rng.permutation(copies) * depth * 3, 4)
    found = likelihoods_of(locus_of(np.repeat(costs, 4, axis=0), counts, [0, 1, 2, 3] * 3), ploidy)
    assert found.costs[:, ROBUST].argmin() == found.costs[:, PLAIN].argmin()


def in_set(traits, chosen):
    kinds = traits & 3
    return {
        sets.ALL: kinds >= 0,
        sets.FORWARD: kinds % 2 == 0,
        sets.REVERSE: kinds % 2 == 1,
        sets.F1R2: np.isin(kinds, (0, 3)),
        sets.F2R1: np.isin(kinds, (1, 2)),
        sets.NEAR_END: traits & NEAR_END > 0,
        sets.DOUBTFUL: traits & DOUBTFUL > 0,
    }[chosen]


def log_gain(costs, counts, masses):
    """Of the second haplotype at a share with these masses, over the first alone."""
    ratios = 10 ** ((costs[:, 0] - costs[:, 1]) / 10)
    logs = np.log1p(np.outer(SHARES, ratios - 1)) @ counts
    return np.logaddexp.reduce(logs + np.log(masses + 1e-300))


@settings(max_examples=150)
@given(
    seeds, st.sampled_from([20, 45, 200, 20_000]), st.sampled_from(range(7)), st.floats(0.15, 0.6)
)
def test_artefacts_and_balance_are_integrated_over_their_rates(seed, depth, biased, rate):
    rng = np.random.default_rng(seed)
    traits = rng.integers(0, 4, depth) | NEAR_END * (rng.random(depth) < 0.3)
    traits |= DOUBTFUL * (rng.random(depth) < 0.3)
    shows = in_set(traits, biased) & (rng.random(depth) < rate)
    fragments = np.column_stack([traits, 35 * shows, 35 * ~shows])
    classes, counts = np.unique(fragments, axis=0, return_counts=True)
    traits, costs = classes[:, 0], classes[:, 1:]
    found = likelihoods_of(locus_of(costs, counts, traits), 2)
    assume(found.costs[:, PLAIN].argmin() == 1)

    gains = {}
    for name, chosen, frequency, alpha, beta in HYPOTHESES:
        inside = in_set(traits, chosen)
        contrast = 1 if chosen == sets.ALL else min(4 * counts[~inside].sum() / depth, 1)
        if name != "ExcessDepth" and inside.any():
            density = np.exp(lgamma(alpha + beta) - lgamma(alpha) - lgamma(beta))
            density *= SHARES ** (alpha - 1) * (1 - SHARES) ** (beta - 1)
            gains[name, chosen] = log_gain(
                costs[inside], counts[inside], frequency * contrast * density * WIDTHS
            )
    expected = np.logaddexp.reduce([0, *gains.values()]), log_gain(costs, counts, np.diff(BALANCES))
    for genotype, gain in enumerate(expected):
        allowed = (found.costs[0, PLAIN] - found.costs[genotype, ROBUST]) * np.log(10) / 10
        # A share far out in a prior's tail is lost to the bins, but has lost the contest anyway.
        assert allowed == pytest.approx(gain, abs=1.5) or max(allowed, gain) < max(expected) - 15
    (name, _), (best, second) = max(gains, key=gains.get), sorted(gains.values())[:-3:-1]
    assert (
        ARTEFACTS[found.notes["artefact"][0]] == name
        or best - second < 3
        or best < max(expected) - 15
    )
