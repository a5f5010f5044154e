"""Files of intervals: BED, Picard's interval_list, and GATK's list of `contig:start-end`."""

import re
from pathlib import Path
from typing import NamedTuple

from bcaller.errors import InputError
from bcaller.formats.genome.reference import MAX_CONTIG_LENGTH, Reference
from bcaller.formats.tables.rows import open_text, read_rows

RANGE = re.compile(r"(.+):([\d,]*\d)(?:(-|\+$)([\d,]*\d)?)?")
_WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:,\d{3})+)(?:\.0{1,2})?", re.ASCII)
_SAM_HEADER = ("@HD", "@SQ", "@RG", "@PG", "@CO")


class Interval(NamedTuple):
    contig: str
    start: int
    end: int
    line: int


def range_bounds(parts: re.Match[str], length: int) -> tuple[int, int]:
    """The first and last base of a RANGE, counted from 1."""
    first = int(parts[2].replace(",", ""))
    return first, int(parts[4].replace(",", "")) if parts[4] else length if parts[3] else first


def read_intervals(path: Path, reference: Reference) -> list[Interval]:
    """The format is told by the contents, since pipelines rename their files."""
    with open_text(path) as handle:
        lines = {number: line.strip() for number, line in enumerate(handle, 1)}
    lines = {number: line for number, line in lines.items() if line and line[0] != "#"}
    if all(len(line.split()) == 1 for line in lines.values()) and any(
        reference.find(_contig_of(line, reference)) is not None for line in lines.values()
    ):
        return [_region(path, number, line, reference) for number, line in lines.items()]
    return _table(path, reference)


def _contig_of(region: str, reference: Reference) -> str:
    """The whole text is tried first, since a name may itself hold a colon."""
    parts = RANGE.fullmatch(region)
    return parts[1] if parts and reference.find(region) is None else region


def _region(path: Path, line: int, text: str, reference: Reference) -> Interval:
    contig, parts = _contig_of(text, reference), RANGE.fullmatch(text)
    first, last = 1, MAX_CONTIG_LENGTH
    if parts and contig != text:
        first, last = range_bounds(parts, last)
    # A mistyped range would otherwise pass for a contig that the reference lacks.
    named = re.split("[:,;]", text)[0]
    mistyped = reference.find(contig) is None and reference.find(named) is not None
    if mistyped or not 1 <= first <= last:
        raise InputError(
            path,
            f"line {line} is not an interval: {text[:80]}",
            "write contig or contig:start-end, counted from 1",
        )
    return Interval(contig, first - 1, last, line)


def _table(path: Path, reference: Reference) -> list[Interval]:
    """An interval_list, which counts from 1, has a SAM header or at least its name."""
    origin = int(path.name.lower().removesuffix(".gz").endswith(".interval_list"))
    rows: list[Interval] = []
    lengths: dict[str, int | None] = {}
    for line, cells in read_rows(path):
        word = cells[0].partition(" ")[0]
        if word in _SAM_HEADER:
            origin, fields = 1, {cell[:3]: cell[3:] for cell in cells}
            if "SN:" in fields and fields.get("LN:", "").isdecimal():
                lengths[fields["SN:"]] = int(fields["LN:"])
            continue
        if word.startswith("#") or word in ("track", "browser"):
            continue
        bounds = [_WHOLE_NUMBER.fullmatch(cell) for cell in cells[1:3]]
        numbers = [int(bound[1].replace(",", "")) for bound in bounds if bound]
        if len(numbers) == 2 and 0 <= numbers[0] - origin <= numbers[1]:
            rows.append(Interval(cells[0], numbers[0] - origin, numbers[1], line))
        elif rows or reference.find(word) is not None:  # else a title
            raise InputError(
                path,
                f"line {line} is not an interval: {' '.join(cells[:3])[:80]}",
                f"write contig, start and end, with start from {origin} and no greater than end",
            )
    reference.match({row.contig: lengths.get(row.contig) for row in rows if lengths}, path)
    return rows
