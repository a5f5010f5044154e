"""One sample's calls at some alleles: each one's posterior, filter and phase set."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import vcf_positions
from bcaller.formats.tables.records import take
from bcaller.models.fields import FILTER_NAMES, NO_GENOTYPE, PASS, UNKNOWN_LENGTH
from bcaller.models.fraction.hypotheses import LEAST_FRAGMENTS
from bcaller.models.fraction.noise import ARTEFACTS, Noise
from bcaller.models.fraction.normals import Panel
from bcaller.models.fraction.posteriors import Posteriors, posteriors
from bcaller.models.frequencies import Frequencies
from bcaller.native.jit import Array

_CAUSES = np.array([FILTER_NAMES.index(name) for name in ("SiteError", *ARTEFACTS)])
_CARRIED_ODDS = 0.5  # of being germline, if a normal has the allele


class SampleCalls(NamedTuple):
    rows: Array  # OBSERVED
    found: Posteriors
    ploidies: Array

    @property
    def probabilities(self) -> Array:
        """That each allele is real."""
        return -np.expm1(self.found.log_wrong)

    @property
    def is_called(self) -> Array:
        return self.probabilities >= 0.5

    def of(self, chosen: Array) -> "SampleCalls":
        found = Posteriors(*(each[..., chosen] for each in self.found))
        return SampleCalls(take(self.rows, chosen), found, self.ploidies[chosen])

    def filters(self) -> Array:
        is_doubted = ~self.is_called & (self.rows["alt_count"] >= LEAST_FRAGMENTS)
        reasons = np.where(is_doubted, _CAUSES[self.found.causes], PASS)
        reasons[self.is_called & self.rows["is_unspanned"]] = UNKNOWN_LENGTH
        return np.where(self.rows["depth"] > 0, reasons, NO_GENOTYPE)

    def phase_sets(self, is_reported: Array) -> Array:
        """Alleles on the same haplotypes of one locus are named after the first one's POS."""
        sets = np.zeros(len(self.rows), np.int64)
        linked = np.flatnonzero(is_reported & self.is_called & (self.rows["haplotypes"] > 0))
        names = np.column_stack(
            [self.rows[name][linked].astype(np.uint64) for name in ("locus", "haplotypes")]
        )
        _, firsts, groups, sizes = np.unique(names, True, True, True, axis=0)
        sets[linked] = ((vcf_positions(self.rows)[linked[firsts]] + 1) * (sizes > 1))[
            groups.ravel()
        ]
        return sets


def call_sample(
    rows: Array, noise: Noise, panel: Panel, frequencies: Frequencies, ploidies: Array
) -> SampleCalls:
    """`panel` has the normals' counts of the same alleles."""
    errors, is_carried, shared = panel.inform(noise.errors(rows))
    # A pool's alleles are inherited at any fraction, so these odds are left out for it.
    odds = frequencies.odds(np.minimum(ploidies, 2))
    odds[is_carried] = np.maximum(odds[is_carried], _CARRIED_ODDS)
    is_diploid, is_haploid = ploidies == 2, ploidies == 1
    germline = np.column_stack(
        [2 * odds[:, 1] * is_diploid, odds[:, 2] * is_diploid + odds[:, 1] * is_haploid]
    )
    return SampleCalls(rows, posteriors(rows, noise, errors, germline, shared), ploidies)
