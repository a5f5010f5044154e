"""Sorted alleles with columns of their own, in one HDF5 group, read by region."""

from collections.abc import Mapping
from functools import cached_property

import h5py
import numpy as np

from bcaller.formats.genome.alleles import (
    ALLELE,
    MAX_DELETED,
    MAX_INSERTED,
    MORE_WORDS,
    SHORT_LENGTH,
)
from bcaller.native.jit import Array
from bcaller.prior.columns import ColumnReader, ColumnWriter

CHUNK_ROWS = 1 << 14
_ALLELE_COLUMNS = {
    "position": "<i4",
    "code": "<u4",  # the low half of the key
    "deleted": "<i2",
    "inserted": "<i2",
    "low_bases": "<u8",
    "high_bases": "<u8",
}
_NO_MORE_BASES = np.empty((0, MORE_WORDS), np.uint64)


class TableWriter:
    """Takes records in order of contig and key."""

    def __init__(self, file: h5py.File, name: str, extra: Mapping[str, str], contigs: int) -> None:
        self._file, self._name = file, name
        self._columns = {
            column: ColumnWriter(file, f"{name}/{column}", dtype, CHUNK_ROWS)
            for column, dtype in (_ALLELE_COLUMNS | dict(extra)).items()
        }
        self._chunk_starts: list[int] = []
        self._long_rows, self._more_bases = [np.empty(0, np.int64)], [_NO_MORE_BASES]
        self._sizes = np.zeros(contigs, np.int64)

    @property
    def rows(self) -> int:
        return self._columns["position"].rows

    def add(self, contig: int, records: Array, **derived: Array) -> None:
        """`derived` holds the columns that are not fields of the records."""
        self._chunk_starts += records["position"][-self.rows % CHUNK_ROWS :: CHUNK_ROWS].tolist()
        long_rows = np.flatnonzero(records["inserted"] > SHORT_LENGTH)
        self._long_rows.append(self.rows + long_rows)
        self._more_bases.append(records["more_bases"][long_rows])
        derived["code"] = records["key"] & 0xFFFFFFFF
        for name, column in self._columns.items():
            column.extend(derived[name] if name in derived else records[name])
        self._sizes[contig] += len(records)

    def finish(self) -> dict[str, object]:
        """Returns a digest of each column."""
        for column in self._columns.values():
            column.finish()
        self._file[f"{self._name}/chunk_starts"] = np.array(self._chunk_starts, np.int64)
        self._file[f"{self._name}/contig_rows"] = np.append(0, np.cumsum(self._sizes))
        self._file[f"{self._name}/long_rows"] = np.concatenate(self._long_rows)
        self._file.create_dataset(
            f"{self._name}/more_bases", data=np.concatenate(self._more_bases), fletcher32=True
        )
        digests = {name: column.digest.hexdigest() for name, column in self._columns.items()}
        return {"sizes": self._sizes.tolist(), **digests}


class TableReader:
    """Contigs are numbered as in the file."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group
        self._columns: dict[str, ColumnReader] = {}
        self._chunk_starts = group["chunk_starts"][:]
        self.contig_rows: Array = group["contig_rows"][:]

    def __getitem__(self, name: str) -> ColumnReader:
        if name not in self._columns:
            self._columns[name] = ColumnReader(self._group[name])
        return self._columns[name]

    def read(
        self, contig: int | None, start: int, end: int, dtype: np.dtype[np.void] = ALLELE
    ) -> tuple[slice, Array]:
        """The rows whose `position` is in the range, and their records. None has no rows."""
        first, last = (0, 0) if contig is None else self.contig_rows[contig : contig + 2].tolist()
        # Only chunks that begin inside the contig have a start that is a position on it.
        chunk = first // CHUNK_ROWS + 1
        starts = self._chunk_starts[chunk : -(-last // CHUNK_ROWS)]
        bounds = [start, max(start, end)]
        low, high = (np.searchsorted(starts, bounds) + chunk) * CHUNK_ROWS
        first, last = max(first, low - CHUNK_ROWS), min(last, high)
        positions = self["position"][first:last]
        low, high = np.searchsorted(positions, bounds)
        rows, positions = slice(first + low, first + high), positions[low:high]
        records = np.zeros(len(positions), dtype)
        records["position"] = positions
        fields = set(dtype.names or ())
        if "key" in fields:
            records["key"] = positions.astype(np.int64) << 32 | self["code"][rows]
        for name in fields - {"key", "position", "more_bases"}:
            records[name] = self[name][rows]
        if "more_bases" in fields:
            self._add_more_bases(records, rows)
        return rows, records

    def _add_more_bases(self, records: Array, rows: slice) -> None:
        """Few alleles have any, and none in version 1. Kernels trust the lengths."""
        for name, most in (("deleted", MAX_DELETED), ("inserted", MAX_INSERTED)):
            if records[name].view(np.uint16).max(initial=0) > most:
                raise OSError("an allele is too long")
        if (is_long := records["inserted"] > SHORT_LENGTH).any():
            first, end = np.searchsorted(self._long_rows, [rows.start, rows.stop])
            records["more_bases"][is_long] = self._group["more_bases"][first:end]

    @cached_property
    def _long_rows(self) -> Array:
        return self._group["long_rows"][:]
