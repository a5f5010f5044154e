"""Columns of strings, built and taken apart without a Python loop over the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bcaller.native.jit import Array, inline, kernel
from bcaller.native.memory import move_bytes

_DOT, _MINUS, _PLUS, _ZERO, _EQUALS, _SEMICOLON, _LOWER_E = b".-+0=;e"
_NUMBER_WIDTH = 22
_SHORT = 32  # bytes that a loop copies sooner than a call does


def _bytes(text: str) -> Array:
    return np.frombuffer(bytearray(text.encode(errors="surrogateescape")), np.uint8)


def _int64(values: Array) -> Array:
    return np.ascontiguousarray(values, np.int64)


@dataclass(frozen=True)
class Text:
    """Row i is data[starts[i]:ends[i]]. Rows may share data, so selecting them copies none."""

    data: Array  # writable uint8
    starts: Array  # contiguous int64
    ends: Array

    @staticmethod
    def of(strings: Iterable[str]) -> "Text":
        encoded = [_bytes(each) for each in strings]
        return Text.packed(np.concatenate([_bytes(""), *encoded]), np.array([*map(len, encoded)]))

    @staticmethod
    def packed(data: Array, lengths: Array) -> "Text":
        """Rows that lie end to end in `data`."""
        ends = np.cumsum(lengths, dtype=np.int64)
        return Text(data, ends - _int64(lengths), ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> "Text":
        return Text(self.data, _int64(self.starts[rows]), _int64(self.ends[rows]))

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    def string(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode(errors="replace")

    def tolist(self) -> list[str]:
        return [self.string(row) for row in range(len(self))]

    def tobytes(self) -> bytes:
        """All the rows, end to end."""
        return concat(self).data.tobytes()

    def only(self, keep: Array) -> "Text":
        """The same rows, emptied where `keep` is false."""
        return Text(self.data, self.starts, np.where(keep, self.ends, self.starts))

    def equals(self, other: "Text | str") -> Array:
        return _equal(*self._arrays(), *_column(other, len(self))._arrays())

    def split(self, separator: str) -> tuple["Text", Array]:
        """Every row's pieces in one column, and how many each row has (an empty row has one)."""
        starts, ends, counts = _split(*self._arrays(), ord(separator))
        return Text(self.data, starts, ends), counts

    def fields(self, separator: str, count: int) -> list["Text"]:
        """The first `count` - 1 pieces of each row, then the rest. Absent pieces are empty."""
        starts, ends = _fields(*self._arrays(), ord(separator), count)
        return [Text(self.data, *pair) for pair in zip(starts, ends, strict=True)]

    def tagged(self, key: str) -> "Text":
        """The value of `key` in rows like `a=1;b=2`; empty where there is none."""
        return Text(self.data, *_tagged(*self._arrays(), _bytes(key)))

    def numbers(self) -> Array:
        """Each row as a float64; NaN where it is not a number."""
        return _numbers(*self._arrays())

    def join(self, sizes: Array, separator: str) -> "Text":
        """Join each run of `sizes` rows into one: the inverse of `split`."""
        edges = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        followed = np.ones(len(self), np.bool_)
        followed[edges[1:][sizes > 0] - 1] = False
        pieces = concat(self, _column(separator, len(self)).only(followed))
        bounds = np.concatenate([[0], pieces.ends])[edges]
        return Text(pieces.data, bounds[:-1].copy(), bounds[1:].copy())

    def _arrays(self) -> tuple[Array, Array, Array]:
        return self.data, self.starts, self.ends


def _column(part: Text | str, rows: int) -> Text:
    if isinstance(part, Text):
        return part
    data = _bytes(part)
    return Text(data, np.zeros(rows, np.int64), np.full(rows, len(data), np.int64))


def concat(*parts: Text | str) -> Text:
    """Row by row, the parts one after another. A str stands in every row."""
    rows = next(len(part) for part in parts if isinstance(part, Text))
    columns = [_column(part, rows) for part in parts]
    if any(len(column) != rows for column in columns):
        raise ValueError("columns differ in length")
    lengths = np.sum([column.lengths for column in columns], axis=0)
    result = Text.packed(np.empty(lengths.sum(), np.uint8), lengths)
    cursors = result.starts.copy()
    for column in columns:
        _append(result.data, cursors, *column._arrays())
    return result


def stack(columns: Iterable[Text]) -> Text:
    """The rows of each column in turn."""
    columns = list(columns)
    lengths = np.concatenate([column.lengths for column in columns])
    result, first = Text.packed(np.empty(lengths.sum(), np.uint8), lengths), 0
    for column in columns:
        _append(result.data, result.starts[first : first + len(column)].copy(), *column._arrays())
        first += len(column)
    return result


def where(condition: Array, chosen: Text | str, otherwise: Text | str) -> Text:
    rows = len(condition)
    return concat(_column(chosen, rows).only(condition), _column(otherwise, rows).only(~condition))


def numerals(values: Array, places: int = 0) -> Text:
    """Numbers under 1e18 rounded to `places` decimals, with no trailing zeros; NaN is `.`."""
    return Text(*_numerals(np.ascontiguousarray(values, np.float64), places))


@kernel
def _append(out: Array, cursors: Array, data: Array, starts: Array, ends: Array) -> None:
    for row in range(len(starts)):
        target, source = np.uint64(cursors[row]), np.uint64(starts[row])
        length = ends[row] - starts[row]
        if length > _SHORT:
            move_bytes(out.ctypes.data + target, data.ctypes.data + source, length)
        else:
            for offset in range(np.uint64(length)):
                out[target + offset] = data[source + offset]
        cursors[row] += length


