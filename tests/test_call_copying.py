"""The copying model's kernels against plain forward-backward, and the choice of haplotypes."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bcaller.models.genotype.copying import Blocks, copy_haplotypes
from bcaller.models.genotype.matching import WINDOW, best_haplotypes, match_scores, unpack


def pack(alleles):
    padded = np.zeros((len(alleles), -(-alleles.shape[1] // 64) * 64), np.uint8)
    padded[:, : alleles.shape[1]] = alleles
    return np.packbits(padded, axis=1, bitorder="little")


def slow_posteriors(blocks):
    """The textbook recursions, over a transition matrix of all pairs."""
    size, sites = blocks.alleles.shape[1], range(len(blocks.alleles))
    copies = [np.add.outer(row, row).ravel() for row in blocks.alleles]
    owners = np.repeat(np.arange(len(blocks.edges) - 1), np.diff(blocks.edges))
    emissions = np.ones((owners[-1] + 1, size * size))
    for site in sites:
        emissions[owners[site]] *= blocks.emissions[site][copies[site]]
    moves = [
        np.kron(*[(1 - chance) * np.eye(size) + chance / size] * 2) for chance in blocks.switches
    ]
    forward, backward = [emissions[0]], [np.ones(size * size)]
    for block in range(1, len(emissions)):
        forward.append(forward[-1] @ moves[block] * emissions[block])
        backward.insert(0, moves[-block - 1] @ (backward[0] * emissions[-block]))
    return np.array(
        [np.bincount(copies[s], forward[owners[s]] * backward[owners[s]], 3) for s in sites]
    )


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 40))
def test_posteriors_equal_forward_backward(seed, size, count):
    random = np.random.default_rng(seed)
    edges = np.cumsum([0, *random.integers(1, 4, count)])
    blocks = Blocks(
        (random.random((edges[-1], size)) < 0.4).astype(np.uint8),
        10 ** random.uniform(-2, 0, (edges[-1], 3)),
        edges,
        np.r_[1, 10 ** random.uniform(-4, -0.3, count - 1), 1],
    )
    fast, slow = copy_haplotypes(blocks)[0], slow_posteriors(blocks)
    np.testing.assert_allclose(fast / fast.sum(1)[:, None], slow / slow.sum(1)[:, None], atol=1e-4)


def test_the_path_follows_a_mosaic_through_its_switch():
    alleles = (np.random.default_rng(1).random((400, 20)) < 0.5).astype(np.uint8)
    first = np.r_[alleles[:200, 3], alleles[200:, 11]]
    emissions = np.where(np.arange(3) == (first + alleles[:, 7])[:, None], 1, 0.01)
    _, path = copy_haplotypes(
        Blocks(alleles, emissions, np.arange(0, 401, 10), np.r_[1, [0.01] * 39, 1])
    )
    assert sorted(path.T.tolist()) == [[3] * 20 + [11] * 20, [7] * 40]


@given(st.integers(0, 10**6), st.integers(1, 150))
def test_scores_in_one_window_are_sums_of_weights(seed, size):
    random = np.random.default_rng(seed)
    alleles = (random.random((30, size)) < random.random((30, 1))).astype(np.uint8)
    weights, chosen = random.normal(size=30), random.permutation(size)[:5]
    (scores,) = match_scores(pack(alleles), size, np.arange(30), weights, alleles.mean(1) > 0.5)
    np.testing.assert_allclose(
        scores - scores[0], weights @ alleles - weights @ alleles[:, 0], atol=1e-4
    )
    unpacked, counts = unpack(pack(alleles), chosen)
    assert (unpacked == alleles[:, chosen]).all()
    assert (counts == alleles[:, chosen].sum(1)).all()


def test_each_stretch_gets_its_own_best_haplotype():
    alleles = (np.random.default_rng(2).random((600, 500)) < 0.3).astype(np.uint8)
    sample = np.r_[alleles[:200, 17], alleles[200:400, 250], alleles[400:, 499]]
    positions = np.arange(600) * WINDOW // 50
    scores = match_scores(pack(alleles), 500, positions, 2.0 * sample - 1, np.zeros(600, bool))
    assert best_haplotypes(scores, 3).tolist() == [17, 250, 499]
