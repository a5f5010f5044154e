"""How often a sample's fragments show an allele that their molecule lacked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bcaller.evidence.profile import NOISE_SHAPES, Profile, rounded
from bcaller.formats.tables.records import take
from bcaller.models.fraction.alleles import DELETION, INSERTION
from bcaller.models.fraction.likelihoods import Errors
from bcaller.native.jit import Array
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import NEAR_INDEL

REPEATS = (2, MAX_UNIT + 1, MAX_COPIES + 1)  # [insertion or deletion, unit, copies]
ARTEFACTS = ("StrandBias", "Orientation", "ReadPosition", "Mismapped")
# A profile's name for each table of `Noise`.
_STORED = {
    "cell_rates": "cell_rates",
    "contexts": "contexts",
    "stutters": "slips",
    "stutter_variances": "slip_variances",
    "spreads": "spreads",
    "artefacts": "rivals",
}
SHAPES = {name: NOISE_SHAPES[key] for name, key in _STORED.items()}
_FURTHER_UNIT, _LONG_STUTTER = 0.3, 0.01  # each further unit is this much rarer, down to a limit
# A sequencing error beside or inside an indel can make the aligner write another allele.
_SNP_SHADOW, _INDEL_SHADOW = 0.002, 0.01
_STRAY_INDELS = 5  # fragments; so few are errors themselves, and cast no shadow


def repeat_classes(rows: Array) -> tuple[Array, Array]:
    """Each indel's place in a flat REPEATS table, and by how many units it stutters.

    Outside a repeat the unit is one base, with no copy for an insertion and one for a deletion.
    """
    deletion, unit = rows["change"] == DELETION, np.maximum(rows["repeat_unit"], 1).astype(np.int64)
    copies = rows["repeat_length"] // unit
    repeat = (unit == 1) | ((unit <= MAX_UNIT) & (copies >= 2))
    unit, copies = np.where(repeat, unit, 1), np.where(repeat, copies, deletion)
    places = np.ravel_multi_index((deletion, unit, np.minimum(copies, MAX_COPIES)), REPEATS)
    return places, (rows["deleted"].astype(np.int64) + rows["inserted"]) // unit


@dataclass(frozen=True)
class Noise:
    """Pairs of values are for SNPs and for indels."""

    cell_rates: Array  # by [change, cell]; for an indel, a factor on `stutters`
    contexts: Array  # a factor on a SNP's rates, by [change, neighbours]
    stutters: Array  # the rate of gaining or losing one unit
    stutter_variances: Array  # of its logarithm: few repeats of a class may have been seen
    spreads: Array  # the standard deviation of the logarithm of a site's own factor
    artefacts: Array  # how common each artefact of ARTEFACTS is, over how common variants are

    @staticmethod
    def of(profile: Profile) -> "Noise":
        assert profile.low_frequency
        return Noise(
            **{name: np.array(profile.low_frequency[key], float) for name, key in _STORED.items()}
        )

    def stored(self) -> dict[str, Any]:
        return {key: rounded(getattr(self, name)) for name, key in _STORED.items()}

    def errors(self, rows: Array, own_stutters: tuple[Array, Array] | None = None) -> Errors:
        """`own_stutters` replaces the rates of stutter and their variances, for each indel."""
        is_indel = rows["change"] >= INSERTION
        scales = self.contexts[np.minimum(rows["change"], INSERTION - 1), rows["neighbours"]]
        variances = self.spreads[is_indel.astype(np.int64)] ** 2
        means, shadows = -variances / 2, np.full(len(rows), _SNP_SHADOW)
        places, units = repeat_classes(take(rows, is_indel))
        stutters, doubts = own_stutters or (
            self.stutters.flat[places],
            self.stutter_variances.flat[places],
        )
        scales[is_indel] = stutters * np.maximum(_FURTHER_UNIT ** (units - 1.0), _LONG_STUTTER)
        variances[is_indel] += doubts
        # The other allele of a repeat stutters too, in either direction.
        either = self.stutters.max(0).flat[places % self.stutters[0].size]
        shadows[is_indel] = np.maximum(either, _INDEL_SHADOW)
        beside = np.maximum(rows["depths"][:, NEAR_INDEL] - _STRAY_INDELS, 0)
        floors = shadows * beside / np.maximum(rows["depth"], 1)
        return Errors(self.cell_rates, scales, floors, means, variances)
