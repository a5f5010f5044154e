"""The prior file: its layout (see docs/prior.md) and its reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from bcaller.errors import InputError
from bcaller.formats.alleles import ALLELE, ALLELE_FIELDS
from bcaller.formats.reference import N, Reference
from bcaller.formats.regions import Span
from bcaller.jit import Array
from bcaller.prior.columns import ColumnReader

FORMAT = "bcaller-prior"
VERSION = 1
RATE_FLOOR = 1.1e-8
CHUNK_ROWS = 1 << 14

# Where an allele's AC and AN come from, least trusted first.
LISTED, FREQUENCY, COUNTED = range(3)

# An allele with its counts, while a prior is built.
ENTRY = np.dtype(
    [*ALLELE_FIELDS, ("basis", np.uint8), ("count", np.float32), ("total", np.float32)], align=True
)
ALLELE_COLUMNS = {
    "position": "<i4",
    "code": "<u4",  # the low half of the key
    "deleted": "u1",
    "inserted": "u1",
    "low_bases": "<u8",
    "high_bases": "<u8",
    "reference_base": "u1",
    "basis": "u1",
    "count": "<f4",
    "total": "<f4",
}
WINDOW_COLUMNS = {"start": "<i4"} | {
    f"{kind}_{sum_of}": "<f8" for kind in ("snp", "indel") for sum_of in ("sites", "count", "total")
}

_PROBED_PLACES = 6
_PROBES_A_PLACE = 64
_PROBED_BASES = 20_000
_TOLERATED_MISFIT = 0.1  # a patch release changes a few bases; another sequence, three in four


class Known(NamedTuple):
    alleles: Array  # ALLELE, unique and sorted by key
    counts: Array  # AC, float32
    totals: Array  # AN, float32


class Prior:
    """A prior file, its contigs numbered as in `reference`. Safe to share among threads.

    Only a part that is about to be merged may be empty.
    """

    def __init__(self, path: Path, reference: Reference, *, may_be_empty: bool = False) -> None:
        self.path = path
        with self._reading():
            # The file never changes once it has its name, and cluster file systems lack locks.
            self._file = file = h5py.File(path, "r", locking=False)
            self._check_format()
            self.window = int(file.attrs["window"])
            self.identity = str(file.attrs["identity"])
            self.tally = {name: int(count) for name, count in file["tally"].attrs.items()}
            self.substitution = _row_shares(file["substitutions"][:])
            self._columns = {name: ColumnReader(file["alleles"][name]) for name in ALLELE_COLUMNS}
            self._chunk_starts = file["index/chunk_starts"][:]
            self._allele_rows = file["index/allele_rows"][:]
            self._window_rows = file["index/window_rows"][:]
            names = file["contigs/name"].asstr()[:].tolist()
            lengths = file["contigs/length"][:].tolist()
            numbers = reference.match(dict(zip(names, lengths, strict=True)), path)
            filled = np.flatnonzero(np.diff(self._allele_rows)).tolist()
            self._stored = {numbers[names[own]]: own for own in filled if names[own] in numbers}
            if not self._stored and not may_be_empty:
                if filled:
                    raise reference.mismatch([names[own] for own in filled], path)
                raise InputError(path, "holds no alleles", "build it where the panel has variants")
            self._check_bases(reference)
        self._windows: dict[int, tuple[Array, Array]] = {}

    @property
    def contigs(self) -> list[int]:
        """The contigs that have any allele."""
        return sorted(self._stored)

    def known(self, span: Span) -> Known:
        """The alleles whose `position` is in the span."""
        with self._reading():
            rows, alleles = self._alleles(span, ALLELE)
            return Known(alleles, self._columns["count"][rows], self._columns["total"][rows])

    def entries(self, span: Span) -> Array:
        """The same as ENTRY records, to build another prior from."""
        with self._reading():
            return self._alleles(span, ENTRY)[1]

    def mutation_rates(self, contig: int, positions: Array) -> Array:
        """P_mut of each position's window: its sum of AC over its size times its mean AN."""
        if contig not in self._windows:
            self._windows[contig] = self._read_windows(contig)
        starts, rates = self._windows[contig]
        wanted = np.asarray(positions, np.int64) // self.window * self.window
        rows = np.searchsorted(starts, wanted)
        return np.where(starts[rows] == wanted, rates[rows], RATE_FLOOR)

    def _read_windows(self, contig: int) -> tuple[Array, Array]:
        """The windows that have alleles, then one past every position."""
        rows = slice(*self._rows_of(contig, self._window_rows))
        with self._reading():
            table = {name: self._file["windows"][name][rows] for name in WINDOW_COLUMNS}
        sites, count, total = (
            table[f"snp_{name}"] + table[f"indel_{name}"] for name in ("sites", "count", "total")
        )
        rates = np.maximum(count / (self.window * total / sites), RATE_FLOOR)
        return np.append(table["start"], np.int64(1 << 62)), np.append(rates, RATE_FLOOR)

    def _rows_of(self, contig: int, edges: Array) -> tuple[int, int]:
        own = self._stored.get(contig)
        return (0, 0) if own is None else (int(edges[own]), int(edges[own + 1]))

    def _alleles(self, span: Span, dtype: np.dtype[np.void]) -> tuple[slice, Array]:
        first, last = self._rows_of(span.contig, self._allele_rows)
        # Only chunks that begin inside the contig have a start that is a position on it.
        chunk = first // CHUNK_ROWS + 1
        starts = self._chunk_starts[chunk : -(-last // CHUNK_ROWS)]
        bounds = [span.start, max(span.start, span.end)]
        low, high = (np.searchsorted(starts, bounds) + chunk) * CHUNK_ROWS
        first, last = max(first, low - CHUNK_ROWS), min(last, high)
        positions = self._columns["position"][first:last]
        low, high = np.searchsorted(positions, bounds)
        rows, positions = slice(first + low, first + high), positions[low:high]
        alleles = np.zeros(len(positions), dtype)
        alleles["position"] = positions
        alleles["key"] = positions.astype(np.int64) << 32 | self._columns["code"][rows]
        for name in set(dtype.names or ()) - {"key", "position"}:
            alleles[name] = self._columns[name][rows]
        return rows, alleles

    def _check_format(self) -> None:
        if str(self._file.attrs.get("format")) != FORMAT:
            raise InputError(self.path, "is not a prior", "build one with `bcaller prior`")
        if (version := self._file.attrs["version"]) > VERSION:
            raise InputError(
                self.path,
                f"has format version {version}, newer than this BCaller's {VERSION}",
                "upgrade BCaller, or build the prior again",
            )

    def _check_bases(self, reference: Reference) -> None:
        """Compare a few runs of alleles, spread over the file, with the FASTA."""
        contigs = self.contigs
        fits: list[bool] = []
        for place in range(_PROBED_PLACES if contigs else 0):
            which, part = divmod(place * len(contigs), _PROBED_PLACES)
            first, last = self._rows_of(contigs[which], self._allele_rows)
            first += (last - first) * part // _PROBED_PLACES
            rows = slice(first, min(first + _PROBES_A_PLACE, last))
            positions = self._columns["position"][rows]
            origin = int(positions[0])
            near = positions - origin < _PROBED_BASES
            bases = reference.fetch(contigs[which], origin, origin + _PROBED_BASES)
            bases = bases[positions[near] - origin]
            stored = self._columns["reference_base"][rows][near]
            fits += (bases == stored)[(bases != N) & (stored != N)].tolist()
        if fits.count(False) > _TOLERATED_MISFIT * len(fits):
            raise InputError(
                self.path,
                f"was built on another sequence than {reference.path}",
                "build the prior again with this FASTA",
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, PermissionError):
            raise
        except (OSError, KeyError, RuntimeError) as error:
            raise InputError(
                self.path,
                "is not a prior, or is truncated or corrupt",
                "copy it again, or build one with `bcaller prior`",
            ) from error


def _row_shares(substitutions: Array) -> Array:
    """A base that was never seen to change is taken to become each other one equally often."""
    seen = substitutions.any(axis=1, keepdims=True)
    counts = np.where(seen, substitutions, 1 - np.eye(4))
    return counts / counts.sum(axis=1, keepdims=True)
