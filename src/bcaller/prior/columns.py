"""Long HDF5 columns, shuffled and deflated a chunk at a time.

Any HDF5 reader opens them. Here the chunks go through libdeflate instead of HDF5's filters,
which takes half the time and does not hold the library's lock.
"""

import hashlib
from functools import lru_cache, partial
from typing import Any

import deflate
import h5py
import numpy as np

from bcaller.native.jit import Array

_LEVEL = 1
_CHUNKS_KEPT = 8  # counting and calling ask for the same rows, one after the other


class ColumnWriter:
    def __init__(self, file: h5py.File, name: str, dtype: str, chunk_rows: int) -> None:
        self._dataset = file.create_dataset(
            name,
            (0,),
            dtype,
            maxshape=(None,),
            chunks=(chunk_rows,),
            shuffle=True,
            compression="gzip",
            compression_opts=_LEVEL,
        )
        self._chunk = np.zeros(chunk_rows, dtype)
        self._filled = 0
        self.digest = hashlib.sha256()
        self.rows = 0

    def extend(self, values: Array) -> None:
        while len(values):
            taken = min(len(values), len(self._chunk) - self._filled)
            self._chunk[self._filled : self._filled + taken] = values[:taken]
            values = values[taken:]
            self._filled += taken
            self.rows += taken
            if self._filled == len(self._chunk):
                self._write_chunk()

    def finish(self) -> None:
        if self._filled:
            self._chunk[self._filled :] = 0
            self._write_chunk()

    def _write_chunk(self) -> None:
        self.digest.update(self._chunk[: self._filled].data)
        shuffled = self._chunk.view(np.uint8).reshape(len(self._chunk), -1).T.tobytes()
        packed = bytes(deflate.zlib_compress(shuffled, _LEVEL))
        self._dataset.id.set_extent((self.rows,))
        self._dataset.id.write_direct_chunk((self.rows - self._filled,), packed)
        self._filled = 0


class ColumnReader:
    """Takes slices that lie inside the column. A damaged one raises OSError, as in h5py."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        if not dataset.shuffle or dataset.compression != "gzip":
            raise OSError(f"{dataset.name} has other filters than it was written with")
        self._dtype, self._chunk_rows = dataset.dtype, dataset.chunks[0]
        self._chunk = lru_cache(_CHUNKS_KEPT)(
            partial(_read_chunk, dataset.id, self._dtype, self._chunk_rows)
        )

    def __getitem__(self, rows: slice) -> Array:
        size, values = self._chunk_rows, np.empty(rows.stop - rows.start, self._dtype)
        for start in range(rows.start // size * size, rows.stop if len(values) else 0, size):
            first, last = max(start, rows.start), min(start + size, rows.stop)
            values[first - rows.start : last - rows.start] = self._chunk(start)[
                first - start : last - start
            ]
        return values


def _read_chunk(dataset: h5py.h5d.DatasetID, dtype: np.dtype[Any], size: int, start: int) -> Array:
    try:
        data = deflate.zlib_decompress(
            dataset.read_direct_chunk((start,))[1], size * dtype.itemsize
        )
    except deflate.DeflateError as error:
        raise OSError("a chunk does not inflate") from error
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, size)
    values = np.zeros((size, dtype.itemsize), np.uint8)
    for byte in np.flatnonzero(planes.max(axis=1)):  # most planes are all zero
        values[:, byte] = planes[byte]
    return values.view(dtype).ravel()
