"""What normal samples say of each site's own error rate."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import cast

import numpy as np

from bcaller.call.sources import check_rule, file_kind
from bcaller.count.deep_counter import DeepCounter
from bcaller.count.run import LOW_FREQUENCY
from bcaller.evidence.schema import find_keys
from bcaller.formats.bam.read_groups import choose_sample
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.alleles import vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.io.remote import Location
from bcaller.models.fraction import alleles
from bcaller.models.fraction.alleles import INSERTION
from bcaller.models.fraction.likelihoods import Errors, error_likelihoods, screen
from bcaller.native.jit import Array
from bcaller.pileup.filters import ReadFilters
from bcaller.pileup.tallies import CELLS, Tallies

Tallier = Callable[[Regions], Iterator[Tallies]]

_CARRIER_FRACTION, _CARRIER_FRAGMENTS = 0.25, 3  # such a normal has the allele, and no error
_WILD_SITES, _WILD_VARIANCE = 1e-3, 9.0  # a few sites err far more than the rest would suggest
_OWN_SHARE, _LEAST_OWN_VARIANCE = 0.25, 0.1  # of a site's factor, what differs between libraries

log = logging.getLogger(__name__)


class Normals:
    """Reads are filtered as the sample's were, and all are held to the sample's error rates."""

    def __init__(
        self, paths: Sequence[Location], reference: Reference, filters: ReadFilters, owned: Regions
    ) -> None:
        self._talliers: list[Tallier] = []
        covered = []
        for path in dict.fromkeys(paths):
            if file_kind(path) == "counts":
                from bcaller.evidence.columns import stored_tallies  # pyarrow is slow to import
                from bcaller.evidence.storage import CountsFile

                file = CountsFile(cast(Path, path), reference)
                check_rule(file, LOW_FREQUENCY)
                self._talliers.append(partial(stored_tallies, file))
                covered.append(file.provenance.owned)
            else:
                reads = ReadsFile(path, reference)
                self._talliers.append(
                    DeepCounter(
                        reads, choose_sample(reads.read_groups, None, reads.path), filters
                    ).tallies
                )
                covered.append(owned)
        if covered and (missed := reduce(Regions.__sub__, covered, owned)):
            log.warning("no normal was counted on %s of the bases to call", f"{missed.bases:,}")

    def inform(self, contig: int, rows: Array, errors: Errors) -> tuple[Errors, Array]:
        """The errors with each site's factor updated, and whether a normal carries the allele."""
        totals, carried = np.zeros((3, len(rows))), np.zeros(len(rows), np.bool_)
        for tallier in self._talliers:
            own = self._counts(tallier, contig, rows)
            carries = own["alt_count"] >= np.maximum(
                _CARRIER_FRACTION * own["depth"], _CARRIER_FRAGMENTS
            )
            totals += np.array([own["alt_count"], own["depth"], screen(own, errors)[0]]) * ~carries
            carried |= carries
        if not self._talliers:
            return errors, carried
        usual = error_likelihoods(totals, errors.means, errors.variances)
        wild = error_likelihoods(totals, errors.means, errors.variances + _WILD_VARIANCE)
        is_wild = wild[0] + np.log(_WILD_SITES) > usual[0]
        _, means, variances = np.where(is_wild, wild, usual)
        variances += np.maximum(_OWN_SHARE * errors.variances, _LEAST_OWN_VARIANCE)
        variances = np.where(is_wild, variances, np.minimum(variances, errors.variances))
        # A cleaner library than the sample's must not lower the sample's rates.
        least = errors.means + np.maximum(errors.variances - variances, 0) / 2
        return errors._replace(means=np.maximum(means, least), variances=variances), carried

    def _counts(self, tallier: Tallier, contig: int, rows: Array) -> Array:
        """The same alleles, with one normal's counts."""
        own, places = rows.copy(), vcf_positions(rows)
        own["depths"] = own["alt_counts"] = 0
        is_snp, alts = rows["change"] < INSERTION, rows["change"] % 4
        sites = Regions(np.column_stack([np.full(len(rows), contig), places, places + 1]))
        for tallies in tallier(sites):
            here = np.flatnonzero(np.isin(places, tallies.positions))
            counts = tallies.bases[np.searchsorted(tallies.positions, places[here])]
            own["depths"][here] = counts.sum(2)
            own["alt_counts"][here] = (
                counts[np.arange(len(here)), :, alts[here]] * is_snp[here, None]
            )
            shown = alleles.indels(tallies.indels)
            found = find_keys(shown, rows["key"])
            for name in ("depths", "alt_counts"):
                own[name][found >= 0] = shown[name][found[found >= 0]]
        own["depth"] = own["depths"][:, :CELLS].sum(1)
        own["alt_count"] = own["alt_counts"][:, :CELLS].sum(1)
        return own
