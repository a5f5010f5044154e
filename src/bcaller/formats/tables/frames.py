"""Tables with a header, of any size, as people save them."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bcaller.errors import InputError
from bcaller.formats.tables.rows import open_text, separator_of
from bcaller.formats.tables.text import Text, concat
from bcaller.native.jit import Array, kernel

NO_VALUE = (
    "",
    ".",
    "-",
    "NA",
    "na",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NAN",
    "NULL",
    "null",
    "None",
)
_LINES_BEFORE_HEADER = 1000
_BLOCK_CHARACTERS, _LEAST_ROWS = 1 << 23, 200  # each column costs a little in each block
_SPACE, _SWAP_MARKS = ord(" "), bytes.maketrans(b",.", b".,")


@dataclass(frozen=True)
class Block:
    """Some rows of some columns. Cells are trimmed, and lie column by column."""

    table: "Table"
    columns: Sequence[int]
    lines: Array  # each row's line number
    cells: Text

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int) -> Text:
        first = self.columns.index(column) * len(self)
        return self.cells[first : first + len(self)]

    def all_numbers(self) -> tuple[Array, Array]:
        """By column and row: the values, NaN where there is none; and which cells hold words."""
        cells = self.cells
        values = cells.numbers()
        if self.table.separator == ";":  # as spreadsheets save where the decimal mark is a comma
            swapped = np.frombuffer(bytearray(cells.data).translate(_SWAP_MARKS), "u1")
            by_comma = Text(swapped, cells.starts, cells.ends).numbers()
            # Beside 0,5 a cell of 1.200 may mean 1200, so it is no number.
            self.table.has_decimal_commas |= bool((np.isnan(values) & ~np.isnan(by_comma)).any())
            values = by_comma if self.table.has_decimal_commas else values
        words = np.flatnonzero(~np.isfinite(values) & (cells.lengths > 0))
        for blank in NO_VALUE:
            words = words[~cells[words].equals(blank)]
        wordy = np.zeros(len(values), np.bool_)
        wordy[words] = True
        return values.reshape(-1, len(self)), wordy.reshape(-1, len(self))

    def numbers(self, columns: Sequence[int]) -> Array:
        """By row and column; NaN where there is no value. Other text is an error."""
        places = np.array([*map({each: at for at, each in enumerate(self.columns)}.get, columns)])
        chosen = (places[:, None] * len(self) + np.arange(len(self))).ravel()
        values, words = Block(self.table, columns, self.lines, self.cells[chosen]).all_numbers()
        if words.any():
            row, place = np.argwhere(words.T)[0]
            raise self.not_a_number(row, columns[place])
        return values.T

    def fault(self, row: int, column: int, cause: str, remedy: str) -> InputError:
        value = self.text(column).string(row)[:60]
        source = f"{self.table.path}, line {self.lines[row]}"
        return InputError(source, f"{self.table.names[column]} is {value!r}, {cause}", remedy)

    def not_a_number(self, row: int, column: int, otherwise: str = "") -> InputError:
        mark = "comma, like the others," if self.table.has_decimal_commas else "point"
        remedy = f"write it with a decimal {mark} and nothing else, or leave it empty"
        return self.fault(row, column, "not a number", remedy + otherwise)


class Table:
    """The header is the first line that `is_header` accepts, given its cells in lower case.

    Below it, empty rows and lines that start with # are passed over.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], expected: str) -> None:
        self.path, self.has_decimal_commas = path, False
        with open_text(path) as handle:
            start = handle.readlines(_BLOCK_CHARACTERS)[:_LINES_BEFORE_HEADER]
        self.separator = separator_of(start)
        for number, line in enumerate(start):
            names = [cell.strip() for cell in self._split(line.removeprefix("#"))]
            if is_header([name.lower() for name in names]):
                self.names, self._header_line = names, number + 1
                break
        else:
            raise InputError(path, f"has no header with {expected}", "add one, or check the file")
        for name, count in Counter(name.lower() for name in self.names).items():
            if name and count > 1:
                raise InputError(path, f"column {name} appears twice", "rename or remove one")

    def _split(self, line: str) -> list[str]:
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(self.path, "is not a table", "check the file") from error

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that any has, in any letter case."""
        lower = [name.lower() for name in self.names]
        return next((lower.index(name.lower()) for name in names if name.lower() in lower), None)

    def blocks(self, columns: Sequence[int], whole: bool = False) -> Iterator[Block]:
        """These columns, a bounded number of rows at a time unless the table is wanted `whole`."""
        padding, found = f'{self.separator}" \t\n\xa0', False
        with open_text(self.path) as handle:
            line = len(list(islice(handle, self._header_line))) + 1
            while lines := [
                *islice(handle, _LEAST_ROWS),
                *handle.readlines(0 if whole else _BLOCK_CHARACTERS),
            ]:
                kept = [at for at, text in enumerate(lines) if text.lstrip(padding)[:1] not in "#"]
                if kept:
                    found = True
                    yield self._parse([lines[at] for at in kept], np.array(kept) + line, columns)
                line += len(lines)
        if not found:
            raise InputError(self.path, "has no rows below its header", "check the file")

    def read(self, columns: Sequence[int]) -> Block:
        return next(self.blocks(columns, whole=True))

    def _parse(self, lines: list[str], numbers: Array, columns: Sequence[int]) -> Block:
        if self.separator == " ":
            lines = [" ".join(line.split()) + "\n" for line in lines]
        data = "".join(lines).replace("\xa0", " ").encode()
        wanted = [*map(str, columns)]
        try:
            parsed = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=min(len(data) + 1, 2**30),
                    column_names=[*map(str, range(len(self.names)))],
                ),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.large_string()),
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._ragged(lines, numbers) from error
        if len(parsed) != len(lines):
            raise self._ragged(lines, numbers)
        cells = pa.concat_arrays([chunk for column in parsed.columns for chunk in column.chunks])
        bounds = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)
        text = Text(
            np.frombuffer(bytearray(cells.buffers()[2] or b""), "u1"),
            bounds[:-1].copy(),
            bounds[1:].copy(),
        )
        _trim(text.data, text.starts, text.ends)
        return Block(self, columns, numbers, text)

    def _ragged(self, lines: list[str], numbers: Array) -> InputError:
        for number, line in zip(numbers, lines, strict=True):
            if (cells := len(self._split(line))) != len(self.names) or line.count('"') % 2:
                return InputError(
                    f"{self.path}, line {number}",
                    f"has {cells} cells under a header of {len(self.names)}, or an open quote",
                    "give each row a cell for each column, on one line",
                )
        return InputError(self.path, "has rows of unequal length", "check its quotes")


@kernel
def _trim(data: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        while starts[row] < ends[row] and data[starts[row]] <= _SPACE:
            starts[row] += 1
        while starts[row] < ends[row] and data[ends[row] - 1] <= _SPACE:
            ends[row] -= 1


def arrow_strings(text: Text) -> pa.Array:
    packed = concat(text)
    bounds = pa.py_buffer(np.append(packed.starts, len(packed.data)))
    return pa.LargeStringArray.from_buffers(len(text), bounds, pa.py_buffer(packed.data))


def strings(text: Text) -> list[str]:
    return list(arrow_strings(text).to_pylist())


def table_text(columns: Mapping[str, Iterable[Any]], header: bool = True) -> str:
    """Tab-separated. Floats have six figures, NaN is NA, and text is quoted where it must be."""

    def cells(values: Iterable[Any]) -> Iterable[Any]:
        listed = values.tolist() if isinstance(values, np.ndarray) else values
        return (
            ("NA" if each != each else f"{each:.6g}") if isinstance(each, float) else each
            for each in listed
        )

    out = io.StringIO()
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    writer.writerows([list(columns)] * header)
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return out.getvalue()
