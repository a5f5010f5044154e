"""How far around a record `call` looks, for whoever cuts the genome into shards."""

from bcaller.count.schema import FLANK, GRID
from bcaller.formats.reference import Reference
from bcaller.formats.regions import Regions


def context(regions: Regions, reference: Reference) -> Regions:
    """The regions whose evidence decides the records in `regions`."""
    return regions.widened(reference, FLANK, GRID)
