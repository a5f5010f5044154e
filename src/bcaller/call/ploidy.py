"""How many copies of each position a sample has."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.reference import Reference
from bcaller.formats.regions import Regions, read_bed
from bcaller.jit import Array

SEXES = ("female", "male")
# The pseudoautosomal regions of X (Genome Reference Consortium), by the length of X.
_PSEUDOAUTOSOMAL = {
    155_270_560: ((60_000, 2_699_520), (154_931_043, 155_260_560)),  # GRCh37
    156_040_895: ((10_000, 2_781_479), (155_701_382, 156_030_895)),  # GRCh38
}

log = logging.getLogger(__name__)


class Ploidy:
    """Two copies, except in the `haploid` and `absent` regions."""

    def __init__(self, haploid: Regions, absent: Regions) -> None:
        self.haploid, self.absent = haploid, absent

    def at(self, contig: int, positions: Array) -> Array:
        copies = 2 - self.haploid.contains(contig, positions).astype(np.int64)
        return copies * ~self.absent.contains(contig, positions)


def sample_ploidies(
    reference: Reference,
    samples: Sequence[str],
    ploidy: int,
    sexes: Sequence[str],
    pseudoautosomal: Path | None,
    haploid_regions: Path | None,
) -> list[Ploidy]:
    """Each of `sexes` is a sex, for all samples, or SAMPLE=SEX."""

    def whole(name: str) -> Regions:
        contig = reference.find(name)
        return Regions([] if contig is None else [(contig, 0, reference.lengths[contig])])

    haploid = Regions.whole(reference) if ploidy == 1 else whole("chrM")
    if haploid_regions:
        haploid |= read_bed(haploid_regions, reference)
    stated = _parse_sexes(sexes, samples)
    by_sex = {None: Ploidy(haploid, Regions()), "female": Ploidy(haploid, whole("chrY"))}
    if "male" in stated.values():
        shared = read_bed(pseudoautosomal, reference) if pseudoautosomal else _built_in(reference)
        by_sex["male"] = Ploidy(haploid | (whole("chrX") - shared) | whole("chrY"), Regions())
    return [by_sex[stated.get(sample, stated.get(""))] for sample in samples]


def _parse_sexes(sexes: Sequence[str], samples: Sequence[str]) -> dict[str, str]:
    stated = {}
    for entry in sexes:
        sample, _, sex = entry.rpartition("=")
        if sex.lower() not in SEXES:
            raise InputError(
                f"--sex {entry}",
                "is neither female nor male",
                "for other karyotypes use --haploid-regions",
            )
        if sample and sample not in samples:
            raise InputError(f"--sex {entry}", "names no sample of the input", "check its spelling")
        stated[sample] = sex.lower()
    return stated


def _built_in(reference: Reference) -> Regions:
    contig = reference.find("chrX")
    if contig is None:
        return Regions()
    if reference.lengths[contig] not in _PSEUDOAUTOSOMAL:
        log.warning("X is not GRCh37's or GRCh38's, so all of it is haploid in males; see --par")
    return Regions((contig, *part) for part in _PSEUDOAUTOSOMAL.get(reference.lengths[contig], ()))
