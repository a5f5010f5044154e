"""Join the sorted BEDs of a sample's shards. Only the lines at their edges are parsed."""

from collections.abc import Sequence
from pathlib import Path

from bcaller.errors import InputError
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io.output import staged


def gather_beds(paths: Sequence[Path], reference: Reference, output: Path) -> None:
    """Write the BEDs, given in any order, as one, joining intervals that touch at an edge."""
    firsts = {}
    for path in paths:
        with path.open("rb") as handle:
            if line := handle.readline():
                firsts[path] = _span(line, reference, path)
    with staged(output, [reference.path, *paths]) as partial, partial.open("wb") as joined:
        held = b""  # the last line so far, which the next part may lengthen
        for path in sorted(firsts, key=firsts.__getitem__):
            text, first = path.read_bytes(), firsts[path]
            if not text.endswith(b"\n"):
                raise InputError(path, "is truncated", "make it again")
            if held:
                last = _span(held, reference, path)
                if (last.contig, last.end) > (first.contig, first.start):
                    raise InputError(path, "overlaps another part", "give each region once")
                if (last.contig, last.end) == (first.contig, first.start):
                    held, text = held.rpartition(b"\t")[0] + b"\t", text.split(b"\t", 2)[2]
            lines, newline, unfinished = (held + text[:-1]).rpartition(b"\n")
            joined.write(lines + newline)
            held = unfinished + b"\n"
        joined.write(held)


def _span(line: bytes, reference: Reference, path: Path) -> Span:
    name, *bounds = line.decode(errors="replace").rstrip("\n").split("\t")
    if len(bounds) != 2 or not all(map(str.isdecimal, bounds)):
        raise InputError(path, "is not a three-column BED", "give that of `bcaller call`")
    contig = reference.find(name)
    if contig is None:
        raise reference.mismatch([name], path)
    return Span(contig, *map(int, bounds))
