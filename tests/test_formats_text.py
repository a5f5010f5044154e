"""Columns of text against Python's own strings."""

import math
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bcaller.formats.tables.text import Text, concat, numerals, stack, where

cell = st.text("ab,;=é", max_size=8)
rows = st.lists(cell, max_size=8)


@given(rows)
def test_split_and_join(strings):
    pieces, counts = Text.of(strings).split(",")
    assert pieces.tolist() == [piece for each in strings for piece in each.split(",")]
    assert counts.tolist() == [each.count(",") + 1 for each in strings]
    assert pieces.join(counts, ",").tolist() == strings


@given(st.lists(rows, max_size=5))
def test_join_takes_empty_runs(groups):
    column = Text.of(each for group in groups for each in group)
    sizes = np.array([*map(len, groups)], np.int64)
    assert column.join(sizes, "--").tolist() == ["--".join(group) for group in groups]


@given(rows, st.integers(1, 4))
def test_fields(strings, count):
    expected = [(each.split(",", count - 1) + [""] * count)[:count] for each in strings]
    columns = [column.tolist() for column in Text.of(strings).fields(",", count)]
    assert [list(row) for row in zip(*columns, strict=True)] == expected


@given(st.lists(st.text("ab;=", max_size=12)), st.sampled_from(["a", "ab"]))
def test_tagged(strings, key):
    def slow(row):
        values = [each[len(key) + 1 :] for each in row.split(";") if each.startswith(f"{key}=")]
        return values[0] if values else ""

    assert Text.of(strings).tagged(key).tolist() == [*map(slow, strings)]


@given(st.lists(st.tuples(cell, cell, st.booleans())))
def test_row_by_row_operations(table):
    left, right = (Text.of(row[side] for row in table) for side in (0, 1))
    flags = np.array([row[2] for row in table], np.bool_)
    assert left.equals(right).tolist() == [a == b for a, b, _ in table]
    assert left.equals("a").tolist() == [a == "a" for a, _, _ in table]
    assert concat(left, "\t", right).tolist() == [f"{a}\t{b}" for a, b, _ in table]
    assert where(flags, left, right).tolist() == [a if flag else b for a, b, flag in table]
    assert stack([left[flags], right]).tolist() == [
        *(a for a, _, flag in table if flag),
        *(b for _, b, _ in table),
    ]
    assert left[::-1].tobytes() == "".join(a for a, _, _ in table[::-1]).encode()


def test_columns_must_be_equally_long():
    with pytest.raises(ValueError, match="differ in length"):
        concat(Text.of("ab"), Text.of("a"))


@given(st.lists(st.text("0159.-+eEx", max_size=4) | st.floats(1e-30, 1e30).map(repr)))
def test_numbers(strings):
    def slow(text):
        try:
            return float(text)
        except ValueError:
            return math.nan

    np.testing.assert_allclose(Text.of(strings).numbers(), [*map(slow, strings)], rtol=1e-14)


@given(st.lists(st.integers(-(2**53), 2**53)))
def test_whole_numbers_are_read_exactly(values):
    assert Text.of(map(str, values)).numbers().tolist() == values


@given(st.lists(st.integers(-(2**36), 2**36)), st.integers(0, 4))
def test_numerals(steps, places):
    def slow(value):
        rounded = Decimal(value).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
        return f"{rounded.normalize():f}" if rounded else "0"

    values = np.array(steps) / 1024  # exact in binary, so that ties are real
    assert numerals(values, places).tolist() == [*map(slow, values.tolist())]


def test_numerals_that_are_not_numbers():
    assert numerals(np.array([np.nan, np.inf, -np.inf]), 2).tolist() == ["."] * 3
