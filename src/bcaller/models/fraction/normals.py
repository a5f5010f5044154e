"""What normal samples say of each site: its own error rate, and whether they have the allele."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import plain, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.haplotypes.candidates import LOCUS_SPAN
from bcaller.models.fraction.alleles import unobserved_like
from bcaller.models.fraction.hypotheses import LEAST_FRAGMENTS, Shared
from bcaller.models.fraction.likelihoods import Errors, error_likelihoods, screen
from bcaller.models.fraction.observing import observe
from bcaller.models.interface import Normal
from bcaller.native.jit import Array

_CARRIER_FRACTION, _CARRIER_FRAGMENTS = 0.25, 3  # such a normal has the allele, and no error
_WILD_SITES, _WILD_VARIANCE = 1e-3, 9.0  # a few sites err far more than the rest would suggest
_OWN_SHARE, _LEAST_OWN_VARIANCE = 0.25, 0.1  # of a site's factor, what differs between libraries
_SHARED_GAIN = 12.0  # in log likelihood, at which a normal is as likely to have an allele as not
_SHARED_VARIANCE = 0.25  # of the logarithm of its fraction in one sample over that in another


class Panel(NamedTuple):
    """Each normal's OBSERVED of the same alleles. All are held to the sample's error rates."""

    normals: Sequence[Array]

    @staticmethod
    def at(reference: Reference, contig: int, normals: Sequence[Normal], alleles: Array) -> "Panel":
        places, counts = vcf_positions(alleles), []
        near = (
            Regions.on_contig(contig, np.maximum(places - LOCUS_SPAN, 0), places + 1)
            if normals
            else Regions()
        )
        for source, covered in normals:
            own, is_covered = unobserved_like(alleles), covered.contains(contig, places)
            if is_covered.any():
                evidence = source.evidence(near, Regions(), plain(alleles))
                seen = observe(reference, contig, evidence, alleles[is_covered])
                for name in ("depth", "alt_count", "depths", "alt_counts"):
                    own[name][is_covered] = seen[name]
            counts.append(own)
        return Panel(counts)

    def inform(self, errors: Errors) -> tuple[Errors, Array, list[Shared]]:
        """The errors with each site's factor updated, whether a normal inherited the allele, and
        the smaller fractions that normals have."""
        size = len(errors.means)
        totals, is_carried, shared = np.zeros((3, size)), np.zeros(size, np.bool_), []
        for own in self.normals:
            (expected, gains), alts = screen(own, errors), own["alt_count"]
            carries = alts >= np.maximum(_CARRIER_FRACTION * own["depth"], _CARRIER_FRAGMENTS)
            totals += np.array([alts, own["depth"], expected]) * ~carries
            is_carried |= carries
            chances = np.where(
                carries | (alts < LEAST_FRAGMENTS), -np.inf, -np.logaddexp(0, _SHARED_GAIN - gains)
            )
            counts = np.maximum(alts, 1)
            fractions = counts / np.maximum(own["depth"], 1)
            shared.append(Shared(chances, np.log(fractions), _SHARED_VARIANCE + 1 / counts))
        return _with_site_factors(errors, totals) if self.normals else errors, is_carried, shared


def _with_site_factors(errors: Errors, totals: Array) -> Errors:
    usual = error_likelihoods(totals, errors.means, errors.variances)
    wild = error_likelihoods(totals, errors.means, errors.variances + _WILD_VARIANCE)
    is_wild = wild[0] + np.log(_WILD_SITES) > usual[0]
    _, means, variances = np.where(is_wild, wild, usual)
    variances += np.maximum(_OWN_SHARE * errors.variances, _LEAST_OWN_VARIANCE)
    variances = np.where(is_wild, variances, np.minimum(variances, errors.variances))
    # A cleaner library than the sample's must not lower the sample's rates.
    least = errors.means + np.maximum(errors.variances - variances, 0) / 2
    return errors._replace(means=np.maximum(means, least), variances=variances)
