"""A table with a row for each gene."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.tables.frames import NO_VALUE, Block, Table, strings
from bcaller.native.jit import Array

ID_COLUMNS = ("ensg", "hgnc", "gene", "gene_id")
_CHROMOSOME_COLUMNS = ("chrom", "chr", "chromosome")


class GeneTable:
    """Reading its blocks fills in `labels`: the ids and chromosome of each row."""

    def __init__(self, path: Path, gene_column: str | None) -> None:
        self.path = path
        names = [gene_column] if gene_column else ID_COLUMNS

        def is_header(cells: list[str]) -> bool:
            # R leaves the column of row names without a name.
            unnamed = len(cells) > 2 and not cells[0] and all(cells[1:])
            return len(cells) > 1 and (any(name.lower() in cells for name in names) or unnamed)

        wanted = f"a column {gene_column}" if gene_column else "gene ids (see --gene_column)"
        self.table = table = Table(path, is_header, wanted)
        if table.find(*names) is None:
            table.names[0] = gene_column or "gene"
        others = [name for name in ID_COLUMNS if name != (gene_column or "").lower()]
        found = {name: table.find(name) for name in (*names, *others)}
        self.ids = {name: column for name, column in found.items() if column is not None}
        self.chromosome = table.find(*_CHROMOSOME_COLUMNS)
        labels = [*self.ids.values(), *([] if self.chromosome is None else [self.chromosome])]
        self.labels: dict[int, list[str]] = {column: [] for column in labels}
        self.lines: list[int] = []
        self.value_columns = [
            at for at, name in enumerate(table.names) if name and at not in labels
        ]

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Blocks that have these columns first."""
        for block in self.table.blocks([*columns, *self.labels]):
            for column, values in self.labels.items():
                values += strings(block.text(column))
            self.lines += block.lines.tolist()
            yield block

    def rows_by_id(self, name: str) -> dict[str, int]:
        rows: dict[str, int] = {}
        for row, gene in enumerate(self.labels[self.ids[name]]):
            source = f"{self.path}, line {self.lines[row]}"
            if gene in NO_VALUE:
                raise InputError(source, f"has no {name}", "give it one, or remove the row")
            if gene.lower() in ("total", "totals", "grand total", "sum"):
                raise InputError(source, "is a row of totals, not a gene", "remove it")
            if (earlier := rows.setdefault(gene.upper(), row)) != row:
                raise InputError(
                    source,
                    f"{gene} repeats line {self.lines[earlier]}",
                    "keep one row for each gene",
                )
        return rows

    def label(self, column: int, rows: Array) -> list[str]:
        return list(np.array(self.labels[column], object)[rows])
