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
from bcaller.evidence import schema, tables
from bcaller.evidence.migration import migrate_footer, migrate_loci
from bcaller.evidence.profile import Profile
from bcaller.evidence.schema import Evidence
from bcaller.evidence.tables import KINDS_OF_ROW, Tables
from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.formats.io.stored import refusing
from bcaller.formats.vcf.sites import Sites, merge_sites, parse_sites

FORMAT, VERSION = "bcaller-counts", 2
_METADATA = b"bcaller"
_MIN_GROUP_ROWS = 8192  # small contigs share a row group, which keeps the footer small
_ROWS_COMPARED = 8  # of each piece, with the FASTA


@dataclass(frozen=True)
class Provenance:
    """What a counts file was made from, and how."""

    profile: Profile
    owned: Regions
    rule: str  # as in `Needs`
    share: float  # as in `Search`
    prior: str | None  # its identity
    requested: bool
    discovered: bool  # the requests are `bcaller alleles`' list, not a user's
    version: int = VERSION


class CountsWriter:
    def __init__(self, path: Path, reference: Reference, provenance: Provenance) -> None:
        self._reference, self._provenance = reference, provenance
        self._writer = pq.ParquetWriter(
            path,
            tables.SCHEMA,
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

    def add(self, span: Span, piece: list[Any]) -> None:
        """`piece` is from `tables.tabulate`."""
        sizes = [len(table) for table in piece]
        if any(sizes):
            self._pieces.append([*span, self._groups, self._pending_rows, *sizes])
            self._pending += [table for table in piece if len(table)]
            self._pending_rows += sum(sizes)
        if self._pending_rows >= _MIN_GROUP_ROWS:
            self._flush()

    def _flush(self) -> None:
        if rows := self._pending_rows:
            self._writer.write_table(pa.concat_tables(self._pending), row_group_size=rows)
            self._pending, self._pending_rows, self._groups = [], 0, self._groups + 1

    def finish(self, outcomes: dict[str, int], depth: int, bases: int) -> None:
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
            "share": provenance.share,
            "prior": provenance.prior,
            "requested": provenance.requested,
            "discovered": provenance.discovered,
            "reads": outcomes,
            "depth": {"sum": depth, "bases": bases},
            "kinds": KINDS_OF_ROW,
            "pieces": self._pieces,
        }
        self._writer.add_key_value_metadata({_METADATA: json.dumps(metadata)})

    def close(self) -> None:
        self._writer.close()


class CountsFile:
    """Safe to share among threads. It holds no file open, so a cohort can have thousands."""

    def __init__(self, path: Path, reference: Reference) -> None:
        self.path, self._reference = path, reference
        with self._reading():
            footer = pq.read_metadata(path)
            stored = json.loads(footer.metadata[_METADATA])
            if stored["version"] > VERSION:
                raise InputError(
                    path, "was written by a newer BCaller", "upgrade BCaller, or count again"
                )
            self._loci_of = tables.loci_of
            if stored["version"] == 1:
                stored = migrate_footer(stored, footer.schema.to_arrow_schema().names)
                self._loci_of = migrate_loci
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
                float(stored["share"]),
                stored["prior"],
                stored["requested"],
                stored["discovered"],
                stored["version"],
            )
            self.outcomes: dict[str, int] = stored["reads"]
            self.kinds: list[str] = stored["kinds"]
            self._pieces = defaultdict(list)
            for contig, *piece in stored["pieces"]:
                self._pieces[int(ours[contig])].append(piece)
            self.contigs = sorted(self._pieces)  # those with any row

    def evidence(self, regions: Regions) -> Evidence:
        """All that begins in `regions`, which lie on one contig."""
        span = regions.span
        with self._reading():
            parts = [self._evidence(span.contig, piece) for piece in self._tables(span)]
        return schema.concatenate([part.within(regions) for part in parts])

    def requests(self, span: Span) -> Sites:
        parts = []
        with self._reading():
            for table in (piece["request"] for piece in self._tables(span)):
                positions = table["pos"].to_numpy().astype(np.int64) - 1
                ids, refs, alts = (tables.text_of(table[name]) for name in ("id", "ref", "alt"))
                columns = (ids, refs, alts)
                parts.append(
                    parse_sites(self._reference, span.contig, positions, columns, self.path)
                )
        return merge_sites(parts).between(span.start, span.end)

    def _tables(self, span: Span) -> Iterator[Tables]:
        """For each piece that touches the span."""
        for start, end, group, first, *sizes in self._pieces.get(span.contig, ()):
            if start < span.end and span.start < end:
                table, firsts = _row_group(self, group), first + np.cumsum([0, *sizes[:-1]])
                parts = zip(self.kinds, firsts, sizes, strict=True)
                yield {kind: table.slice(row, size) for kind, row, size in parts}

    def _evidence(self, contig: int, piece: Tables) -> Evidence:
        evidence, filled = Evidence(), {kind for kind, table in piece.items() if len(table)}
        for kind in filled & {"allele", "column"}:
            self._check_bases(contig, piece[kind])
        if "allele" in filled:
            evidence = self._loci_of(piece["allele"])
        if "block" in filled:
            evidence = evidence._replace(blocks=tables.blocks_of(piece["block"]))
        if filled & {"column", "indel"}:
            evidence = evidence._replace(tallies=tables.tallies_of(piece["column"], piece["indel"]))
        return evidence

    def _check_bases(self, contig: int, table: Any) -> None:
        for row in range(0, len(table), len(table) // _ROWS_COMPARED + 1):
            start, stored = table["pos"][row].as_py() - 1, table["ref"][row].as_py()
            bases = self._reference.fetch(contig, start, start + len(stored))
            if "".join(BASES[base] for base in bases) != stored:
                raise InputError(
                    self.path,
                    f"was counted on another sequence than {self._reference.path}",
                    "give that FASTA",
                )

    def _reading(self) -> AbstractContextManager[None]:
        cause = "is not a BCaller counts file, or is corrupt"
        fault = InputError(self.path, cause, "make it again with `bcaller count`")
        return refusing(fault, IndexError, TypeError, ValueError, pa.ArrowException)


@functools.lru_cache(maxsize=4)
def _row_group(file: CountsFile, group: int) -> Any:
    with pq.ParquetFile(file.path, page_checksum_verification=True) as parquet:
        unread = ("kind", "contig", "owned")
        names = [name for name in parquet.schema_arrow.names if name not in unread]
        return parquet.read_row_group(group, names, use_threads=False)
