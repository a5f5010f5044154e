"""Match two tables' genes by id, in an order that neither table's own affects."""

import logging
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.reference import examples
from bcaller.genes.table import GeneTable
from bcaller.native.jit import Array

_LEAST_ROWS = 20  # on each side of the split; with fewer, the held-out loss is noise
_PARTS = 6  # chromosomes 2, 4 and 6 have about a sixth of human genes

log = logging.getLogger(__name__)


class Joined(NamedTuple):
    tables: Sequence[GeneTable]
    rows: list[Array]  # in each table
    keys: list[str]  # sorted
    left_out: dict[str, str]  # by id: why

    def ids(self) -> dict[str, list[str]]:
        """Every column of ids that a table has."""
        columns: dict[str, list[str]] = {}
        for table, rows in zip(self.tables, self.rows, strict=True):
            for name, column in table.ids.items():
                columns.setdefault(name, table.label(column, rows))
        return columns

    def held_out(self, chromosomes: Sequence[str]) -> Array:
        """The genes of these chromosomes or, where that is too few or too many, a sixth of all."""
        wanted, held = set(map(_bare, chromosomes)), np.zeros(len(self.keys), np.bool_)
        for table, rows in zip(self.tables, self.rows, strict=True):
            if table.chromosome is not None and not held.any():
                held = np.array(
                    [_bare(each) in wanted for each in table.label(table.chromosome, rows)]
                )
        if _LEAST_ROWS <= held.sum() <= len(held) - _LEAST_ROWS:
            return held
        log.warning(
            "%d of %d genes are on the validation chromosomes, so a sixth are held out instead",
            held.sum(),
            len(held),
        )
        order = np.argsort([zlib.crc32(key.encode()) for key in self.keys], kind="stable")
        return np.argsort(order) % _PARTS == _PARTS - 1


def _bare(chromosome: str) -> str:
    return chromosome.lower().removeprefix("chr").removesuffix(".0")


def join(tables: Sequence[GeneTable], complete: Sequence[Array | None]) -> Joined:
    """`complete` marks, where it matters, the rows of a table that have no gap."""
    shared = next(
        (name for name in tables[0].ids if all(name in each.ids for each in tables)), None
    )
    indexes = [table.rows_by_id(shared or next(iter(table.ids))) for table in tables]
    keys = set(indexes[0]).intersection(*indexes[1:])
    if not keys:
        raise InputError(
            tables[0].path,
            f"has none of its genes ({examples(indexes[0])}) "
            f"in {tables[-1].path} ({examples(indexes[-1])})",
            "use the same kind of id in both",
        )
    left_out: dict[str, str] = {}
    for table, index, whole in zip(tables, indexes, complete, strict=True):
        ids = table.labels[table.ids[shared or next(iter(table.ids))]]
        alone = {key: row for key, row in index.items() if not all(key in each for each in indexes)}
        gaps = {} if whole is None else {key: index[key] for key in keys if not whole[index[key]]}
        keys -= gaps.keys()
        for found, why in ((alone, "only in"), (gaps, "missing values in")):
            if names := sorted(ids[row] for row in found.values()):
                log.warning(
                    "left out %d genes, %s %s: %s", len(names), why, table.path, examples(names)
                )
                left_out |= dict.fromkeys(names, f"{why} {table.path.name}")
    if not keys:
        raise InputError(tables[0].path, "has a missing value for every gene", "check its columns")
    ordered = sorted(keys)
    return Joined(
        tables, [np.array([index[key] for key in ordered]) for index in indexes], ordered, left_out
    )
