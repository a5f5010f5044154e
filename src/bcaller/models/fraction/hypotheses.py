"""The hypotheses for an allele's fragments: a variant at some fraction, errors, or an artefact."""

from typing import NamedTuple

import numpy as np

from bcaller.models.fraction.alleles import INSERTION
from bcaller.models.fraction.likelihoods import Errors, fraction_likelihoods
from bcaller.models.fraction.noise import ARTEFACTS
from bcaller.native.jit import Array
from bcaller.pileup.tallies import AT_END, BOTH_MATES, CELLS, DOUBTFUL, NEAR_TIP, STRATA

LEAST_FRAGMENTS = 2  # no sample is large enough to tell one fragment from an error
LEAST_GAIN = 4.0  # in log likelihood; with less, the prior leaves a variant no chance
LEAST_FRACTION = 1e-5
_MOST_ARTEFACT = 0.3  # of all fragments

_STRATA = np.arange(STRATA)
_ONE_READ = (_STRATA < CELLS) & (_STRATA // 4 != BOTH_MATES)
_F1R2 = np.isin(_STRATA % 4, (0, 3))
# For each of ARTEFACTS, the sets of strata that it may be confined to.
_SUSPECTS = (
    (_ONE_READ & (_STRATA % 2 == 0), _ONE_READ & (_STRATA % 2 == 1)),
    ((_STRATA < CELLS) & _F1R2, (_STRATA < CELLS) & ~_F1R2),
    (_STRATA == AT_END, _STRATA == NEAR_TIP),
    (_STRATA == DOUBTFUL,),
)
# The allele's rate in the other fragments over that in the suspect ones, and each ratio's weight.
_ARTEFACT_RATIOS = ((0.003, 0.4), (0.03, 0.4), (0.12, 0.2))
_VARIANT_RATIOS = ((1.0, 0.9), (0.5, 0.04), (2.0, 0.04), (10.0, 0.02))


def log_sum(logs: Array) -> Array:
    """Of the exponentials along the last axis."""
    top = np.maximum(logs.max(-1), -1e300)
    return top + np.log(np.maximum(np.exp(logs - top[..., None]).sum(-1), 1e-300))


def is_indel(rows: Array) -> Array:
    """As 0 or 1, to index pairs of values with."""
    return (rows["change"] >= INSERTION).astype(np.int64)


class Shared(NamedTuple):
    """That the sample has an allele as a normal does: through errors, or cells that both hold."""

    log_chances: Array  # that the normal has it at all
    log_fractions: Array
    variances: Array  # of the logarithm of the sample's fraction


class Curves(NamedTuple):
    """The likelihood of each allele's fraction, over that of errors alone."""

    angles: Array  # [allele, edge]: a fraction is the square of its angle's sine
    gains: Array  # [allele, bin], as logarithms

    @staticmethod
    def of(rows: Array, errors: Errors) -> "Curves":
        return Curves(*fraction_likelihoods(rows, errors))

    @property
    def edges(self) -> Array:
        return np.sin(self.angles) ** 2

    def gain(self, masses: Array) -> Array:
        """The log Bayes factor of a prior that puts `masses` in the bins."""
        with np.errstate(divide="ignore"):
            return log_sum(self.gains + np.log(np.maximum(masses, 0)))

    def log_uniform(self, most: float = 1.0) -> Array:
        """The gain of a fraction whose logarithm is uniform, from LEAST_FRACTION to `most`."""
        logs = np.log(np.clip(self.edges, LEAST_FRACTION, most))
        return self.gain(np.diff(logs) / np.log(most / LEAST_FRACTION))

    def log_normal(self, means: Array, variances: Array) -> Array:
        """The gain of a fraction whose logarithm is normal."""
        logs = np.log(np.maximum(self.edges, LEAST_FRACTION / 100))
        deviations = ((logs[:, 1:] + logs[:, :-1]) / 2 - means[:, None]) ** 2 / variances[:, None]
        return self.gain(
            np.diff(logs) * np.exp(-deviations / 2) / np.sqrt(2 * np.pi * variances[:, None])
        )

    def artefacts(self, rows: Array, cell_rates: Array, expected: Array) -> Array:
        """[allele, artefact]: the gain of an excess that is nearly all in suspect fragments."""
        gains = np.empty((len(rows), len(ARTEFACTS)))
        errors = rows["depths"] * (expected / rows["depth"])[:, None]
        by_cell = rows["depths"][:, :CELLS] * cell_rates[rows["change"]]
        errors[:, :CELLS] = by_cell * (expected / by_cell.sum(1))[:, None]
        for artefact, suspects in enumerate(_SUSPECTS):
            contrasts = [_contrast(rows, errors, strata) for strata in suspects]
            gains[:, artefact] = log_sum(np.stack(contrasts, -1)) - np.log(len(suspects))
        return gains + self.log_uniform(_MOST_ARTEFACT)[:, None]


def _contrast(rows: Array, errors: Array, strata: Array) -> Array:
    """The log odds for an artefact, from how the allele's fragments fall in and out of `strata`."""
    share = (rows["depths"][:, strata].sum(1) / rows["depth"]).clip(1e-9, 1 - 1e-9)[:, None]
    inside, count = (
        rows["alt_counts"][:, strata].sum(1)[:, None],
        rows["alt_count"].clip(1)[:, None],
    )
    expected = errors[:, :CELLS].sum(1)[:, None]
    error_share = (errors[:, strata].sum(1)[:, None] / expected).clip(1e-9, 1 - 1e-9)
    wrong = np.minimum(expected / count, 1)

    def log_likelihood(ratios: tuple[tuple[float, float], ...]) -> Array:
        ratio, weight = np.array(ratios).T
        chance = wrong * error_share + (1 - wrong) * share / (share + (1 - share) * ratio)
        return log_sum(
            np.log(weight) + inside * np.log(chance) + (count - inside) * np.log1p(-chance)
        )

    # An artefact needs suspect fragments to be in.
    room = np.log(np.minimum(share * rows["depth"][:, None] / count, 1))[:, 0]
    return log_likelihood(_ARTEFACT_RATIOS) - log_likelihood(_VARIANT_RATIOS) + room
