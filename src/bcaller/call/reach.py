"""How far around a record `call` looks, for whoever cuts the genome into shards."""

from bcaller.evidence.schema import with_flanks
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions


def context(regions: Regions, reference: Reference) -> Regions:
    """The regions whose counts `call` needs for the records in `regions`.

    Counts made with a haplotype prior carry its wider context with them.
    """
    return with_flanks(regions, reference)
