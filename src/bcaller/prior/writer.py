"""Write sorted alleles, and the sums over them, as a prior file."""

import hashlib
import json
from collections.abc import Mapping

import h5py
import numpy as np

from bcaller import __version__
from bcaller.formats.alleles import vcf_positions
from bcaller.formats.reference import Reference
from bcaller.jit import Array
from bcaller.prior.columns import ColumnWriter
from bcaller.prior.schema import (
    ALLELE_COLUMNS,
    CHUNK_ROWS,
    COUNTED,
    FORMAT,
    VERSION,
    WINDOW_COLUMNS,
)


class PriorWriter:
    """Takes ENTRY records in order of contig and key. The file is whole after `finish`."""

    def __init__(self, file: h5py.File, reference: Reference, window: int) -> None:
        self._file, self._reference, self._window = file, reference, window
        self._alleles, self._windows = (
            {
                name: ColumnWriter(file, f"{group}/{name}", dtype, CHUNK_ROWS)
                for name, dtype in columns.items()
            }
            for group, columns in (("alleles", ALLELE_COLUMNS), ("windows", WINDOW_COLUMNS))
        )
        self._chunk_starts: list[int] = []
        self._allele_counts = np.zeros(len(reference.names), np.int64)
        self._window_counts = np.zeros(len(reference.names), np.int64)
        self._substitutions = np.zeros((4, 4), np.int64)
        # The last window so far, which the next alleles may add to: a row of WINDOW_COLUMNS.
        self._open_window = np.zeros((0, len(WINDOW_COLUMNS)))
        self._open_contig = 0
        self.by_basis = np.zeros(COUNTED + 1, np.int64)

    @property
    def alleles(self) -> int:
        return self._alleles["position"].rows

    def add(self, contig: int, entries: Array) -> None:
        """Append some entries, close enough together to fetch the reference under them."""
        positions = entries["position"]
        origin = int(positions[0])
        bases = self._reference.fetch(contig, origin, int(positions[-1]) + 1)[positions - origin]
        self._chunk_starts += positions[-self.alleles % CHUNK_ROWS :: CHUNK_ROWS].tolist()
        derived = {"code": entries["key"] & 0xFFFFFFFF, "reference_base": bases}
        for name, column in self._alleles.items():
            column.extend(derived[name] if name in derived else entries[name])
        self._allele_counts[contig] += len(entries)
        self.by_basis += np.bincount(entries["basis"], minlength=len(self.by_basis))
        snps = (entries["deleted"] == 1) & (entries["inserted"] == 1)
        changes = bases[snps] * 4 + entries["low_bases"][snps].astype(np.uint8)
        self._substitutions += np.bincount(changes, minlength=16)[:16].reshape(4, 4)
        self._add_windows(contig, entries, snps)

    def _add_windows(self, contig: int, entries: Array, snps: Array) -> None:
        windows = vcf_positions(entries) // self._window
        firsts = np.flatnonzero(np.diff(windows, prepend=-1))
        sums = [
            np.add.reduceat(kind * weight, firsts, dtype=np.float64)
            for kind in (snps, ~snps)
            for weight in (1, entries["count"], entries["total"])
        ]
        table = np.column_stack([windows[firsts] * self._window, *sums])
        if contig == self._open_contig and table[0, 0] in self._open_window[:, 0]:
            table[0, 1:] += self._open_window[0, 1:]
        else:
            self._write_windows(self._open_contig, self._open_window)
        self._write_windows(contig, table[:-1])
        self._open_contig, self._open_window = contig, table[-1:]

    def _write_windows(self, contig: int, table: Array) -> None:
        self._window_counts[contig] += len(table)
        for column, values in zip(self._windows.values(), table.T, strict=True):
            column.extend(values)

    def finish(self, tally: Mapping[str, int]) -> None:
        self._write_windows(self._open_contig, self._open_window)
        for column in (*self._alleles.values(), *self._windows.values()):
            column.finish()
        file, reference = self._file, self._reference
        file.create_dataset("contigs/name", data=reference.names, dtype=h5py.string_dtype())
        file["contigs/length"] = np.array(reference.lengths, np.int64)
        file["index/chunk_starts"] = np.array(self._chunk_starts, np.int64)
        file["index/allele_rows"] = np.append(0, np.cumsum(self._allele_counts))
        file["index/window_rows"] = np.append(0, np.cumsum(self._window_counts))
        file["substitutions"] = self._substitutions
        file.create_group("tally").attrs.update(tally)
        content = [
            self._window,
            [*zip(reference.names, reference.lengths, self._allele_counts.tolist(), strict=True)],
            [column.digest.hexdigest() for column in self._alleles.values()],
        ]
        file.attrs.update(
            format=FORMAT,
            version=VERSION,
            written_by=f"bcaller {__version__}",
            window=self._window,
            identity=hashlib.sha256(json.dumps(content).encode()).hexdigest(),
        )
