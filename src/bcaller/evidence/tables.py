"""Evidence as Arrow tables, one for each kind of row, and back (see docs/formats.md)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import (
    ALLELE_FIELDS,
    MAX_DELETED,
    MAX_INSERTED,
    MORE_WORDS,
    SHORT_LENGTH,
    spell,
    vcf_positions,
)
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text, concat, where
from bcaller.formats.vcf.sites import Sites, spread
from bcaller.haplotypes.rows import CLASS, MAX_HAPLOTYPES, MIGRATED, ROW
from bcaller.native.jit import Array
from bcaller.pileup.alignments import KINDS
from bcaller.pileup.blocks import BLOCK
from bcaller.pileup.error_model import MAX_FRAGMENT_COST
from bcaller.pileup.tallies import (
    ALLELE_NOTES,
    CELLS,
    DELETED,
    INDEL,
    STRATA,
    PackedTallies,
    pack,
    unpack,
)

Tables = Mapping[str, Any]  # by kind of row
Columns = dict[str, Any]

KINDS_OF_ROW = ("allele", "block", "request", "column", "indel")
BY_KIND = {
    f"{side}_{kind}": (f"{side}_counts", at)
    for side in ("ref", "alt")
    for at, kind in enumerate(KINDS)
}
_IN_MEMORY = ("classes", "first_class", "first_cost", "first_vote", "votes", "artefact")
SCALARS = [name for name in ROW.names or () if name not in _IN_MEMORY and not ROW[name].shape]
OF_ASSEMBLY = ("misfits", "span", "read_length", "is_unspanned")  # a file may lack these
_INDEL_SCALARS = [name for name, _ in (*ALLELE_FIELDS, *ALLELE_NOTES) if not INDEL[name].shape]
_BY_BASE = [f"{base.lower()}_count" for base in BASES[:4]]
_LENGTHS = ("deleted", "inserted", "repeat_length")  # the format does not limit these
_LONGEST = {"deleted": MAX_DELETED, "inserted": MAX_INSERTED}
SCHEMA = pa.schema(
    [
        *((name, pa.large_string()) for name in ("kind", "contig")),
        *((name, pa.int32()) for name in ("pos", "end")),
        *((name, pa.large_string()) for name in ("id", "ref", "alt")),
        ("owned", pa.bool_()),
        *((name, pa.int32()) for name in (*BY_KIND, "confidence", *_BY_BASE, "alt_count")),
        ("more_bases", pa.large_list(pa.uint64())),
        ("class_counts", pa.large_list(pa.int32())),
        ("class_traits", pa.large_list(pa.uint32())),
        ("class_costs", pa.large_list(pa.uint8())),
        ("slots", pa.large_list(pa.uint8())),
        ("counts", pa.large_list(pa.int32())),
        *(
            (name, pa.int32() if name in _LENGTHS else pa.from_numpy_dtype(ROW[name]))
            for name in SCALARS
        ),
    ]
)


def _strings(text: Text) -> Any:
    packed = concat(text)
    offsets = pa.py_buffer(np.concatenate([[0], packed.ends]))
    return pa.LargeStringArray.from_buffers(len(text), offsets, pa.py_buffer(packed.data))


def text_of(column: Any) -> Text:
    strings = column.cast(pa.large_string()).combine_chunks()
    _, offsets, data = strings.buffers()
    edges = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    return Text(np.frombuffer(data, np.uint8).copy(), edges[:-1].copy(), edges[1:].copy())


def _lists(sizes: Array, values: Array) -> Any:
    return pa.LargeListArray.from_arrays(np.r_[0, np.cumsum(sizes)], np.ascontiguousarray(values))


def lists_of(column: Any) -> tuple[Array, Array]:
    """Each row's size, and all the values."""
    lists = column.combine_chunks()
    return np.diff(lists.offsets.to_numpy()).astype(np.int64), lists.flatten().to_numpy().copy()


def _spelled(reference: Reference, contig: int, alleles: Array) -> Columns:
    refs, alts = map(_strings, spell(reference, contig, alleles))
    return {"pos": vcf_positions(alleles) + 1, "ref": refs, "alt": alts}


def _allele_columns(reference: Reference, contig: int, evidence: Evidence) -> Columns:
    rows = evidence.rows
    sizes = rows["classes"].astype(np.int64) * (rows["key"] == rows["locus"])
    classes, cost_sizes = spread(rows["first_class"], sizes), sizes * rows["haplotypes"]
    columns = _spelled(reference, contig, rows) | {name: rows[name] for name in SCALARS}
    columns |= {name: rows[field][:, at] for name, (field, at) in BY_KIND.items()}
    is_long = rows["inserted"] > SHORT_LENGTH
    return columns | {
        "more_bases": _lists(is_long * MORE_WORDS, rows["more_bases"][is_long].ravel()),
        "class_counts": _lists(sizes, evidence.classes["count"][classes]),
        "class_traits": _lists(sizes, evidence.classes["traits"][classes]),
        "class_costs": _lists(cost_sizes, evidence.costs[spread(rows["first_cost"], cost_sizes)]),
    }


def _column_columns(reference: Reference, contig: int, tallies: PackedTallies) -> Columns:
    positions, sizes, slots, counts, _ = tallies
    if not len(positions):
        return {"pos": positions}
    bases = reference.fetch(contig, int(positions[0]), int(positions[-1]) + 1)
    strata, places = slots >> 2, np.repeat(np.arange(len(sizes)) * 4, sizes) + (slots & 3)
    signs = (strata < CELLS).astype(np.int8) - (strata == DELETED)
    by_base = np.bincount(places, counts * signs, 4 * len(sizes)).astype(np.int32).reshape(-1, 4)
    return dict(zip(_BY_BASE, by_base.T, strict=True)) | {
        "pos": positions + 1,
        "ref": _strings(Text.of(BASES)[bases[positions - positions[0]]]),
        "depth": tallies.depths(),
        "slots": _lists(sizes, slots),
        "counts": _lists(sizes, counts),
    }


