"""Evidence as a Parquet file (see docs/formats.md)."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bcaller import __version__
from bcaller.errors import InputError
from bcaller.evidence import schema
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import BLOCK, KINDS, ROW, Evidence
from bcaller.formats.genome.alleles import MAX_LENGTH, spell, vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.io.stored import refusing
from bcaller.formats.tables.text import Text, concat, where
from bcaller.formats.vcf.sites import Sites, merge_sites, parse_sites, spread
from bcaller.native.jit import Array

FORMAT, VERSION = "bcaller-counts", 1
_METADATA = b"bcaller"
_MIN_GROUP_ROWS = 8192  # small contigs share a row group, which keeps the footer small
_KINDS_OF_ROW = ("allele", "block", "request")
_BY_KIND = {
    f"{side}_{kind}": (f"{side}_counts", at)
    for side in ("ref", "alt")
    for at, kind in enumerate(KINDS)
}
_SCALARS = [name for name in ROW.names or () if name != "pairs" and not ROW[name].shape]
_LIKELIHOODS = ("likelihoods", "robust_likelihoods")
_SCHEMA = pa.schema(
    [
        *((name, pa.large_string()) for name in ("kind", "contig")),
        *((name, pa.int32()) for name in ("pos", "end")),
        *((name, pa.large_string()) for name in ("id", "ref", "alt")),
        ("owned", pa.bool_()),
        *((name, pa.int32()) for name in (*_BY_KIND, "confidence")),
        *((name, pa.large_list(pa.float32())) for name in _LIKELIHOODS),
        *((name, pa.from_numpy_dtype(ROW[name])) for name in _SCALARS),
    ]
)


@dataclass(frozen=True)
class Provenance:
    """What a counts file was made from, and how."""

    profile: Profile
    owned: Regions
    rule: str  # which alleles have rows: see `count.run.RULES`
    prior: str | None  # its identity
    requested: bool
    discovered: bool = False  # the requests are `bcaller alleles`' list, not a user's


def arrow_strings(text: Text) -> Any:
    packed = concat(text)
    offsets = pa.py_buffer(np.concatenate([[0], packed.ends]))
    return pa.LargeStringArray.from_buffers(len(text), offsets, pa.py_buffer(packed.data))


def _text(column: Any) -> Text:
    strings = column.combine_chunks()
    _, offsets, data = strings.buffers()
    edges = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    return Text(np.frombuffer(data, np.uint8).copy(), edges[:-1].copy(), edges[1:].copy())


def _locus_sizes(rows: Array) -> Array:
    """How many likelihoods each row holds: all of its locus's if it is the first, else none."""
    haplotypes = rows["haplotypes"].astype(np.int64)
    return haplotypes * (haplotypes + 1) // 2 * (rows["key"] == rows["locus"])


def tabulate(
    reference: Reference, contig: int, evidence: Evidence, requests: Sites, owned: Regions
) -> list[Any]:
    """One Arrow table for each of _KINDS_OF_ROW."""
    rows, likelihoods, blocks = evidence
    sizes = _locus_sizes(rows)
    costs, offsets = (
        likelihoods[spread(rows["pairs"], sizes)],
        np.concatenate([[0], np.cumsum(sizes)]),
    )
    refs, alts = spell(reference, contig, rows)
    alleles = {
        "pos": vcf_positions(rows) + 1,
        "ref": arrow_strings(refs),
        "alt": arrow_strings(alts),
    }
    alleles |= {name: rows[name] for name in _SCALARS}
    alleles |= {name: rows[field][:, at] for name, (field, at) in _BY_KIND.items()}
    for at, name in enumerate(_LIKELIHOODS):
        alleles[name] = pa.LargeListArray.from_arrays(offsets, np.ascontiguousarray(costs[:, at]))
    covered = {"pos": blocks["start"] + 1} | {
        name: blocks[name] for name in ("end", "depth", "confidence")
    }
    asked = {
        "pos": requests.positions + 1,
        "id": arrow_strings(requests.ids),
        "ref": arrow_strings(requests.refs),
    }
    asked["alt"] = arrow_strings(requests.alts.join(requests.sizes, ","))
    tables = []
    for kind, columns in zip(_KINDS_OF_ROW, (alleles, covered, asked), strict=True):
        columns["owned"] = owned.contains(contig, columns["pos"] - 1)
        tables.append(arrow_table(_SCHEMA, kind, reference.names[contig], columns))
    return tables


