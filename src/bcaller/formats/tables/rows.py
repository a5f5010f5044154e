"""Small delimited tables, as people save them."""

import csv
import gzip
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bcaller.errors import InputError

_SEPARATORS = "\t;,|"  # on a tie, commas are the decimal marks of a table with semicolons


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as handle:
            yield handle
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(path, "is not readable UTF-8 text", "save it as UTF-8") from error


def separator_of(lines: Sequence[str]) -> str:
    """Whichever of tab, semicolon, comma and bar most lines have; with none of them, a space."""
    filled = [line for line in lines[:1000] if line.strip() and not line.startswith("#")]
    votes = {mark: sum(mark in line for line in filled) for mark in _SEPARATORS}
    separator = max(votes, key=votes.__getitem__)
    return separator if votes[separator] else " "


def one_spelling(labels: Iterable[str]) -> list[str]:
    """Labels that differ only in letter case or Unicode form, each as it was first spelled."""
    first: dict[str, str] = {}
    return [
        first.setdefault(unicodedata.normalize("NFKC", label).casefold(), label) for label in labels
    ]


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, trimmed cells) for each row that is not empty.

    Title, comment and header rows are left to the caller.
    """
    with open_text(path) as handle:
        lines = handle.readlines()
    reader = csv.reader(lines, delimiter=separator_of(lines), skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(path, f"line {reader.line_num}: {error}", "check its quotes") from error
