"""How many copies of each position a sample has."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.contig_names import accession, plain_name
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.genome.regions import Regions, read_bed
from bcaller.native.jit import Array

SEXES = ("female", "male")
# The pseudoautosomal regions of X (Genome Reference Consortium, T2T Consortium), by its length.
_PSEUDOAUTOSOMAL = {
    155_270_560: ((60_000, 2_699_520), (154_931_043, 155_260_560)),  # GRCh37
    156_040_895: ((10_000, 2_781_479), (155_701_382, 156_030_895)),  # GRCh38
    154_259_566: ((0, 2_394_410), (153_925_834, 154_259_566)),  # T2T-CHM13
}
# In those builds. They tell X and Y under any name.
_LENGTHS = {"X": tuple(_PSEUDOAUTOSOMAL), "Y": (59_373_566, 57_227_415, 62_460_029)}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ploidy:
    """So many `copies`, except in the regions named for theirs."""

    copies: int
    sex: str | None
    organelle: int | None  # the contig
    haploid: Regions
    halved: Regions = field(default_factory=Regions)
    absent: Regions = field(default_factory=Regions)

    def at(self, contig: int, positions: Array) -> Array:
        copies = np.full(len(positions), self.copies)
        for regions, own in (
            (self.halved, max(self.copies // 2, 1)),
            (self.haploid, 1),
            (self.absent, 0),
        ):
            if regions:
                copies[regions.contains(contig, positions)] = own
        return copies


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
        contig = _find(reference, name)
        return Regions([] if contig is None else [(contig, 0, reference.lengths[contig])])

    haploid = whole("M")
    if haploid_regions:
        haploid |= read_bed(haploid_regions, reference)
    stated = _parse_sexes(sexes, samples)
    if stated:
        _check_sex_chromosomes(reference)
    plain = Ploidy(ploidy, None, _find(reference, "M"), haploid)
    by_sex = {None: plain, "female": replace(plain, sex="female", absent=whole("Y"))}
    if "male" in stated.values():
        shared = read_bed(pseudoautosomal, reference) if pseudoautosomal else _built_in(reference)
        by_sex["male"] = replace(plain, sex="male", halved=(whole("X") - shared) | whole("Y"))
    return [by_sex[stated.get(sample, stated.get(""))] for sample in samples]


def _find(reference: Reference, name: str) -> int | None:
    if (contig := reference.find(name)) is not None:
        return contig
    # Chromosome_X, or a pangenome's CHM13#0#chrX.
    spelling = re.compile(rf"(.*#)?(chr(omosome)?_?)?{name}", re.IGNORECASE)
    contigs = enumerate(zip(reference.names, reference.lengths, strict=True))
    lengths = _LENGTHS.get(name, ())
    found = (at for at, (own, length) in contigs if length in lengths or spelling.fullmatch(own))
    return next(found, None) if lengths else None


def _check_sex_chromosomes(reference: Reference) -> None:
    """A FASTA may lack X and Y. But among accessions that are unknown here, they may be hidden."""
    missing = [name for name in _LENGTHS if _find(reference, name) is None]
    names = [plain_name(name) for name in reference.names]
    if len(missing) == 2 and any(map(accession, names)) and not any(map(str.isdecimal, names)):
        raise InputError(
            "--sex",
            f"finds no X or Y among the contigs of {reference.path} ({examples(reference.names)})",
            "leave it out, and give any haploid parts with --haploid-regions",
        )
    if missing:
        log.warning("--sex finds no %s in %s", " or ".join(missing), reference.path)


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
    contig = _find(reference, "X")
    if contig is None:
        return Regions()
    if reference.lengths[contig] not in _PSEUDOAUTOSOMAL:
        log.warning("X is of no known build, so all of it is haploid in males; see --par")
    return Regions((contig, *part) for part in _PSEUDOAUTOSOMAL.get(reference.lengths[contig], ()))
