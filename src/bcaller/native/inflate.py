"""Inflate BGZF many blocks at a time, by calling libdeflate from a kernel."""

import ctypes
import os
from collections.abc import Generator
from typing import Any, BinaryIO

import numpy as np
from deflate import _deflate

from bcaller.formats.io.bgzf import END_OF_FILE, HEADER_SIZE, MAX_BLOCK, damaged
from bcaller.native.jit import Array, kernel, signed
from bcaller.native.memory import call_c, load_int64, load_uint16, load_uint32

_READ_SIZE = 1 << 17
PIECE_ROOM = (1 << 18) + MAX_BLOCK  # a piece stays in the cache until it is used
# Bytes, cut anywhere. The next piece may be put in an array of PIECE_ROOM that is sent for it.
Pieces = Generator[Any, Array | None]
_LEAST_BLOCK = len(END_OF_FILE)
# What htslib requires of a header: its first three bytes, and the six before the block's size.
_MAGIC, _EXTRA = (int.from_bytes(END_OF_FILE[part], "little") for part in (slice(3), slice(10, 16)))
_CORRUPT = -1

_library = ctypes.CDLL(_deflate.__file__)
_library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
_library.libdeflate_free_decompressor.argtypes = (ctypes.c_void_p,)
_DECOMPRESS: Any = ctypes.cast(_library.libdeflate_gzip_decompress, ctypes.c_void_p).value


@kernel
def _inflate(
    handles: tuple[int, int], packed: Array, start: int, out: Array
) -> tuple[int, int, int]:
    """Whole blocks while they fit. Returns where it stopped, the bytes made, and the last's."""
    filled, size = 0, 0
    while start + HEADER_SIZE <= len(packed) and filled + MAX_BLOCK <= len(out):
        length = load_uint16(packed, start + 16) + 1
        magic, extra = load_uint32(packed, start) & 2**24 - 1, load_int64(packed, start + 10)
        if magic != _MAGIC or extra & 2**48 - 1 != _EXTRA or length < _LEAST_BLOCK:
            return start, _CORRUPT, 0
        if start + length > len(packed):
            break
        size = load_uint32(packed, start + length - 4)
        source, target = signed(packed.ctypes.data) + start, signed(out.ctypes.data) + filled
        if size > MAX_BLOCK or call_c(handles[0], (handles[1], source, length, target, size, 0)):
            return start, _CORRUPT, 0
        start, filled = start + length, filled + size
    return start, filled, size


def inflate_blocks(handle: BinaryIO, source: object) -> Pieces:
    """The data from the handle's position on, checksums verified. The first block comes alone."""
    pending, last_size, out = b"", 0, np.empty(MAX_BLOCK, np.uint8)
    handles = _DECOMPRESS, _library.libdeflate_alloc_decompressor()
    if not handles[1]:
        raise MemoryError
    try:
        while more := handle.read(_READ_SIZE):
            packed, start = np.frombuffer(pending + more, np.uint8), 0
            while True:
                end, filled, size = _inflate(handles, packed, start, out)
                if filled == _CORRUPT:
                    raise damaged(source)
                if end == start:
                    break
                start, last_size = end, size
                if filled:
                    room = yield out[:filled].data
                    out = np.empty(PIECE_ROOM, np.uint8) if room is None else room[:PIECE_ROOM]
            pending = packed[start:].tobytes()
    finally:
        _library.libdeflate_free_decompressor(handles[1])
    if pending or last_size:  # a whole file ends with an empty block
        raise damaged(source)


def inflate_from(handle: BinaryIO, offset: int, source: object) -> Pieces:
    """Like `inflate_blocks`, from a virtual offset."""
    size = handle.seek(0, os.SEEK_END)
    handle.seek(offset >> 16)
    blocks = inflate_blocks(handle, source)
    first = next(blocks, memoryview(b""))
    if offset >> 16 > size or len(first) < offset & 0xFFFF:
        raise damaged(source)
    yield first[offset & 0xFFFF :]
    yield from blocks
