"""Checks of a run's VCFs that no shard can make, since each reads only its own contigs."""

from collections.abc import Sequence
from pathlib import Path

from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.vcf.reader import VcfReader


def check_population(paths: Sequence[Path], reference: Reference) -> None:
    """Refuse files whose records all lie on contigs that the reference lacks."""
    foreign: dict[str, None] = {}
    for path in paths:
        for name in _contigs_with_records(path):
            if reference.find(name) is not None:
                return
            foreign[name] = None
    if foreign:
        raise reference.mismatch(foreign, examples(map(str, paths)))


def check_alleles(path: Path, reference: Reference) -> None:
    """Refuse a list with records that would be in no shard."""
    if foreign := [name for name in _contigs_with_records(path) if reference.find(name) is None]:
        raise reference.mismatch(foreign, path)


def _contigs_with_records(path: Path) -> list[str]:
    reader = VcfReader(path)
    return reader.indexed_contigs() or list(
        dict.fromkeys(records.contig for records in reader.records(genotypes=False))
    )
