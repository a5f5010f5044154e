"""The diploid copying model of Li and Stephens, solved exactly over a few hundred haplotypes.

The sample's two haplotypes each copy one of the panel's, and switch only between short blocks.
Within a block the panel has few distinct haplotypes, so the sites cost little, and the
forward-backward pass over all pairs runs once a block. Nothing is sampled.
"""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, allocating, helper, inline, kernel, unsigned

_STRIDE = 16  # forward matrices are kept this many blocks apart, and the rest are made again
_LEAST_EMISSION = 1e-8  # keeps 32-bit products from underflowing


class Blocks(NamedTuple):
    alleles: Array  # uint8 [site, haplotype]
    emissions: Array  # [site, copied ALTs]: the likelihood of the sample's reads
    edges: Array  # block b has the sites from edges[b] to edges[b + 1]
    switches: Array  # the chance of a haplotype switching before each block, and after the last


class _Kinds(NamedTuple):
    """One block's distinct haplotypes."""

    labels: Array  # each haplotype's kind
    examples: Array  # a haplotype of each kind
    emissions: Array  # [kind, haplotype]: the likelihood of copying that pair


@helper
def _label(alleles: Array, labels: Array, renamed: Array) -> int:
    """Number the distinct columns of `alleles`, and return how many there are."""
    labels[:] = 0
    kinds = 1
    for site in range(len(alleles)):
        renamed[: 2 * kinds] = -1
        kinds = 0
        for haplotype in range(unsigned(len(labels))):
            split = unsigned(2 * labels[haplotype] + alleles[site, haplotype])
            if renamed[split] < 0:
                renamed[split], kinds = kinds, kinds + 1
            labels[haplotype] = renamed[split]
    return kinds


@allocating
def _kinds(blocks: Blocks, block: int, labels: Array, count: int) -> _Kinds:
    examples, pairs = np.empty(count, np.int64), np.ones((count, count))
    for haplotype in range(len(labels)):
        examples[labels[haplotype]] = haplotype
    highest = 1.0
    for site in range(blocks.edges[block], blocks.edges[block + 1]):
        alleles, emissions, scale, highest = (
            blocks.alleles[site],
            blocks.emissions[site],
            1 / highest,
            0.0,
        )
        for one in range(count):
            for other in range(count):
                pairs[one, other] *= (
                    scale * emissions[alleles[examples[one]] + alleles[examples[other]]]
                )
                highest = max(highest, pairs[one, other])
    expanded = np.empty((count, len(labels)), np.float32)
    for one in range(count):
        for other in range(count):
            pairs[one, other] = max(pairs[one, other] / highest, _LEAST_EMISSION)
        for haplotype in range(unsigned(len(labels))):
            expanded[one, haplotype] = pairs[one, unsigned(labels[haplotype])]
    return _Kinds(labels, examples, expanded)


@inline
def _transition(matrix: Array, switch: float, arrivals: Array) -> tuple[np.float32, np.float32]:
    """The weights of staying and of both switching. Fills in that of one switching to each.

    A matrix is symmetric, and has its sums in an extra row. The result's mean is 1.
    """
    size, total = len(arrivals), 0.0
    for haplotype in range(size):
        total += matrix[size, haplotype]
    scale = size * size / total
    for haplotype in range(size):
        arrivals[haplotype] = scale * switch * (1 - switch) / size * matrix[size, haplotype]
    return np.float32(scale * (1 - switch) ** 2), np.float32(switch**2)


@helper
def _step(out: Array, matrix: Array, switch: float, kinds: _Kinds, arrivals: Array) -> None:
    """`matrix` carried over a gap between blocks, times the next block's emissions."""
    size = len(arrivals)
    stay, both = _transition(matrix, switch, arrivals)
    sums = out[size]
    sums[:] = 0
    for one in range(size):
        source, target, emissions = matrix[one], out[one], kinds.emissions[kinds.labels[one]]
        arrival = arrivals[one] + both
        for other in range(size):
            value = (stay * source[other] + arrival + arrivals[other]) * emissions[other]
            target[other] = value
            sums[other] += value


