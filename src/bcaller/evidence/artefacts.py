"""What else puts an allele in the reads. A profile says how much more often than this it does."""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array

# These are also FILTER names.
ARTEFACTS = ("SiteError", "StrandBias", "Orientation", "ReadPosition", "Mismapped", "ExcessDepth")
# Sets of fragments that an artefact may be confined to.
ALL, FORWARD, REVERSE, F1R2, F2R1, NEAR_END, DOUBTFUL = range(7)


class Hypothesis(NamedTuple):
    name: str  # one of ARTEFACTS
    fragments: int  # the set that shows the false allele
    frequency: float  # how often that happens to a given SNP
    alpha: float  # the Beta distribution of its rate in that set
    beta: float


# Set by hand on the real reads of benchmarks/call_accuracy.py.
SITE_ERROR = Hypothesis("SiteError", ALL, 4e-4, 1, 36)
HYPOTHESES = (
    SITE_ERROR,
    Hypothesis("ExcessDepth", ALL, 9e-3, 4, 7),  # given a collapsed duplication
    Hypothesis("StrandBias", FORWARD, 9e-5, 1, 10),
    Hypothesis("StrandBias", REVERSE, 9e-5, 1, 10),
    Hypothesis("Orientation", F1R2, 4e-6, 1, 9),
    Hypothesis("Orientation", F2R1, 4e-6, 1, 9),
    Hypothesis("ReadPosition", NEAR_END, 1.3e-5, 1, 1.8),
    Hypothesis("Mismapped", DOUBTFUL, 2.5e-5, 1, 1.8),
)
# A profile's `duplicated_depth` is so many times its median depth, and so many deviations more.
DUPLICATED, DEVIATIONS = 1.5, 4
TYPICAL_FACTOR = 0.12  # on those frequencies, in a sample that shows nothing else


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
