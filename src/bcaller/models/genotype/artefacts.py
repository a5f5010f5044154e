"""Hypotheses that compete with a heterozygote whose reads err independently.

Each artefact says: the sample is homozygous, and some set of its fragments shows another haplotype
at some rate. Its likelihood, integrated over that rate and times how often such a thing happens, is
added to the homozygote's. The genotype prior then decides, so there is no cut-off to set.
"""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import ARTEFACTS, SITE_ERRORS
from bcaller.haplotypes.pile import PHRED, POINTS, Pile
from bcaller.models.genotype import mixtures
from bcaller.models.genotype.mixtures import ALL, EDGES, Curve, beta_masses, bin_edges, share_curve
from bcaller.native.jit import Array, helper, inline


class _Hypothesis(NamedTuple):
    name: str  # one of ARTEFACTS
    fragments: int  # the set that shows the other haplotype
    frequency: float  # how often that happens to a given SNP
    alpha: float  # the Beta distribution of the rate
    beta: float


# Set by hand on the real reads of benchmarks/call_accuracy.py; the profile scales the frequencies.
HYPOTHESES = (
    _Hypothesis("SiteError", ALL, *SITE_ERRORS),
    _Hypothesis("ExcessDepth", ALL, 9e-3, 4, 7),  # given a collapsed duplication
    _Hypothesis("StrandBias", mixtures.FORWARD, 9e-5, 1, 10),
    _Hypothesis("StrandBias", mixtures.REVERSE, 9e-5, 1, 10),
    _Hypothesis("Orientation", mixtures.F1R2, 4e-6, 1, 9),
    _Hypothesis("Orientation", mixtures.F2R1, 4e-6, 1, 9),
    _Hypothesis("ReadPosition", mixtures.NEAR_END, 1.3e-5, 1, 1.8),
    _Hypothesis("Mismapped", mixtures.DOUBTFUL, 2.5e-5, 1, 1.8),
)
_NAMES = np.array([ARTEFACTS.index(each.name) for each in HYPOTHESES])
_SETS = np.array([each.fragments for each in HYPOTHESES])
_MASSES = np.array([each.frequency * beta_masses(each.alpha, each.beta) for each in HYPOTHESES])
_EXCESS_DEPTH = ARTEFACTS.index("ExcessDepth")
_MAX_DENSITY = 0.5  # of any artefact over its rate, however prone the site is
_ENOUGH_CONTRAST = (
    0.25  # the share of fragments outside a set, from which its artefact counts fully
)
# So many times the depth of a duplication is rather a target, an organelle or a plasmid.
_ENRICHED, _LEAST_DUPLICATED = 4.0, 0.003

# Capture, PCR and mapping favour one allele, mostly the reference. No heterozygote has a share
# beyond these bounds, so that contamination at a common allele is never taken for one.
_BALANCE_BOUNDS = (0.15, 0.85)
BALANCES = (
    0.93 * beta_masses(150, 152)
    + 0.065 * beta_masses(7, 8, *_BALANCE_BOUNDS)
    + 0.005 * beta_masses(3, 3.5, *_BALANCE_BOUNDS)
)
_NO_MASS = 1e-300


class Artefacts(NamedTuple):
    """What artefacts do for one homozygote."""

    cost: float  # added to its Phred cost; never above 0
    likeliest: int  # an index of ARTEFACTS
    likeliest_cost: float


class Allowances(NamedTuple):
    first: Artefacts  # for the first haplotype's homozygote, whose artefacts show the second
    second: Artefacts
    heterozygote: float  # its cost over that of the first homozygote, allowing for its balance


