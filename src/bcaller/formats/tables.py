"""Small delimited tables, as people save them."""

import csv
import gzip
from collections.abc import Iterator
from pathlib import Path

from bcaller.errors import InputError

_SEPARATORS = "\t,;|"


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, trimmed cells) for each row that is not empty.

    The separator is whichever of tab, comma, semicolon and bar most lines have; with none of
    them, spaces separate. Title, comment and header rows are left to the caller.
    """
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as handle:
            lines = handle.readlines()
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile) as error:
        raise InputError(path, "is not readable UTF-8 text", "save it as UTF-8") from error
    filled = [line for line in lines[:1000] if line.strip() and not line.startswith("#")]
    votes = {mark: sum(mark in line for line in filled) for mark in _SEPARATORS}
    separator = max(votes, key=votes.__getitem__)
    reader = csv.reader(
        lines, delimiter=separator if votes[separator] else " ", skipinitialspace=True
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(path, f"line {reader.line_num}: {error}", "check its quotes") from error