@allocating
def _site_posteriors(
    out: Array,
    blocks: Blocks,
    block: int,
    kinds: _Kinds,
    forward: Array,
    backward: Array,
    arrivals: Array,
) -> None:
    size, count = len(arrivals), len(kinds.examples)
    stay, both = _transition(backward, blocks.switches[block + 1], arrivals)
    by_row, pairs = np.zeros((count, size), np.float32), np.zeros((count, count))
    for one in range(size):
        before, after, target = forward[one], backward[one], by_row[kinds.labels[one]]
        arrival = arrivals[one] + both
        for other in range(size):
            target[other] += before[other] * (stay * after[other] + arrival + arrivals[other])
    for one in range(count):
        for haplotype in range(unsigned(size)):
            pairs[one, unsigned(kinds.labels[haplotype])] += by_row[one, haplotype]
    for site in range(blocks.edges[block], blocks.edges[block + 1]):
        alleles = blocks.alleles[site]
        for one in range(count):
            for other in range(count):
                out[site, alleles[kinds.examples[one]] + alleles[kinds.examples[other]]] += pairs[
                    one, other
                ]


@inline
def _highest(values: Array) -> int:
    best = 0
    for index in range(len(values)):
        best = index if values[index] > values[best] else best
    return best


@helper
def _trace(forward: Array, switch: float, first: int, second: int) -> tuple[int, int]:
    """The likeliest pair in a block, given the pair in the block after it."""
    sums = forward[len(forward) - 1]
    odds, total = switch / len(sums) / max(1 - switch, 1e-12), 0.0
    for value in sums:
        total += value
    if (
        odds * total > max(sums[first], sums[second])
        and odds * odds * total > forward[first, second]
    ):
        first = _highest(sums)
        return first, _highest(forward[first])
    if odds * max(sums[first], sums[second]) <= forward[first, second]:
        return first, second
    if sums[first] >= sums[second]:
        return first, _highest(forward[first])
    return _highest(forward[second]), second


@kernel
def copy_haplotypes(blocks: Blocks) -> tuple[Array, Array]:
    """[site, ALTs]: the unscaled posterior of copying that many. And [block, 2]: a likely path."""
    size, count = blocks.alleles.shape[1], len(blocks.edges) - 1
    labels, renamed = np.empty((count, size), np.int32), np.empty(2 * size, np.int32)
    distinct = np.empty(count, np.int64)
    for block in range(count):
        sites = blocks.alleles[blocks.edges[block] : blocks.edges[block + 1]]
        distinct[block] = _label(sites, labels[block], renamed)
    strides, arrivals = -(-count // _STRIDE), np.empty(size, np.float32)
    kept = np.empty((strides, size + 1, size), np.float32)  # the matrix before each stride
    forward = np.empty((_STRIDE, size + 1, size), np.float32)
    backward = np.ones((2, size + 1, size), np.float32)
    kept[0] = 1
    for block in range((strides - 1) * _STRIDE):
        stride, place = divmod(block, _STRIDE)
        source = forward[(place - 1) % 2] if place else kept[stride]
        target = kept[stride + 1] if place == _STRIDE - 1 else forward[place % 2]
        _step(
            target,
            source,
            blocks.switches[block],
            _kinds(blocks, block, labels[block], distinct[block]),
            arrivals,
        )

    posteriors, path = np.zeros((len(blocks.alleles), 3)), np.zeros((count + 1, 2), np.int64)
    for stride in range(strides - 1, -1, -1):
        first = stride * _STRIDE
        kinds = [
            _kinds(blocks, each, labels[each], distinct[each])
            for each in range(first, min(first + _STRIDE, count))
        ]
        for place in range(len(kinds)):
            source = forward[place - 1] if place else kept[stride]
            _step(forward[place], source, blocks.switches[first + place], kinds[place], arrivals)
        for place in range(len(kinds) - 1, -1, -1):
            block, switch = first + place, blocks.switches[first + place + 1]
            after, own = backward[(block + 1) % 2], backward[block % 2]
            _site_posteriors(
                posteriors, blocks, block, kinds[place], forward[place], after, arrivals
            )
            _step(own, after, switch, kinds[place], arrivals)
            path[block, 0], path[block, 1] = _trace(
                forward[place], switch, path[block + 1, 0], path[block + 1, 1]
            )
    return posteriors, path[:count]
