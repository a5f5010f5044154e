"""Sort rows of bytes by a number, stably and in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import deflate
import numpy as np

from bcaller.formats.tables.text import Text, concat, stack
from bcaller.native.jit import Array

NO_MORE = np.iinfo(np.int64).max
RUN_BYTES = 1 << 27
_CHUNK_BYTES = 1 << 17  # a merge holds one or two chunks of each run


class Keyed(NamedTuple):
    keys: Array  # int64
    rows: Text

    def take(self, chosen: Array | slice) -> "Keyed":
        return Keyed(self.keys[chosen], self.rows[chosen])

    def sorted(self) -> "Keyed":
        return self.take(np.argsort(self.keys, kind="stable"))

    def cut(self, size: int) -> Iterator["Keyed"]:
        """The rows in order, about `size` bytes at a time."""
        edges = np.flatnonzero(np.diff(np.cumsum(self.rows.lengths) // size, prepend=-1)).tolist()
        return (self.take(slice(*pair)) for pair in zip(edges, [*edges[1:], None], strict=False))


def _merged(parts: Sequence[Keyed]) -> Keyed:
    if len(parts) == 1:
        return parts[0].sorted()
    keys = np.concatenate([part.keys for part in parts])
    return Keyed(keys, stack(part.rows for part in parts)).sorted()


def in_order(pieces: Iterable[tuple[Keyed, int, int]]) -> Iterator[Keyed]:
    """Merge sorted pieces. Each comes with its rank among equal keys, and the least key to come."""
    held: list[tuple[int, Keyed]] = []
    settled = 0  # pieces left at the last release: waiting for as many again keeps time linear
    for piece, rank, least in pieces:
        held.append((rank, piece))
        if len(held) >= 2 * settled or settled < 16:
            yield from _release(held, least)
            settled = len(held)
    yield from _release(held, NO_MORE)


def _release(held: list[tuple[int, Keyed]], least: int) -> Iterator[Keyed]:
    held.sort(key=lambda each: each[0])
    cuts = [(rank, piece, int(piece.keys.searchsorted(least))) for rank, piece in held]
    held[:] = [
        (rank, piece.take(slice(at, None))) for rank, piece, at in cuts if at < len(piece.keys)
    ]
    if ready := [piece.take(slice(at)) for _, piece, at in cuts if at]:
        del cuts
        yield _merged(ready)


def merge(streams: Sequence[Iterator[Keyed]]) -> Iterator[Keyed]:
    """Merge sorted streams, none with an empty piece. Ties go to the earlier stream."""

    def pieces() -> Iterator[tuple[Keyed, int, int]]:
        reached = dict.fromkeys(range(len(streams)), -1)
        while reached:
            behind = min(reached, key=reached.__getitem__)
            if (piece := next(streams[behind], None)) is None:
                del reached[behind]
            else:
                reached[behind] = int(piece.keys[-1])
                yield piece, behind, min(reached.values())

    return in_order(pieces())


class Sorter:
    """Takes rows in any order. What does not fit in memory waits in a nameless file in `folder`."""

    def __init__(self, folder: Path, run_bytes: int = RUN_BYTES) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._run_bytes, self._size = run_bytes, 0
        self._run: list[Keyed] = []
        self._chunks: list[tuple[int, int, int, int, int]] = []  # least key, offset, sizes, rows
        self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, piece: Keyed) -> None:
        if len(piece.keys):
            self._run.append(Keyed(piece.keys, concat(piece.rows)))
            self.rows += len(piece.keys)
            self._size += len(self._run[-1].rows.data)
        if self._size >= self._run_bytes:
            self._spill()

    def _end_run(self) -> Keyed:
        run, self._run, self._size = self._run, [], 0
        return _merged(run)

    def _spill(self) -> None:
        for keys, rows in self._end_run().cut(_CHUNK_BYTES):
            data = b"".join([keys.tobytes(), rows.lengths.tobytes(), concat(rows).data.data])
            packed = deflate.deflate_compress(data, 1)
            self._chunks.append(
                (int(keys[0]), self._file.tell(), len(packed), len(data), len(keys))
            )
            self._file.write(packed)

    def sorted(self) -> Iterator[Keyed]:
        """All the rows, in pieces that are not empty."""
        if self._run and not self._chunks:
            return self._end_run().cut(_CHUNK_BYTES * 16)
        if self._run:
            self._spill()
        return in_order(self._stored())

    def _stored(self) -> Iterator[tuple[Keyed, int, int]]:
        chunks = sorted(self._chunks)
        following = [*(chunk[0] for chunk in chunks[1:]), NO_MORE]
        for (_, offset, packed, size, count), least in zip(chunks, following, strict=False):
            self._file.seek(offset)
            data = np.frombuffer(deflate.deflate_decompress(self._file.read(packed), size), "u1")
            keys, lengths = data[: 16 * count].view(np.int64).reshape(2, count)
            yield Keyed(keys, Text.packed(data[16 * count :], lengths)), offset, least
