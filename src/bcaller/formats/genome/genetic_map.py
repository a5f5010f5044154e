"""Genetic maps in the layouts of PLINK, HapMap, Eagle, SHAPEIT, GLIMPSE and IMPUTE."""

import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference, examples
from bcaller.formats.tables.rows import read_rows
from bcaller.native.jit import Array

MAP_POINT = np.dtype([("position", "<i4"), ("centimorgans", "<f8")])
_DEFAULT_RATE = 1e-6  # cM a base
_ROUNDING = 1e-3  # cM by which a map may fall
_PLINK_COLUMNS = (0, 3, 2)
# Of the contig, the position and the distance.
_HEADINGS = (r"#?chr.*", r"#?(pos|bp).*", r"(genetic_?)?(map|cm|map\(cm\))")
_CONTIG_IN_NAME = re.compile(r"chr(\d+|[XY])(?![a-z\d])", re.IGNORECASE)
# PLINK numbers X 23. HapMap names its pseudoautosomal parts apart.
_PART_OF_X = re.compile(r"(chr)?(23|X)([_.-]?(non_?)?par\d?)?", re.IGNORECASE)

log = logging.getLogger(__name__)


def interpolate(points: Array, positions: Array) -> Array:
    """Centimorgans along a map's points, and at 1 cM a Mb beyond them."""
    positions = np.asarray(positions, np.float64)
    if not len(points):
        return positions * _DEFAULT_RATE
    inside = positions.clip(points["position"][0], points["position"][-1])
    mapped = np.interp(inside, points["position"], points["centimorgans"])
    return mapped + (positions - inside) * _DEFAULT_RATE


def read_maps(paths: Sequence[Path], reference: Reference) -> dict[int, Array]:
    """Each contig's MAP_POINT records: 0-based, ascending, and never falling."""
    pieces: dict[int, dict[bytes, tuple[Array, str]]] = defaultdict(dict)
    foreign = []
    for path in paths:
        numbers: dict[str, array[float]] = defaultdict(lambda: array("d"))
        for name, position, distance in _rows(path):
            numbers[name].extend((position, distance))
        if not numbers:
            raise InputError(path, "has no rows of a genetic map", "see docs/prior.md for layouts")
        for name, values in numbers.items():
            contig = reference.find(name)
            if contig is None and _PART_OF_X.fullmatch(name):
                contig = reference.find("X")
            if contig is None:
                foreign.append(name)
                continue
            source = f"{path}, contig {name}"
            points = _points(np.array(values).reshape(-1, 2), reference.lengths[contig], source)
            pieces[contig][points.tobytes()] = points, source  # a map given twice counts once
    if foreign and not pieces:
        raise reference.mismatch(foreign, examples(map(str, paths)))
    if foreign:
        log.warning("left out maps of contigs that the reference lacks: %s", examples(foreign))
    return {contig: _join([*each.values()]) for contig, each in pieces.items()}


def _join(pieces: list[tuple[Array, str]]) -> Array:
    """One map from those of a contig's parts, such as X's three, which may each start at 0 cM."""
    (joined, _), *later = sorted(pieces, key=lambda piece: piece[0]["position"][0])
    for points, source in later:
        beyond = points[points["position"] > joined["position"][-1]]
        rivals = joined["position"] >= points["position"][0]
        if 2 * len(beyond) <= len(points) or 2 * rivals.sum() >= len(joined):
            raise InputError(source, "has a map in another file too", "give one for each stretch")
        if beyond["centimorgans"][0] < joined["centimorgans"][-1]:
            start = interpolate(joined, beyond["position"][:1])
            beyond["centimorgans"] += start - beyond["centimorgans"][0]
        joined = np.concatenate([joined, beyond])
    return joined


def _rows(path: Path) -> Iterator[tuple[str, float, float]]:
    columns: Sequence[int | None] = _PLINK_COLUMNS
    named = _CONTIG_IN_NAME.search(path.name)
    begun = False
    for line, cells in read_rows(path):
        if not begun:
            found = [
                next((at for at, cell in enumerate(cells) if re.fullmatch(each, cell, re.I)), None)
                for each in _HEADINGS
            ]
            if None not in found[1:]:
                columns, begun = found, True
                if found[0] is None and not named:
                    raise InputError(path, "names no contig", "put one, as chr20, in its name")
                continue
        contig, position, distance = columns
        assert position is not None and distance is not None
        try:
            values = float(cells[position]), float(cells[distance])
            name = named[0] if contig is None and named else cells[contig or 0]
        except (ValueError, IndexError):
            if begun and not cells[0].startswith("#"):
                raise InputError(
                    path,
                    f"line {line} is not a map row",
                    "give its position and cM as plain numbers",
                ) from None
            continue
        begun = True
        yield name, *values


def _points(table: Array, length: int, source: str) -> Array:
    positions, distances = table[np.lexsort(table.T[::-1])].T
    if not np.isfinite(table).all() or positions[0] < 0 or (positions % 1).any():
        raise InputError(source, "has values that are no map positions", "check its header row")
    if positions[-1] > length:
        raise InputError(
            source, f"runs past the contig's {length} bases", "use files from the same genome build"
        )
    rising = np.maximum.accumulate(distances)
    if (rising - distances).max() > _ROUNDING or (len(table) > 1 and rising[0] == rising[-1]):
        raise InputError(
            source, "has centimorgans that fall or never rise", "give a cumulative map"
        )
    is_last = np.append(np.diff(positions) > 0, True)
    points = np.zeros(is_last.sum(), MAP_POINT)
    points["position"], points["centimorgans"] = positions[is_last] - 1, rising[is_last]
    return points
