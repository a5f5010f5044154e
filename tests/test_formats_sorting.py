"""The sorter and the merge against Python's own stable sort."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bcaller.formats.tables.sorting import Keyed, Sorter, merge
from bcaller.formats.tables.text import Text

PIECES = st.lists(st.lists(st.integers(0, 9), max_size=12), max_size=40)


def numbered(pieces, width=0):
    return [
        [(key, f"{number}.{row}".ljust(width)) for row, key in enumerate(piece)]
        for number, piece in enumerate(pieces)
    ]


def keyed(rows):
    return Keyed(np.array([key for key, _ in rows], np.int64), Text.of(text for _, text in rows))


def flat(pieces):
    return [row for keys, rows in pieces for row in zip(keys.tolist(), rows.tolist(), strict=True)]


def stably(pieces):
    return sorted((row for piece in pieces for row in piece), key=lambda row: row[0])


@settings(max_examples=40)
@given(PIECES, st.sampled_from([1, 400_000, 10**9]))
def test_sorter(tmp_path, pieces, run_bytes):
    pieces = numbered(pieces, 30_000)  # so that a run has several chunks
    with Sorter(tmp_path, run_bytes) as sorter:
        for piece in pieces:
            sorter.add(keyed(piece))
        assert flat(sorter.sorted()) == stably(pieces)


@given(PIECES)
def test_merge(pieces):
    streams = numbered(map(sorted, pieces))
    assert flat(merge([keyed(rows).cut(10) for rows in streams])) == stably(streams)
