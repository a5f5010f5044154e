"""What one sample's evidence shows of any allele, by the best means that it has."""

import numpy as np

from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import plain, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.tables.records import joined, take
from bcaller.haplotypes.candidates import Wanted
from bcaller.haplotypes.rows import CANDIDATE, REALIGNED, find_keys
from bcaller.models.fraction import alleles
from bcaller.models.fraction.alleles import OBSERVED, flanked
from bcaller.models.fraction.hypotheses import LEAST_FRAGMENTS, LEAST_GAIN
from bcaller.models.fraction.likelihoods import screen
from bcaller.models.fraction.noise import Noise
from bcaller.models.fraction.realigned import from_classes, needs_classes
from bcaller.native.jit import Array
from bcaller.pileup.tallies import CELLS, Tallies

_REALIGNED_GAIN = 8.0  # an allele with less cannot pass alone, so it is not worth realigning for
_COLUMNS_AT_ONCE = 1 << 15


def _gains(rows: Array, noise: Noise) -> Array:
    return screen(rows, noise.errors(rows))[1]


def screen_tallies(
    reference: Reference, noise: Noise, contig: int, tallies: Tallies
) -> tuple[Array, Wanted]:
    """The model's `Screen`."""
    rows = alleles.observed(reference, contig, tallies, LEAST_FRAGMENTS)
    gains = _gains(rows, noise)
    strong = plain(take(rows, gains > _REALIGNED_GAIN))
    return vcf_positions(rows)[gains > LEAST_GAIN], Wanted.of(strong, CANDIDATE)


def tested_alleles(reference: Reference, contig: int, evidence: Evidence, noise: Noise) -> Array:
    """OBSERVED, for the alleles that stand out from the errors, in key order."""
    if not (len(evidence.rows) or len(evidence.tallies.positions) or len(evidence.tallies.indels)):
        return np.empty(0, OBSERVED)
    realigned = np.flatnonzero(needs_classes(evidence.rows))
    parts = [_from_classes(reference, contig, evidence, realigned)]
    for piece in evidence.tallies.pieces(_COLUMNS_AT_ONCE):
        rows = alleles.observed(reference, contig, piece.unpacked(), LEAST_FRAGMENTS)
        rows = take(rows, _gains(rows, noise) > LEAST_GAIN)
        parts.append(take(rows, ~np.isin(rows["key"], parts[0]["key"])))
    rows = joined(parts, OBSERVED)
    rows = take(rows, np.unique(rows["key"], return_index=True)[1])
    rows = take(rows, (rows["alt_count"] >= LEAST_FRAGMENTS) & (_gains(rows, noise) > LEAST_GAIN))
    _note_loci(rows, evidence)
    return rows


def observe(reference: Reference, contig: int, evidence: Evidence, wanted: Array) -> Array:
    """OBSERVED, for given alleles. One that nothing shows has the depth of its column."""
    places = vcf_positions(wanted)
    observed = alleles.unobserved(wanted, flanked(reference, contig, wanted["position"], 1, 1))
    tallies = evidence.tallies.at(np.unique(places)).unpacked()
    is_covered = np.isin(places, tallies.positions)
    depths = tallies.bases[np.searchsorted(tallies.positions, places[is_covered])].sum(2)
    observed["depths"][is_covered] = depths
    for name in ("depth", "fragments", "ref_count"):
        observed[name][is_covered] = depths[:, :CELLS].sum(1)
    tallied = alleles.observed(reference, contig, tallies, 0)
    in_tallies, in_rows = find_keys(tallied, wanted["key"]), find_keys(evidence.rows, wanted["key"])
    observed[in_tallies >= 0] = take(tallied, in_tallies[in_tallies >= 0])
    by_classes = np.append(needs_classes(evidence.rows), False)[in_rows]
    by_classes |= (in_rows >= 0) & (in_tallies < 0)
    observed[by_classes] = _from_classes(reference, contig, evidence, in_rows[by_classes])
    _note_loci(observed, evidence)
    return observed


def _from_classes(reference: Reference, contig: int, evidence: Evidence, chosen: Array) -> Array:
    bases = flanked(reference, contig, evidence.rows["position"][chosen], 1, 1)
    return from_classes(evidence, chosen, bases)


def _note_loci(observed: Array, evidence: Evidence) -> None:
    """Add what only the rows hold."""
    places = find_keys(evidence.rows, observed["key"])
    rows, has_row = take(evidence.rows, places[places >= 0]), places >= 0
    observed["mapping_quality"][has_row] = rows["mapping_quality"]
    observed["locus"][has_row] = rows["locus"]
    observed["is_unspanned"][has_row] = rows["is_unspanned"]
    observed["haplotypes"][has_row] = rows["carriers"] & rows["leaders"] * (
        rows["flags"] & REALIGNED > 0
    )
