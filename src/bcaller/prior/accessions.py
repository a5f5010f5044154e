"""Contigs that a source names by RefSeq accession, as dbSNP does for any species."""

from bcaller.formats.genome.contig_names import accession
from bcaller.formats.genome.reference import Reference


def our_name(name: str, length: int | None, reference: Reference) -> str:
    """An accession that the reference does not know is its one contig of that length."""
    is_unknown = accession(name).startswith("NC_") and reference.find(name) is None
    if is_unknown and length and reference.lengths.count(length) == 1:
        return reference.names[reference.lengths.index(length)]
    return name