def arrow_table(layout: Any, kind: str, contig_name: str, columns: dict[str, Any]) -> Any:
    """Rows of one kind. The columns that are not given are null."""
    every = np.ones(len(columns["pos"]), np.bool_)
    columns["kind"] = arrow_strings(where(every, kind, ""))
    columns["contig"] = arrow_strings(where(every, contig_name, ""))
    arrays = [
        pa.array(columns[field.name], field.type)
        if field.name in columns
        else pa.nulls(len(every), field.type)
        for field in layout
    ]
    return pa.Table.from_arrays(arrays, schema=layout)


class CountsWriter:
    def __init__(
        self, path: Path, reference: Reference, provenance: Provenance, layout: Any = _SCHEMA
    ) -> None:
        self._reference, self._provenance = reference, provenance
        self._writer = pq.ParquetWriter(
            path,
            layout,
            compression="zstd",
            use_dictionary=["kind", "contig"],
            write_statistics=["contig", "pos"],
            write_page_checksum=True,
            store_schema=False,
        )
        self._pending: list[Any] = []
        # contig, start, end, row group, first row, rows of each kind
        self._pieces: list[list[int]] = []
        self._groups = self._pending_rows = 0

    def add(self, span: Span, tables: list[Any]) -> None:
        sizes = [len(table) for table in tables]
        if any(sizes):
            self._pieces.append([*span, self._groups, self._pending_rows, *sizes])
            self._pending += [table for table in tables if len(table)]
            self._pending_rows += sum(sizes)
        if self._pending_rows >= _MIN_GROUP_ROWS:
            self._flush()

    def _flush(self) -> None:
        if rows := self._pending_rows:
            self._writer.write_table(pa.concat_tables(self._pending), row_group_size=rows)
            self._pending, self._pending_rows, self._groups = [], 0, self._groups + 1

    def finish(self, fates: dict[str, int], depth: int, bases: int) -> None:
        """`depth` is summed over the targets, which have so many `bases` that are not N."""
        self._flush()
        reference, provenance = self._reference, self._provenance
        metadata = {
            "format": FORMAT,
            "version": VERSION,
            "bcaller": __version__,
            "contigs": dict(zip(reference.names, reference.lengths, strict=True)),
            "regions": provenance.owned.table().tolist(),
            "profile": provenance.profile.to_json(),
            "rule": provenance.rule,
            "prior": provenance.prior,
            "requested": provenance.requested,
            "discovered": provenance.discovered,
            "reads": fates,
            "depth": {"sum": depth, "bases": bases},
            "pieces": self._pieces,
        }
        self._writer.add_key_value_metadata({_METADATA: json.dumps(metadata)})

    def close(self) -> None:
        self._writer.close()


