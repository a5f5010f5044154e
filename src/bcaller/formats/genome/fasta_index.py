"""Whether a .fai describes its FASTA. htslib trusts it, and with a stale one gives other bases."""

import os
from pathlib import Path

_MOST_CHECKED = 50  # an edit moves every later contig, and the last is always among these
_LONGEST_TITLE = 1 << 16


def index_matches(fasta: Path) -> bool:
    """A compressed FASTA passes: its offsets are not the file's."""
    lines = Path(f"{fasta}.fai").read_bytes().splitlines()[::-1]
    with fasta.open("rb") as handle:
        if handle.read(2) == b"\x1f\x8b":
            return True
        chosen = lines[:: len(lines) // _MOST_CHECKED + 1]
        try:
            return all(_describes(handle.fileno(), line) for line in chosen)
        except (ValueError, ArithmeticError, OSError):
            return False


def _describes(file: int, line: bytes) -> bool:
    name, *numbers = line.split()
    length, offset, bases, width = map(int, numbers[:4])
    start = max(offset - _LONGEST_TITLE, 0)
    before = os.pread(file, offset - start, start)
    title = before.rstrip().rpartition(b"\n")[2]
    if not (before.endswith(b"\n") and title[:1] == b">" and title[1:].split()[:1] == [name]):
        return False
    if not length:
        return True
    rows, column = divmod(length - 1, bases)
    tail = os.pread(file, 100, offset + rows * width + column)
    words = tail.split()
    ends_there = len(words) == 1 or tail[1:].lstrip()[:1] == b">"
    wraps = not rows or os.pread(file, 1, offset + width - 1) == b"\n"
    return words[:1] == [tail[:1]] and ends_there and wraps
