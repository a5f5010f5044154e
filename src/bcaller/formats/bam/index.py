"""Find a reads file's index, and check a BAI, which has no checksum and which htslib trusts."""

from pathlib import Path

import numpy as np

from bcaller.errors import InputError
from bcaller.native.jit import Array, allocating, inline, kernel
from bcaller.native.memory import load_int64, load_uint32

_MAGIC = b"BAI\1"
_LEVELS, _LAST_BIN, _COUNTS_BIN = 5, 37448, 37450


def indexes_beside(reads: Path, kinds: tuple[str, ...]) -> list[Path]:
    """Best first: x.bam.bai before x.bai, and those beside a link before its target's."""
    names = (
        Path(f"{stem}.{suffix}")
        for place in (reads, reads.resolve())
        for stem in (place, place.with_suffix(""))
        for kind in kinds
        for suffix in (kind, kind.upper())
    )
    return [path for path in dict.fromkeys(names) if path.is_file()]


def is_bai(index: Path) -> bool:
    with index.open("rb") as handle:
        return handle.read(len(_MAGIC)) == _MAGIC


def check_bai(index: Path) -> None:
    """By the SAM specification, section 5.2. Another kind of index passes."""
    if is_bai(index) and not _is_sound(np.fromfile(index, np.uint8)):
        raise InputError(index, "is a corrupt index", "run `samtools index` again")


@inline
def _windows_of(number: int) -> tuple[int, int]:
    """The windows of the linear index that a bin covers."""
    level = _LEVELS
    while number < (1 << 3 * level) // 7:
        level -= 1
    size = 1 << 3 * (_LEVELS - level)
    first = (number - (1 << 3 * level) // 7) * size
    return first, first + size


@allocating
def _bins_hold_windows(data: Array, cursor: int, linear: int, windows: int) -> bool:
    """A query finds a window's first read only if a bin over that window has it in a chunk."""
    held, counted = np.zeros(windows, np.bool_), False
    while cursor < linear - 4:
        number, end = load_uint32(data, cursor), cursor + 8 + 16 * load_uint32(data, cursor + 4)
        first, last = _windows_of(number)
        for chunk in range(cursor + 8, end if number != _COUNTS_BIN else 0, 16):
            low, high = load_int64(data, chunk), load_int64(data, chunk + 8)
            # Indexers differ by a base on where an unmapped read lies, hence the window before.
            for window in range(max(first - 1, 0), min(last, windows)):
                held[window] |= low <= load_int64(data, linear + 8 * window) < high
        cursor, counted = end, counted or number == _COUNTS_BIN
    if not counted:  # bamtools, which writes no counts, gives windows earlier offsets than theirs
        return True
    found = False
    for window in range(windows):  # an empty window repeats a neighbour's offset, or has none
        offset = load_int64(data, linear + 8 * window)
        found = found or held[window] or offset == 0
        if window + 1 == windows or load_int64(data, linear + 8 * window + 8) != offset:
            if not found:
                return False
            found = False
    return True


@kernel
def _is_sound(data: Array) -> bool:
    cursor, size = 8, len(data)
    for _ in range(load_uint32(data, 4) if size >= cursor else 0):
        if cursor + 8 > size:
            return False
        bins = cursor = cursor + 4
        for _ in range(load_uint32(data, bins - 4)):
            if cursor + 8 > size or _LAST_BIN < load_uint32(data, cursor) != _COUNTS_BIN:
                return False
            cursor += 8 + 16 * load_uint32(data, cursor + 4)
        if cursor + 4 > size:
            return False
        linear, windows = cursor + 4, load_uint32(data, cursor)
        cursor = linear + 8 * windows
        if cursor > size or not _bins_hold_windows(data, bins, linear, windows):
            return False
    return size == cursor or size == cursor + 8  # the unplaced count is optional