def expected_clusters(depths: Array, least: Array, most: Array) -> float:
    """How many columns of a histogram of depths should have a minor base in so many fragments.

    `least` and `most` are by depth too. It is at the frequencies above, and by the recurrence of
    the beta-binomial distribution.
    """
    total = 0.0
    for name, fragments, frequency, alpha, beta in HYPOTHESES:
        if name not in ("SiteError", "StrandBias", "Orientation"):
            continue
        sizes = np.arange(len(depths)) // (1 if fragments == ALL else 2)
        steps = np.arange(len(depths))
        chance = np.r_[1, np.cumprod((beta + steps) / (alpha + beta + steps))][sizes]
        for count in range(1, int(most.max()) + 1):
            others = np.maximum(sizes - count + 1, 0)
            chance = chance * others * (count - 1 + alpha) / (count * (others - 1 + beta))
            total += 3 * frequency * depths @ (chance * (least <= count) * (count <= most))
    return total


@inline
def either(one: float, other: float) -> float:
    """The Phred cost of one thing or another."""
    return min(one, other) + PHRED * np.log1p(np.exp(abs(one - other) / PHRED))


@inline
def duplication_chance(excess: float) -> float:
    """That a locus is a collapsed duplication, from its depth over `duplicated_depth`."""
    if excess < 0.7:
        return 0.0
    return max(1 / (1 + (excess / _ENRICHED) ** 4), _LEAST_DUPLICATED) / (1 + excess**-16.0)


@inline
def _add_hypothesis(
    so_far: Artefacts, pile: Pile, curve: Curve, hypothesis: int, scale: float, shows_first: bool
) -> Artefacts:
    integral = 0.0
    for point in range(POINTS):
        low, high = bin_edges(curve, point, shows_first)
        mass = scale * (_MASSES[hypothesis, high] - _MASSES[hypothesis, low])
        integral += pile.curve[point] * min(mass, _MAX_DENSITY * (EDGES[high] - EDGES[low]))
    if integral < _NO_MASS:
        return so_far
    cost = PHRED * (np.log(integral) + (curve.over_second if shows_first else curve.over_first))
    if cost < so_far.likeliest_cost:
        return Artefacts(either(so_far.cost, cost), _NAMES[hypothesis], cost)
    return Artefacts(either(so_far.cost, cost), so_far.likeliest, so_far.likeliest_cost)


@inline
def _heterozygote_cost(pile: Pile, curve: Curve) -> float:
    integral = _NO_MASS
    for point in range(POINTS):
        low, high = bin_edges(curve, point, False)
        integral += pile.curve[point] * (BALANCES[high] - BALANCES[low])
    return PHRED * (np.log(integral) + curve.over_first)


@helper
def allowances(
    pile: Pile,
    fragments: int,
    pair: tuple[int, int],
    proneness: tuple[float, float],
    duplicated: float,
) -> Allowances:
    """Weigh a pair of haplotypes as two homozygotes with artefacts, and as a heterozygote.

    `proneness` scales how often each homozygote has artefacts, and `duplicated` is the chance of
    a collapsed duplication.
    """
    first = second = Artefacts(0.0, 0, np.inf)
    curve = everything = share_curve(pile, fragments, pair, ALL)
    if not everything.fragments:
        return Allowances(first, second, 0.0)
    heterozygote = _heterozygote_cost(pile, everything)
    for hypothesis in range(len(_SETS)):  # those of all fragments come first, and share a curve
        of_first, of_second = proneness
        if _NAMES[hypothesis] == _EXCESS_DEPTH:
            of_first, of_second = duplicated * min(of_first, 1), duplicated * min(of_second, 1)
        elif _SETS[hypothesis] != ALL:
            curve = share_curve(pile, fragments, pair, _SETS[hypothesis])
            # What all the fragments have in common is no evidence against some of them.
            contrast = min((1 - curve.fragments / everything.fragments) / _ENOUGH_CONTRAST, 1)
            of_first, of_second = contrast * of_first, contrast * of_second
        if curve.fragments and of_first:
            first = _add_hypothesis(first, pile, curve, hypothesis, of_first, False)
        if curve.fragments and of_second:
            second = _add_hypothesis(second, pile, curve, hypothesis, of_second, True)
    return Allowances(first, second, heterozygote)
