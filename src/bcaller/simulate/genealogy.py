"""Who shares which mutation: the coalescent with recombination, as SMC' (Marjoram and Wall).

One tree relates all haplotypes at a position, and is pruned and regrafted along the contig.
Leaves come first among its nodes, and leaf 0 is the reference. Time is in units of the mean age
of two haplotypes' common ancestor.
"""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, helper, kernel
from bcaller.simulate.chance import exponential, kernel_state, uniform

RECOMBINATION_RATE = 2e-4  # for each base and unit of branch length
# Recent growth gives recent branches more generations, and so an excess of rare alleles.
GROWTH_EXTRA = 0.04
GROWTH_TIME = 0.01
NO_PARENT = -1


class Tree(NamedTuple):
    parents: Array
    times: Array
    extra: Array  # more length for mutations on the branch above each node
    free_from: Array  # for each leaf, the first position that its last allele leaves untouched
    state: Array


def random_tree(random: np.random.Generator, extra: Array) -> Tree:
    """Kingman's coalescent over as many leaves as `extra` has."""
    leaves = len(extra)
    lineages = np.arange(leaves, 1, -1)
    times = np.zeros(2 * leaves - 1)
    times[leaves:] = np.cumsum(random.exponential(2 / (lineages * (lineages - 1))))
    parents = np.full(len(times), NO_PARENT)
    waiting = list(range(leaves))
    picks = random.integers(np.column_stack([lineages, lineages - 1])).tolist()
    for node, pair in enumerate(picks, leaves):
        parents[[waiting.pop(pick) for pick in pair]] = node
        waiting.append(node)
    padded = np.pad(extra, (0, leaves - 1))
    return Tree(parents, times, padded, np.zeros(leaves, np.int64), kernel_state(random))


def length_bound(tree: Tree) -> float:
    """A length of branches, as mutations see it, that under one tree in 1,000 exceeds."""
    lineages = np.arange(len(tree.free_from), 1, -1)
    mean_times = np.cumsum(2 / (lineages * (lineages - 1)))
    return float(lineages @ np.diff(_generations(mean_times), prepend=0) + tree.extra.sum() + 14)


@helper
def _generations(time: Array) -> Array:
    return time + GROWTH_EXTRA * time / (time + GROWTH_TIME)


@kernel
def inherit(tree: Tree, start: int, starts: Array, ends: Array, points: Array) -> Array:
    """Walk the tree from `start` through sorted mutations; says which leaves have each ALT.

    A mutation falls `points` along the branches laid end to end, or on none if they are shorter.
    No leaf takes a mutation whose [start, end) touches its last one.
    """
    parents, times = tree.parents, tree.times
    leaves = len(tree.free_from)
    carriers = np.zeros((len(starts), leaves), np.uint8)
    below = np.empty(len(parents), np.int8)
    lengths, weights = np.empty(len(parents)), np.empty(len(parents))
    _measure(tree, lengths, weights)
    crossover = start + exponential(tree.state) / (RECOMBINATION_RATE * lengths[-1])
    for site in range(len(starts)):
        while crossover < starts[site]:
            point = uniform(tree.state) * lengths[-1]
            node = _branch_at(lengths, point)
            _regraft(tree, node, times[parents[node]] - (lengths[node] - point))
            _measure(tree, lengths, weights)
            crossover += exponential(tree.state) / (RECOMBINATION_RATE * lengths[-1])
        if points[site] < weights[-1]:
            _mark_below(below, parents, _branch_at(weights, points[site]), leaves)
            for leaf in range(leaves):
                if below[leaf] != below[0] and tree.free_from[leaf] <= starts[site]:
                    carriers[site, leaf], tree.free_from[leaf] = 1, ends[site]
    return carriers


@helper
def _measure(tree: Tree, lengths: Array, weights: Array) -> None:
    """Running totals of the branches' lengths, as recombination and as mutation see them."""
    length, weight = 0.0, 0.0
    for node in range(len(lengths)):
        if tree.parents[node] != NO_PARENT:
            top, bottom = tree.times[tree.parents[node]], tree.times[node]
            length += top - bottom
            weight += _generations(top) - _generations(bottom) + tree.extra[node]
        lengths[node], weights[node] = length, weight


@helper
def _branch_at(totals: Array, point: float) -> int:
    node = 0
    while totals[node] <= point:
        node += 1
    return node


@helper
def _regraft(tree: Tree, node: int, cut: float) -> None:
    """Cut the branch above `node` at time `cut`, and let it join the first branch that it meets."""
    parents, times = tree.parents, tree.times
    joint = parents[node]
    target, met, sibling = node, np.inf, node
    for other in range(len(parents)):
        if parents[other] == joint and other != node:
            sibling = other
        bottom = max(times[other], cut)
        top = met if parents[other] == NO_PARENT else min(times[parents[other]], met)
        if bottom < top:
            time = bottom + exponential(tree.state)
            if time < top:
                target, met = other, time
    if target != node:
        parents[sibling] = parents[joint]
        target = sibling if target == joint else target
        parents[joint], parents[target], times[joint] = parents[target], joint, met


@helper
def _mark_below(below: Array, parents: Array, top: int, leaves: int) -> None:
    """Set `below` to 1 for the leaves that descend from `top`, and 0 for the others."""
    for node in range(len(below)):
        below[node] = 0 if parents[node] == NO_PARENT else -1
    below[top] = 1
    for leaf in range(leaves):
        known = leaf
        while below[known] < 0:
            known = parents[known]
        node = leaf
        while node != known:
            below[node] = below[known]
            node = parents[node]