def _indel_columns(reference: Reference, contig: int, indels: Array) -> Columns:
    if not len(indels):
        return {"pos": indels["position"]}
    sizes, slots, counts = pack(np.ascontiguousarray(indels["counts"]))
    columns = _spelled(reference, contig, indels) | {name: indels[name] for name in _INDEL_SCALARS}
    return columns | {
        "depth": indels["counts"][:, :CELLS].sum((1, 2)),
        "alt_count": indels["counts"][:, :CELLS, 1].sum(1),
        "slots": _lists(sizes, slots),
        "counts": _lists(sizes, counts),
    }


def tabulate(
    reference: Reference, contig: int, evidence: Evidence, requests: Sites, owned: Regions
) -> list[Any]:
    """A table for each of KINDS_OF_ROW. The columns that a kind lacks are null."""
    blocks = evidence.blocks
    kinds = (
        _allele_columns(reference, contig, evidence),
        {"pos": blocks["start"] + 1} | {key: blocks[key] for key in ("end", "depth", "confidence")},
        {
            "pos": requests.positions + 1,
            "id": _strings(requests.ids),
            "ref": _strings(requests.refs),
            "alt": _strings(requests.alts.join(requests.sizes, ",")),
        },
        _column_columns(reference, contig, evidence.tallies),
        _indel_columns(reference, contig, evidence.tallies.indels),
    )
    tables = []
    for kind, columns in zip(KINDS_OF_ROW, kinds, strict=True):
        every = np.ones(len(columns["pos"]), np.bool_)
        columns["kind"] = _strings(where(every, kind, ""))
        columns["contig"] = _strings(where(every, reference.names[contig], ""))
        columns["owned"] = owned.contains(contig, columns["pos"] - 1)
        arrays = [
            pa.array(columns[field.name], field.type)
            if field.name in columns
            else pa.nulls(len(every), field.type)
            for field in SCHEMA
        ]
        tables.append(pa.Table.from_arrays(arrays, schema=SCHEMA))
    return tables


# Kernels index by what is read here unchecked, so anything unsound raises ValueError.


def require(*conditions: Any) -> None:
    if not all(np.all(each) for each in conditions):
        raise ValueError


def _records(table: Any, dtype: Any, names: list[str]) -> Array:
    records = np.zeros(len(table), dtype)
    for name in names:
        values = table[name].to_numpy()
        records[name] = values
        require(name not in _LONGEST or (values >= 0) & (values <= _LONGEST[name]))
    return records


def rows_of(table: Any, names: list[str]) -> tuple[Array, Array]:
    """Alleles' rows with these of their SCALARS, and for each the first row of its locus."""
    rows = _records(table, ROW, names)
    for name, (field, at) in BY_KIND.items():
        rows[field][:, at] = table[name].to_numpy()
    firsts = np.maximum.accumulate(np.arange(len(rows)) * (rows["key"] == rows["locus"]))
    require(
        rows["key"][firsts] == rows["locus"],
        np.arange(len(rows)) - firsts < MAX_HAPLOTYPES,
        rows["haplotypes"][firsts] == rows["haplotypes"],
        (rows["haplotypes"] > 0) & (rows["haplotypes"] <= MAX_HAPLOTYPES),
    )
    return rows, firsts


def loci_of(table: Any) -> Evidence:
    names = [name for name in SCALARS if name not in OF_ASSEMBLY or name in table.column_names]
    rows, firsts = rows_of(table, names)
    (sizes, counts), (_, traits), (cost_sizes, costs) = (
        lists_of(table[f"class_{name}"]) for name in ("counts", "traits", "costs")
    )
    require(
        len(traits) == len(counts),
        counts > 0,
        (rows["span"] >= 0) & (rows["read_length"] >= 0),
        cost_sizes == sizes * rows["haplotypes"],
        costs <= MAX_FRAGMENT_COST,
        rows["flags"] & MIGRATED == 0,
        rows["leaders"] >> (rows["haplotypes"] - 1).astype(np.uint64) <= 1,
    )
    if (is_long := rows["inserted"] > SHORT_LENGTH).any():
        rows["more_bases"][is_long] = lists_of(table["more_bases"])[1].reshape(-1, MORE_WORDS)
    classes = np.empty(len(counts), CLASS)
    classes["count"], classes["traits"] = counts, traits
    rows["classes"], rows["first_class"] = sizes[firsts], (np.cumsum(sizes) - sizes)[firsts]
    rows["first_cost"] = (np.cumsum(cost_sizes) - cost_sizes)[firsts]
    return Evidence(rows, classes, costs)


def blocks_of(table: Any) -> Array:
    blocks = _records(table, BLOCK, ["end", "depth", "confidence"])
    blocks["start"] = table["pos"].to_numpy() - 1
    return blocks


def _packed(table: Any, sides: int) -> tuple[Array, Array, Array]:
    (sizes, slots), (count_sizes, counts) = lists_of(table["slots"]), lists_of(table["counts"])
    require(sizes == count_sizes, slots < STRATA * sides, counts >= 0)
    return sizes, slots, counts


def tallies_of(columns: Any, gaps: Any) -> PackedTallies:
    indels = _records(gaps, INDEL, _INDEL_SCALARS)
    require(indels["inserted"] <= SHORT_LENGTH)
    indels["counts"] = unpack(*_packed(gaps, 2), 2)
    positions = columns["pos"].to_numpy().astype(np.int64) - 1
    return PackedTallies(positions, *_packed(columns, 4), indels)
