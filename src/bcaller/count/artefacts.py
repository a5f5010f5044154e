"""Other accounts of a haplotype's reads than a heterozygote with independent errors.

Each artefact says: the sample is homozygous, and some class of its fragments shows another
haplotype at some rate. Its likelihood, times how often such a thing happens, is added to the
homozygote's. The genotype prior then decides, so there is no cut-off to set.
"""

import numpy as np

from bcaller.count.pile import FACTORS_PER_LOG, PHRED, Pile, mixture_cost
from bcaller.jit import Array, Record, helper, inline, unsigned

_ALL, _FORWARD, _REVERSE, _F1R2, _F2R1, _NEAR_END, _DOUBTFUL = range(7)  # classes of fragments
_SITE_ERROR, _STRAND, _ORIENTATION, _POSITION, _MISMAPPED, _DEPTH = range(6)  # schema.ARTEFACTS
_END_DISTANCE = 12

# Name, class, the class's rate of showing the allele, and how often that happens to a given SNP.
_HYPOTHESES = np.array(
    [
        (name, fragments, rate, frequency)
        for name, classes, rates in (
            (_SITE_ERROR, [_ALL], {0.04: 2e-4, 0.1: 2e-5, 0.2: 1.5e-6}),
            (_STRAND, [_FORWARD, _REVERSE], {0.1: 5e-5, 0.25: 6e-6, 0.55: 5e-7}),
            (_ORIENTATION, [_F1R2, _F2R1], {0.15: 3e-6, 0.45: 1e-7}),
            (_POSITION, [_NEAR_END], {0.3: 1e-5, 0.8: 3e-6}),
            (_MISMAPPED, [_DOUBTFUL], {0.3: 2e-5, 0.8: 5e-6}),
            (_DEPTH, [_ALL], {0.2: 3e-3, 0.33: 3e-3, 0.5: 3e-3}),  # given a collapsed duplication
        )
        for fragments in classes
        for rate, frequency in rates.items()
    ],
    [("name", np.int64), ("fragments", np.int64), ("rate", np.float64), ("frequency", np.float64)],
)
_RATES = np.ascontiguousarray(_HYPOTHESES["rate"])
_CLASSES = np.ascontiguousarray(_HYPOTHESES["fragments"])
_NAMES = np.ascontiguousarray(_HYPOTHESES["name"])
_FREQUENCIES = np.ascontiguousarray(_HYPOTHESES["frequency"])
_KIND_CLASSES = np.array(
    [
        1 << _ALL | 1 << strand | 1 << orientation
        for strand, orientation in (
            (_FORWARD, _F1R2),
            (_REVERSE, _F2R1),
            (_FORWARD, _F2R1),
            (_REVERSE, _F1R2),
        )
    ]
)
_MAX_FREQUENCY = 0.05
# Capture and mapping favour one allele: its share of a heterozygote's fragments, and how often.
_BALANCES = np.array([(0.25, 0.004), (0.38, 0.04), (0.62, 0.02), (0.75, 0.001)])


def expected_clusters(depths: Array, least: int, most_share: float) -> float:
    """How many columns of this histogram of depths should show a minor base `least` times or more.

    That is at the frequencies above, counting only columns where its share is at most `most_share`.
    """
    seen = (_NAMES == _SITE_ERROR) | (_NAMES == _STRAND) | (_NAMES == _ORIENTATION)
    depth = np.arange(1, len(depths))[:, None]
    means = depth * (_RATES * np.where(_CLASSES == _ALL, 1, 0.5))[seen]
    log_chance, total = -means, 0.0
    for count in range(1, int(most_share * len(depths)) + 1):  # Poisson, term by term
        log_chance = log_chance + np.log(means / count)
        visible = (count >= least) * (count <= most_share * depth) * np.exp(log_chance)
        total += 3 * depths[1:] @ visible @ _FREQUENCIES[seen]
    return total


@inline
def either(one: float, other: float) -> float:
    """The Phred cost of one thing or another."""
    return min(one, other) + PHRED * np.log1p(np.exp(abs(one - other) / PHRED))


@inline
def _classes(fragment: Record) -> int:
    near_end = fragment["edge"] < _END_DISTANCE
    return (
        _KIND_CLASSES[fragment["kind"]] | near_end << _NEAR_END | fragment["doubtful"] << _DOUBTFUL
    )


@helper
def artefact_cost(
    pile: Pile, fragments: int, true: int, false: int, proneness: float, excess: float
) -> tuple[float, int]:
    """The cost of `true` homozygous with artefacts showing `false`, less its cost without them.

    `proneness` scales how often artefacts happen, and `excess` is the depth over that of a
    duplication. Also returns the likeliest artefact.
    """
    likelihoods = pile.likelihoods
    duplicated = excess**16 / (1 + excess**16) if excess > 0.7 else 0.0
    total, least, likeliest = 0.0, np.inf, 0
    for hypothesis in range(len(_RATES)):
        frequency = min(_FREQUENCIES[hypothesis] * proneness, _MAX_FREQUENCY)
        if _NAMES[hypothesis] == _DEPTH:
            frequency = _FREQUENCIES[hypothesis] * duplicated * min(proneness, 1)
            if not duplicated:
                continue
        log_odds, rate = 0.0, _RATES[hypothesis]
        for start in range(0, fragments, FACTORS_PER_LOG):
            mixed = pure = 1.0
            for index in range(unsigned(start), unsigned(min(start + FACTORS_PER_LOG, fragments))):
                share = rate * (_classes(pile.fragments[index]) >> _CLASSES[hypothesis] & 1)
                own = likelihoods[unsigned(true), index]
                mixed *= (1 - share) * own + share * likelihoods[unsigned(false), index]
                pure *= own
            log_odds += np.log(mixed / pure)
        cost = PHRED * (log_odds + np.log(frequency))
        total = either(total, cost)
        if cost < least:
            least, likeliest = cost, _NAMES[hypothesis]
    return total, likeliest


@helper
def imbalance_cost(pile: Pile, fragments: int, first: int, second: int) -> float:
    """What allowing for unequal allele balance adds to a heterozygote's cost (never above 0)."""
    even, total = mixture_cost(pile, fragments, first, second, 0.5), 0.0
    for balance in range(len(_BALANCES)):
        uneven = mixture_cost(pile, fragments, first, second, _BALANCES[balance, 0])
        total = either(total, uneven - even + PHRED * np.log(_BALANCES[balance, 1]))
    return total
