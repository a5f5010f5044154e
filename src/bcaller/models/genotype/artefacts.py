"""Hypotheses that compete with a heterozygote whose reads err independently.

Each artefact says: the sample lacks a haplotype, yet some set of its fragments shows it at some
rate. Its likelihood, integrated over that rate and times how often such a thing happens, is added
to that of the genotype without the haplotype. The prior then decides, with no cut-off to set.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from bcaller.evidence.artefacts import ALL, ARTEFACTS, HYPOTHESES
from bcaller.haplotypes.classes import PHRED
from bcaller.models.genotype.constants import ArtefactRates
from bcaller.models.genotype.shares import EDGES, POINTS, beta_masses, bin_edges
from bcaller.native.jit import Array, Record, helper, inline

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
# In a polyploid, so many sites stray from their dosage, by this standard deviation of its logit.
STRAYING, _STRAY = 0.1, 0.25
_NO_MASS, _DECISIVE = 1e-300, 50


class Artefacts(NamedTuple):
    """What artefacts do for a genotype that lacks one haplotype."""

    cost: float  # added to its Phred cost; never above 0
    likeliest: int  # an index of ARTEFACTS
    likeliest_cost: float


@cache
def dosage_balances(ploidy: int) -> Array:
    """[ploidy, copies, edge] up to this ploidy: as BALANCES, for the sites that stray."""
    masses = np.zeros((ploidy + 1, ploidy, len(EDGES)))
    for own in range(3, ploidy + 1):
        for copies in range(1, own):
            share = copies / own
            masses[own, copies] = beta_masses(_STRAY**-2 / (1 - share), _STRAY**-2 / share)
    return masses


@inline
def either(one: float, other: float) -> float:
    """The Phred cost of one thing or another."""
    if abs(one - other) > _DECISIVE:
        return min(one, other)
    return min(one, other) + PHRED * np.log1p(np.exp(abs(one - other) / PHRED))


@inline
def duplication_chance(excess: float) -> float:
    """That a locus is a collapsed duplication, from its depth over `duplicated_depth`."""
    if excess < 0.7:
        return 0.0
    return max(1 / (1 + (excess / _ENRICHED) ** 4), _LEAST_DUPLICATED) / (1 + excess**-16.0)


@inline
def _add_hypothesis(
    so_far: Artefacts, curve: Record, hypothesis: int, scale: float, shows_first: bool
) -> Artefacts:
    integral = 0.0
    for point in range(POINTS):
        low, high = bin_edges(curve, point, shows_first)
        mass = scale * (_MASSES[hypothesis, high] - _MASSES[hypothesis, low])
        integral += curve["points"][point] * min(mass, _MAX_DENSITY * (EDGES[high] - EDGES[low]))
    if integral < _NO_MASS:
        return so_far
    cost = PHRED * (
        np.log(integral) + (curve["over_second"] if shows_first else curve["over_first"])
    )
    if cost < so_far.likeliest_cost:
        return Artefacts(either(so_far.cost, cost), _NAMES[hypothesis], cost)
    return Artefacts(either(so_far.cost, cost), so_far.likeliest, so_far.likeliest_cost)


@inline
def balance_cost(curve: Record, masses: Array) -> float:
    """Of the second haplotype at a share with these `masses`, over the first alone."""
    integral = _NO_MASS
    for point in range(POINTS):
        low, high = bin_edges(curve, point, False)
        integral += curve["points"][point] * (masses[high] - masses[low])
    return PHRED * (np.log(integral) + curve["over_first"])


@helper
def find_artefacts(
    curves: Array, proneness: tuple[float, float], duplicated: float, rates: ArtefactRates
) -> tuple[Artefacts, Artefacts]:
    """For the first haplotype alone and for the second, the artefacts that show the other.

    `proneness` scales how often each has artefacts, and `duplicated` is the chance of a collapsed
    duplication.
    """
    factors = (  # in the order of ARTEFACTS
        rates.site_error,
        rates.strand_bias,
        rates.orientation,
        rates.read_position,
        rates.mismapped,
        rates.excess_depth,
    )
    first = second = Artefacts(0.0, 0, np.inf)
    for hypothesis in range(len(_SETS)):
        (of_first, of_second), curve = proneness, curves[_SETS[hypothesis]]
        if not curve["fragments"]:
            continue
        if _NAMES[hypothesis] == _EXCESS_DEPTH:
            of_first, of_second = duplicated * min(of_first, 1), duplicated * min(of_second, 1)
        elif _SETS[hypothesis] != ALL:
            # What all the fragments have in common is no evidence against some of them.
            contrast = min(
                (1 - curve["fragments"] / curves[ALL]["fragments"]) / _ENOUGH_CONTRAST, 1
            )
            of_first, of_second = contrast * of_first, contrast * of_second
        factor = factors[_NAMES[hypothesis]]
        if of_first:
            first = _add_hypothesis(first, curve, hypothesis, factor * of_first, False)
        if of_second:
            second = _add_hypothesis(second, curve, hypothesis, factor * of_second, True)
    return first, second
