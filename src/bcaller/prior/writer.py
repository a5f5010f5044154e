"""Write sorted alleles, and the sums over them, as a prior file."""

import hashlib
import json
from collections.abc import Mapping

import h5py
import numpy as np

from bcaller import __version__
from bcaller.formats.genome.alleles import vcf_positions
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array
from bcaller.prior.columns import ColumnWriter
from bcaller.prior.pooling import best_of_each, pool
from bcaller.prior.rates import Learner, write_rates
from bcaller.prior.schema import (
    COUNTED,
    ENTRY_COLUMNS,
    FORMAT,
    FREQUENCY,
    LISTED,
    VERSION,
    WINDOW_COLUMNS,
)
from bcaller.prior.survey import Survey
from bcaller.prior.table import CHUNK_ROWS, TableReader, TableWriter


def digest_of(values: Array) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


class PriorWriter:
    """Takes the sorter's cells of ENTRY records. The file is whole after `finish`."""

    def __init__(self, file: h5py.File, reference: Reference, window: int) -> None:
        self._file, self._reference, self._window = file, reference, window
        contigs = len(reference.names)
        self._alleles = TableWriter(
            file, "alleles", ENTRY_COLUMNS | {"reference_base": "u1"}, contigs
        )
        self._listings = TableWriter(file, "listings", ENTRY_COLUMNS, contigs)
        self._windows = {
            name: ColumnWriter(file, f"windows/{name}", dtype, CHUNK_ROWS)
            for name, dtype in WINDOW_COLUMNS.items()
        }
        self._window_counts = np.zeros(len(reference.names), np.int64)
        self._substitutions = np.zeros((4, 4), np.int64)
        # The last window so far, which the next alleles may add to: a row of WINDOW_COLUMNS.
        self._open_window = np.zeros((0, len(WINDOW_COLUMNS)))
        self._open_contig = 0
        self.by_basis = np.zeros(COUNTED + 1, np.int64)

    @property
    def alleles(self) -> int:
        return self._alleles.rows

    def add(self, contig: int, entries: Array) -> None:
        entries = best_of_each(entries)
        if np.ptp(entries["source"]):
            self._listings.add(contig, entries)
            entries = pool(entries)
        positions = entries["position"]
        origin = int(positions[0])
        bases = self._reference.fetch(contig, origin, int(positions[-1]) + 1)[positions - origin]
        self._alleles.add(contig, entries, reference_base=bases)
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

    def finish(
        self,
        tally: Mapping[str, int],
        coding: Regions,
        digests: list[object],
        learner: Learner | None,
    ) -> None:
        """`digests` stand for whatever else the file holds that bears on calls."""
        self._write_windows(self._open_contig, self._open_window)
        for column in self._windows.values():
            column.finish()
        file, reference = self._file, self._reference
        file.create_dataset("contigs/name", data=reference.names, dtype=h5py.string_dtype())
        file["contigs/length"] = np.array(reference.lengths, np.int64)
        file["windows/contig_rows"] = np.append(0, np.cumsum(self._window_counts))
        file["substitutions"] = self._substitutions
        file.create_group("tally").attrs.update(tally)
        self._listings.finish()
        alleles = self._alleles.finish()
        del alleles["source"]
        file["coding"] = coding.table()
        measured = bool(self.by_basis[FREQUENCY:].any())
        survey = Survey(reference, coding, self._window)
        survey.read(TableReader(file["alleles"]), FREQUENCY if measured else LISTED)
        write_rates(file, survey, measured, len(reference.names), learner)
        digests = [*digests, digest_of(coding.table())]
        content = [self._window, reference.names, reference.lengths, alleles, digests]
        file.attrs.update(
            format=FORMAT,
            version=VERSION,
            written_by=f"bcaller {__version__}",
            window=self._window,
            identity=hashlib.sha256(json.dumps(content).encode()).hexdigest(),
        )
