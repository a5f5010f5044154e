"""How often a sample's fragments show an allele that their molecule lacked."""

from dataclasses import dataclass

import numpy as np

from bcaller.models.fraction.alleles import CHANGES, DELETION, INSERTION
from bcaller.models.fraction.likelihoods import Errors
from bcaller.native.jit import Array
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT
from bcaller.pileup.tallies import CELLS, NEAR_INDEL

REPEATS = (2, MAX_UNIT + 1, MAX_COPIES + 1)  # [insertion or deletion, unit, copies]
RIVALS = ("StrandBias", "Orientation", "ReadPosition", "Mismapped")
SHAPES = {
    "cell_rates": (CHANGES, CELLS),
    "contexts": (INSERTION, 25),
    "slips": REPEATS,
    "slip_variances": REPEATS,
    "spreads": (2,),
    "rivals": (2, len(RIVALS)),
}
_FURTHER_UNIT, _LONG_SLIP = 0.3, 0.01  # each further unit is this much rarer, down to a limit
# A sequencing error beside or inside an indel can make the aligner write another allele.
_SNP_SHADOW, _INDEL_SHADOW = 0.002, 0.01
_STRAY_INDELS = 5  # fragments; so few are errors themselves, and cast no shadow


def repeat_classes(rows: Array) -> tuple[Array, Array]:
    """Each indel's place in a flat REPEATS table, and by how many units it slips.

    Outside a repeat the unit is one base, with no copy for an insertion and one for a deletion.
    """
    deletion, unit = rows["change"] == DELETION, np.maximum(rows["repeat_unit"], 1).astype(np.int64)
    copies = rows["repeat_length"] // unit
    repeat = (unit == 1) | ((unit <= MAX_UNIT) & (copies >= 2))
    unit, copies = np.where(repeat, unit, 1), np.where(repeat, copies, deletion)
    places = np.ravel_multi_index((deletion, unit, np.minimum(copies, MAX_COPIES)), REPEATS)
    return places, (rows["deleted"] + rows["inserted"]) // unit


@dataclass(frozen=True)
class Noise:
    """Pairs of values are for SNPs and for indels."""

    cell_rates: Array  # by [change, cell]; for an indel, a factor on `slips`
    contexts: Array  # a factor on a SNP's rates, by [change, neighbours]
    slips: Array  # the rate of gaining or losing one unit
    slip_variances: Array  # of its logarithm: few repeats of a class may have been seen
    spreads: Array  # the standard deviation of the logarithm of a site's own factor
    rivals: Array  # how common each artefact of RIVALS is, over how common variants are

    def errors(self, rows: Array, own_slips: tuple[Array, Array] | None = None) -> Errors:
        """`own_slips` replaces `slips` and `slip_variances`, with a value for each indel."""
        is_indel = rows["change"] >= INSERTION
        scales = self.contexts[np.minimum(rows["change"], INSERTION - 1), rows["neighbours"]]
        variances = self.spreads[is_indel.astype(np.int64)] ** 2
        means, shadows = -variances / 2, np.full(len(rows), _SNP_SHADOW)
        places, units = repeat_classes(rows[is_indel])
        slips, doubts = own_slips or (self.slips.flat[places], self.slip_variances.flat[places])
        scales[is_indel] = slips * np.maximum(_FURTHER_UNIT ** (units - 1.0), _LONG_SLIP)
        variances[is_indel] += doubts
        # The other allele of a repeat slips too, in either direction.
        either = self.slips.max(0).flat[places % self.slips[0].size]
        shadows[is_indel] = np.maximum(either, _INDEL_SHADOW)
        beside = np.maximum(rows["depths"][:, NEAR_INDEL] - _STRAY_INDELS, 0)
        floors = shadows * beside / np.maximum(rows["depth"], 1)
        return Errors(self.cell_rates, scales, floors, means, variances)
