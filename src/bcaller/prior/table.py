"""Sorted alleles with columns of their own, in one HDF5 group, read by region."""

from collections.abc import Mapping

import h5py
import numpy as np

from bcaller.formats.genome.alleles import ALLELE
from bcaller.native.jit import Array
from bcaller.prior.columns import ColumnReader, ColumnWriter

CHUNK_ROWS = 1 << 14
_ALLELE_COLUMNS = {
    "position": "<i4",
    "code": "<u4",  # the low half of the key
    "deleted": "u1",
    "inserted": "u1",
    "low_bases": "<u8",
    "high_bases": "<u8",
}


class TableWriter:
    """Takes records in order of contig and key."""

    def __init__(self, file: h5py.File, name: str, extra: Mapping[str, str], contigs: int) -> None:
        self._file, self._name = file, name
        self._columns = {
            column: ColumnWriter(file, f"{name}/{column}", dtype, CHUNK_ROWS)
            for column, dtype in (_ALLELE_COLUMNS | dict(extra)).items()
        }
        self._chunk_starts: list[int] = []
        self._sizes = np.zeros(contigs, np.int64)

    @property
    def rows(self) -> int:
        return self._columns["position"].rows

    def add(self, contig: int, records: Array, **derived: Array) -> None:
        """`derived` holds the columns that are not fields of the records."""
        self._chunk_starts += records["position"][-self.rows % CHUNK_ROWS :: CHUNK_ROWS].tolist()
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
        for name in fields - {"key", "position"}:
            records[name] = self[name][rows]
        return rows, records