class CountsFile:
    """Safe to share among threads. It holds no file open, so a cohort can have thousands."""

    def __init__(self, path: Path, reference: Reference) -> None:
        self.path, self._reference = path, reference
        with self.reading():
            stored = json.loads(pq.read_metadata(path).metadata[_METADATA])
            if stored["version"] > VERSION:
                raise InputError(
                    path, "was written by a newer BCaller", "upgrade BCaller, or count again"
                )
            numbers = reference.match(stored["contigs"], path)
            ours = np.array([numbers.get(name, -1) for name in stored["contigs"]])
            regions = np.array(stored["regions"], np.int64).reshape(-1, 3)
            if absent := sorted(set(regions[ours[regions[:, 0]] < 0, 0].tolist())):
                raise reference.mismatch([list(stored["contigs"])[each] for each in absent], path)
            regions[:, 0] = ours[regions[:, 0]]
            self.provenance = Provenance(
                Profile.from_json(stored["profile"], path),
                Regions(regions),
                stored["rule"],
                stored["prior"],
                stored["requested"],
                stored.get("discovered", False),
            )
            self.fates: dict[str, int] = stored["reads"]
            self._pieces = defaultdict(list)
            for contig, *piece in stored["pieces"]:
                self._pieces[int(ours[contig])].append(piece)
            self.contigs = sorted(self._pieces)  # those with any row

    def evidence(self, regions: Regions) -> Evidence:
        """The loci and blocks that begin in `regions`, which lie on one contig."""
        (span,) = regions.cells(1 << 31)
        with self.reading():
            parts = [self._evidence(span.contig, *tables[:2]) for tables in self.tables(span)]
        return schema.concatenate(parts).within(regions)

    def requests(self, span: Span) -> Sites:
        parts = []
        with self.reading():
            for _, _, table in self.tables(span):
                positions = table["pos"].to_numpy().astype(np.int64) - 1
                ids, refs, alts = (
                    _text(table[name].cast(pa.large_string())) for name in ("id", "ref", "alt")
                )
                parts.append(
                    parse_sites(
                        self._reference, span.contig, positions, (ids, refs, alts), self.path
                    )
                )
        return merge_sites(parts).between(span.start, span.end)

    def tables(self, span: Span) -> Iterator[list[Any]]:
        """For each piece that touches the span, a table of each kind of row."""
        for start, end, group, first, *sizes in self._pieces.get(span.contig, ()):
            if start < span.end and span.start < end:
                table, firsts = _row_group(self, group), first + np.cumsum([0, *sizes[:-1]])
                yield [table.slice(*part) for part in zip(firsts, sizes, strict=True)]

    def _evidence(self, contig: int, alleles: Any, covered: Any) -> Evidence:
        rows, blocks = np.zeros(len(alleles), ROW), np.empty(len(covered), BLOCK)
        for name in _SCALARS:
            rows[name] = alleles[name].to_numpy()
        for name, (field, at) in _BY_KIND.items():
            rows[field][:, at] = alleles[name].to_numpy()
        sizes = _locus_sizes(rows)
        rows["pairs"] = np.maximum.accumulate((np.cumsum(sizes) - sizes) * (sizes > 0))
        costs = [alleles[name].combine_chunks().flatten().to_numpy() for name in _LIKELIHOODS]
        blocks["start"] = covered["pos"].to_numpy() - 1
        for name in ("end", "depth", "confidence"):
            blocks[name] = covered[name].to_numpy()
        leaders = np.maximum.accumulate(np.arange(len(rows)) * (sizes > 0))
        if not (  # kernels index by these unchecked
            len(costs[0]) == len(costs[1]) == sizes.sum()
            and all((rows[name] == rows[name][leaders]).all() for name in ("locus", "haplotypes"))
            and (sizes[leaders] * np.sign(rows["haplotypes"]) > 0).all()
            and max(rows[name].max(initial=0) for name in ("haplotypes", "deleted", "inserted"))
            <= MAX_LENGTH
            and rows["artefact"].max(initial=0) < len(schema.ARTEFACTS)
        ):
            raise ValueError
        self.check_bases(contig, rows[:: len(rows) // 8 + 1], alleles["ref"][:: len(rows) // 8 + 1])
        return Evidence(rows, np.column_stack(costs), blocks)

    def check_bases(self, contig: int, rows: Array, refs: Any) -> None:
        for index, stored in enumerate(refs.to_pylist()):
            if spell(self._reference, contig, rows[index : index + 1])[0].string(0) != stored:
                raise InputError(
                    self.path,
                    f"was counted on another sequence than {self._reference.path}",
                    "give that FASTA",
                )

    def reading(self) -> AbstractContextManager[None]:
        cause = "is not a BCaller counts file, or is corrupt"
        fault = InputError(self.path, cause, "make it again with `bcaller count`")
        return refusing(fault, IndexError, TypeError, ValueError, pa.ArrowException)


@functools.lru_cache(maxsize=4)
def _row_group(file: CountsFile, group: int) -> Any:
    with pq.ParquetFile(file.path, page_checksum_verification=True) as parquet:
        unread = ("kind", "contig", "owned")
        names = [name for name in parquet.schema_arrow.names if name not in unread]
        return parquet.read_row_group(group, names, use_threads=False)
