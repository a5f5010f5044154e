"""Tallies as the rows of a counts file (see docs/formats.md)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from bcaller.evidence.storage import CountsFile, arrow_strings, arrow_table
from bcaller.formats.genome.alleles import ALLELE_FIELDS, MAX_LENGTH, spell, vcf_positions
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.tables.text import Text
from bcaller.models.fraction.alleles import flanked
from bcaller.native.jit import Array
from bcaller.pileup.tallies import ALLELE_NOTES, CELLS, DELETED, INDEL, STRATA, Tallies

_SCALARS = [name for name, _ in (*ALLELE_FIELDS, *ALLELE_NOTES)]
_BY_BASE = [f"{base.lower()}_count" for base in BASES[:4]]
SCHEMA = pa.schema(
    [
        *((name, pa.large_string()) for name in ("kind", "contig")),
        ("pos", pa.int32()),
        *((name, pa.large_string()) for name in ("ref", "alt")),
        *((name, pa.int32()) for name in ("depth", *_BY_BASE, "alt_count")),
        ("slots", pa.large_list(pa.uint8())),
        ("counts", pa.large_list(pa.int32())),
        *((name, pa.from_numpy_dtype(INDEL[name])) for name in _SCALARS),
    ]
)


def _sparse(counts: Array) -> dict[str, Any]:
    flat = counts.reshape(-1, STRATA * counts.shape[2])
    rows, slots = np.nonzero(flat)
    offsets = np.searchsorted(rows, np.arange(len(flat) + 1))
    return {
        "depth": counts[:, :CELLS].sum((1, 2)),
        "slots": pa.LargeListArray.from_arrays(offsets, slots.astype(np.uint8)),
        "counts": pa.LargeListArray.from_arrays(offsets, flat[rows, slots]),
    }


def _dense(table: Any, width: int) -> Array:
    slots, counts = (table[name].combine_chunks() for name in ("slots", "counts"))
    rows = np.repeat(np.arange(len(table)), np.diff(slots.offsets.to_numpy()))
    flat = np.zeros((len(table), STRATA * width), np.int32)
    flat[rows, slots.flatten().to_numpy()] = counts.flatten().to_numpy()
    if flat.min(initial=0) < 0:
        raise ValueError
    return flat.reshape(-1, STRATA, width)


def tabulate(reference: Reference, tallies: Tallies) -> tuple[Span, list[Any]]:
    """Where the tallies lie, and a table of their columns and one of their indels."""
    contig, positions, bases, indels = tallies
    letters = Text.of(BASES)[flanked(reference, tallies, 0, 0)[:, 0]]
    columns = {"pos": positions + 1, "ref": arrow_strings(letters)} | _sparse(bases)
    columns |= dict(zip(_BY_BASE, (bases[:, :CELLS].sum(1) - bases[:, DELETED]).T, strict=True))
    refs, alts = map(arrow_strings, spell(reference, contig, indels))
    gaps = {"pos": vcf_positions(indels) + 1, "ref": refs, "alt": alts} | _sparse(indels["counts"])
    gaps |= {name: indels[name] for name in _SCALARS}
    gaps["alt_count"] = indels["counts"][:, :CELLS, 1].sum(1)
    places = np.r_[columns["pos"], gaps["pos"]]
    name = reference.names[contig]
    return Span(contig, int(places.min(initial=1 << 31)) - 1, int(places.max(initial=0))), [
        arrow_table(SCHEMA, "column", name, columns),
        arrow_table(SCHEMA, "indel", name, gaps),
    ]


def stored_tallies(file: CountsFile, regions: Regions) -> Iterator[Tallies]:
    """Of regions on one contig, in order."""
    (span,) = regions.cells(1 << 31)
    with file.reading():
        for columns, gaps in file.tables(span):
            indels = np.zeros(len(gaps), INDEL)
            for name in _SCALARS:
                indels[name] = gaps[name].to_numpy()
            indels["counts"] = _dense(gaps, 2)
            if max(indels[name].max(initial=0) for name in ("deleted", "inserted")) > MAX_LENGTH:
                raise ValueError
            positions = columns["pos"].to_numpy().astype(np.int64) - 1
            some = slice(None, None, len(positions) // 8 + 1)
            bases = np.zeros(len(positions[some]), INDEL)
            bases["position"], bases["deleted"], bases["inserted"] = positions[some], 1, 1
            file.check_bases(span.contig, bases, columns["ref"][some])
            yield Tallies(span.contig, positions, _dense(columns, 4), indels).within(regions)