@inline
def _same(data: Array, start: int, other: Array, other_start: int, length: int) -> bool:
    offset = 0
    while offset < length and data[start + offset] == other[other_start + offset]:
        offset += 1
    return offset == length


@kernel
def _equal(
    data: Array, starts: Array, ends: Array, other: Array, other_starts: Array, other_ends: Array
) -> Array:
    equal = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        length = ends[row] - starts[row]
        if length == other_ends[row] - other_starts[row]:
            equal[row] = _same(data, starts[row], other, other_starts[row], length)
    return equal


@inline
def _find(data: Array, start: int, end: int, byte: int) -> int:
    while start < end and data[np.uint64(start)] != byte:
        start += 1
    return start


@kernel
def _split(data: Array, starts: Array, ends: Array, separator: int) -> tuple[Array, Array, Array]:
    counts = np.empty(len(starts), np.int64)
    total = 0
    for row in range(len(starts)):
        count = 1
        for index in range(np.uint64(starts[row]), np.uint64(ends[row])):
            count += data[index] == separator
        counts[row] = count
        total += count
    piece_starts, piece_ends = np.empty(total, np.int64), np.empty(total, np.int64)
    piece = 0
    for row in range(len(starts)):
        start = starts[row]
        for _ in range(counts[row]):
            piece_starts[piece] = start
            piece_ends[piece] = _find(data, start, ends[row], separator)
            start = piece_ends[piece] + 1
            piece += 1
    return piece_starts, piece_ends, counts


@kernel
def _fields(
    data: Array, starts: Array, ends: Array, separator: int, count: int
) -> tuple[Array, Array]:
    field_starts = np.empty((count, len(starts)), np.int64)
    field_ends = np.empty((count, len(starts)), np.int64)
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        for field in range(count):
            field_starts[field, row] = start
            field_ends[field, row] = (
                _find(data, start, end, separator) if field < count - 1 else end
            )
            start = min(field_ends[field, row] + 1, end)
    return field_starts, field_ends


@kernel
def _tagged(data: Array, starts: Array, ends: Array, key: Array) -> tuple[Array, Array]:
    value_starts, value_ends = np.zeros(len(starts), np.int64), np.zeros(len(starts), np.int64)
    for row in range(len(starts)):
        start = starts[row]
        while start + len(key) < ends[row]:
            end = _find(data, start, ends[row], _SEMICOLON)
            if data[start + len(key)] == _EQUALS and _same(data, start, key, 0, len(key)):
                value_starts[row], value_ends[row] = start + len(key) + 1, end
                break
            start = end + 1
    return value_starts, value_ends


@inline
def _digits(data: Array, start: int, end: int, value: float) -> tuple[int, float]:
    """Read on from `value` while there are digits; returns where they stop and the new value."""
    while start < end and _ZERO <= data[start] < _ZERO + 10:
        value = value * 10 + (data[start] - _ZERO)
        start += 1
    return start, value


@inline
def _sign(data: Array, start: int, end: int) -> tuple[int, int]:
    if start < end and (data[start] == _MINUS or data[start] == _PLUS):
        return start + 1, -1 if data[start] == _MINUS else 1
    return start, 1


@kernel
def _numbers(data: Array, starts: Array, ends: Array) -> Array:
    numbers = np.empty(len(starts), np.float64)
    for row in range(len(starts)):
        end = ends[row]
        first, sign = _sign(data, starts[row], end)
        cursor, value = _digits(data, first, end, 0.0)
        valid, power = cursor > first, 0.0
        if cursor < end and data[cursor] == _DOT:
            first = cursor + 1
            cursor, value = _digits(data, first, end, value)
            valid, power = valid or cursor > first, float(first - cursor)
        if cursor < end and data[cursor] | 32 == _LOWER_E:
            first, exponent_sign = _sign(data, cursor + 1, end)
            cursor, exponent = _digits(data, first, end, 0.0)
            valid, power = valid and cursor > first, power + exponent_sign * exponent
        if power:
            value = value * 10.0**power if power > 0 else value / 10.0**-power
        numbers[row] = sign * value if valid and cursor == end else np.nan
    return numbers


@kernel
def _numerals(values: Array, places: int) -> tuple[Array, Array, Array]:
    data = np.empty(len(values) * _NUMBER_WIDTH, np.uint8)
    starts, ends = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    scale = 10.0**places
    cursor = len(data)  # digits come out last first, so the buffer fills backwards
    for row in range(len(values)):
        ends[row] = cursor
        if not abs(values[row]) * scale < 1e18:
            cursor -= 1
            data[cursor] = _DOT
        else:
            whole, decimals = int(abs(values[row]) * scale + 0.5), places
            negative = values[row] < 0 and whole > 0
            while decimals and whole % 10 == 0:
                whole, decimals = whole // 10, decimals - 1
            while whole or decimals >= 0:
                cursor -= 1
                data[cursor] = _ZERO + whole % 10
                whole, decimals = whole // 10, decimals - 1
                if decimals == 0:
                    cursor -= 1
                    data[cursor] = _DOT
            if negative:
                cursor -= 1
                data[cursor] = _MINUS
        starts[row] = cursor
    return data, starts, ends
