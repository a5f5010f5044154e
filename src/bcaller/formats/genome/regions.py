"""Sets of genome intervals, from `-r` and `-R`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from bcaller.errors import InputError
from bcaller.formats.genome.intervals import RANGE, range_bounds, read_intervals
from bcaller.formats.genome.reference import Reference, examples

_STRIDE = 1 << 32  # contigs lie this far apart on one line, so set operations need no loop

log = logging.getLogger(__name__)


class Span(NamedTuple):
    contig: int
    start: int
    end: int


class Regions:
    """Sorted intervals that neither overlap nor touch."""

    def __init__(self, spans: Iterable[Sequence[int]] | npt.NDArray[Any] = ()) -> None:
        rows = spans if isinstance(spans, np.ndarray) else list(spans)
        table = np.array(rows, np.int64).reshape(-1, 3)
        table = table[table[:, 1] < table[:, 2]]
        starts = np.sort(table[:, 0] * _STRIDE + table[:, 1])
        ends = np.sort(table[:, 0] * _STRIDE + table[:, 2])
        apart = starts[1:] > ends[:-1]
        self._starts = np.concatenate([starts[:1], starts[1:][apart]])
        self._ends = np.concatenate([ends[:-1][apart], ends[-1:]])

    @classmethod
    def whole(cls, reference: Reference) -> "Regions":
        return cls((contig, 0, length) for contig, length in enumerate(reference.lengths))

    @classmethod
    def on_contig(cls, contig: int, starts: npt.NDArray[Any], ends: npt.NDArray[Any]) -> "Regions":
        return cls(np.column_stack([np.full(len(starts), contig), starts, ends]))

    def table(self) -> npt.NDArray[np.int64]:
        """One (contig, start, end) row an interval."""
        return _table(self._starts, self._ends)

    def __iter__(self) -> Iterator[Span]:
        return (Span(*row) for row in self.table().tolist())

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def bases(self) -> int:
        return int((self._ends - self._starts).sum())

    @property
    def contigs(self) -> list[int]:
        return sorted(set((self._starts // _STRIDE).tolist()))

    def __or__(self, other: "Regions") -> "Regions":
        return Regions(np.concatenate([self.table(), other.table()]))

    def __and__(self, other: "Regions") -> "Regions":
        return self._pieces(other, inside=True)

    def __sub__(self, other: "Regions") -> "Regions":
        return self._pieces(other, inside=False)

    def _pieces(self, other: "Regions", inside: bool) -> "Regions":
        if not self:
            return self
        # Only the part of `other` in reach, so that a chunk does not pay for the whole genome.
        near = slice(
            other._ends.searchsorted(self._starts[0]), other._starts.searchsorted(self._ends[-1])
        )
        edges = np.sort(
            np.concatenate([self._starts, self._ends, other._starts[near], other._ends[near]])
        )
        keep = self._holds(edges[:-1]) & (other._holds(edges[:-1]) == inside)
        return Regions(_table(edges[:-1][keep], edges[1:][keep]))

    def _holds(self, points: npt.NDArray[np.int64]) -> npt.NDArray[np.bool_]:
        begun = np.searchsorted(self._starts, points, "right")
        return begun > np.searchsorted(self._ends, points, "right")

    def contains(self, contig: int, positions: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
        return self._holds(positions.astype(np.int64) + contig * _STRIDE)

    def within(self, span: Span) -> "Regions":
        """The part inside one span. Takes time by what it returns, unlike `&`."""
        low, high = span.contig * _STRIDE + span.start, span.contig * _STRIDE + span.end
        part = slice(
            self._ends.searchsorted(low, "right"), self._starts.searchsorted(high) * (low < high)
        )
        inside = Regions.__new__(Regions)  # they are in order and apart already
        inside._starts, inside._ends = (
            np.maximum(self._starts[part], low),
            np.minimum(self._ends[part], high),
        )
        return inside

    def on(self, contigs: Iterable[int]) -> "Regions":
        """The part on these contigs."""
        table = self.table()
        return Regions(table[np.isin(table[:, 0], list(contigs))])

    def widened(self, reference: Reference, margin: int, grid: int = 1) -> "Regions":
        """Each interval grown to multiples of `grid`, then by `margin`, inside its contig."""
        contig, start, end = self.table().T
        start = np.maximum(start // grid * grid - margin, 0)
        contigs, places = np.unique(contig, return_inverse=True)
        lengths = np.array([reference.lengths[each] for each in contigs.tolist()], np.int64)
        end = np.minimum(-(-end // grid) * grid + margin, lengths[places])
        return Regions(np.column_stack([contig, start, end]))

    @property
    def span(self) -> Span:
        """From the first interval to the last. There must be some, all on one contig."""
        contig, start = divmod(int(self._starts[0]), _STRIDE)
        return Span(contig, start, int(self._ends[-1]) - contig * _STRIDE)

    def cells(self, size: int) -> Iterator[Span]:
        """For each cell of a fixed grid that holds any interval, the span from first to last."""
        pending: Span | None = None
        for contig, start, end in self:
            for cell in range(start // size * size, end, size):
                piece = Span(contig, max(start, cell), min(end, cell + size))
                if pending and (pending.contig, pending.start // size) == (contig, cell // size):
                    piece = piece._replace(start=pending.start)
                elif pending:
                    yield pending
                pending = piece
        if pending:
            yield pending


def _table(starts: npt.NDArray[np.int64], ends: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
    table = np.empty((len(starts), 3), np.int64)
    table[:, 0], table[:, 1] = np.divmod(starts, _STRIDE)
    table[:, 2] = ends - starts + table[:, 1]
    return table


def parse_region(text: str, reference: Reference) -> Span:
    """Read `contig`, `contig:position`, `contig:start-` or `contig:start-end` (1-based)."""
    text = text.strip()
    contig = reference.find(text)  # first, since a name may itself hold a colon
    if contig is not None:
        return Span(contig, 0, reference.lengths[contig])
    parts = RANGE.fullmatch(text)
    contig = reference.find(parts[1]) if parts else None
    if parts is None or contig is None:
        raise InputError(
            f"region {text}",
            f"names no contig of {reference.path} ({examples(reference.names)})",
            "write it as contig or contig:start-end",
        )
    length = reference.lengths[contig]
    first, last = range_bounds(parts, length)
    if not 1 <= first <= min(last, length):
        raise InputError(
            f"region {text}", "is empty or off the contig", f"use positions from 1 to {length}"
        )
    return Span(contig, first - 1, min(last, length))


def read_bed(path: Path, reference: Reference) -> Regions:
    """Read a file of intervals in any order. Those on contigs that we lack are left out."""
    rows = read_intervals(path, reference)
    if not rows:
        raise InputError(path, "has no intervals", "write contig, start and end on each line")
    names = dict.fromkeys(row.contig for row in rows)
    contigs = {name: number for name in names if (number := reference.find(name)) is not None}
    if not contigs:
        raise reference.mismatch(names, path)
    if absent := [name for name in names if name not in contigs]:
        log.warning("%s: left out contigs that the reference lacks: %s", path, examples(absent))
    spans = []
    for name, start, end, line in rows:
        if name in contigs:
            length = reference.lengths[contigs[name]]
            if start > length:
                raise InputError(
                    path,
                    f"line {line} starts past the end of {name} ({length} bases)",
                    "use files from the same genome build",
                )
            spans.append((contigs[name], start, min(end, length)))
    return Regions(spans)


def select_regions(
    reference: Reference, regions: Sequence[str], bed: Path | None
) -> Regions | None:
    """What `-r` and `-R` ask for: their overlap if both are given, and None if neither is."""
    chosen = Regions(parse_region(text, reference) for text in regions) if regions else None
    if bed is None:
        return chosen
    listed = read_bed(bed, reference)
    return listed if chosen is None else listed & chosen
