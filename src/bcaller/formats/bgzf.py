"""BGZF, the blocked gzip of BAM and VCF (SAM specification, section 4.1), through libdeflate."""

import os
import struct
from collections.abc import Generator, Iterator
from typing import BinaryIO

import deflate

from bcaller.errors import InputError

MAX_BLOCK = 1 << 16
END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEADER = END_OF_FILE[:16]
_HEADER_SIZE = 18
WRITTEN_BLOCK = 0xFF00  # leaves room for data that does not compress
_READ_SIZE = 1 << 17


def is_bgzf(start: bytes | memoryview) -> bool:
    """Whether these bytes begin with a block header, laid out as htslib requires."""
    return start[:3] == _HEADER[:3] and start[10:16] == _HEADER[10:]


def damaged(source: object) -> InputError:
    return InputError(source, "is truncated or corrupt", "copy it again and rebuild its index")


def inflate_blocks(handle: BinaryIO, source: object) -> Iterator[bytearray]:
    """Yield each block's data, checksum verified, from the handle's position to the file's end."""
    pending = b""
    last_size = 0
    while more := handle.read(_READ_SIZE):
        view, start = memoryview(pending + more), 0
        while start + _HEADER_SIZE <= len(view):
            end = start + (view[start + 16] | view[start + 17] << 8) + 1
            if not is_bgzf(view[start : start + _HEADER_SIZE]) or end - start < len(END_OF_FILE):
                raise damaged(source)
            if end > len(view):
                break
            last_size = int.from_bytes(view[end - 4 : end], "little")
            if last_size > MAX_BLOCK:
                raise damaged(source)
            if last_size:
                try:
                    yield deflate.gzip_decompress(view[start:end], last_size)
                except deflate.DeflateError as error:
                    raise damaged(source) from error
            elif end - start > len(END_OF_FILE) + 3:  # too long to be empty
                raise damaged(source)
            start = end
        pending = bytes(view[start:])
    if pending or last_size:  # a whole file ends with an empty block
        raise damaged(source)


def inflate_from(handle: BinaryIO, offset: int, source: object) -> Generator[bytearray]:
    """Like `inflate_blocks`, from a virtual offset."""
    size = handle.seek(0, os.SEEK_END)
    handle.seek(offset >> 16)
    blocks = inflate_blocks(handle, source)
    first = next(blocks, bytearray())
    if offset >> 16 > size or len(first) < offset & 0xFFFF:
        raise damaged(source)
    yield first[offset & 0xFFFF :]
    yield from blocks


def compress(data: bytes | memoryview, level: int = 4) -> bytes:
    """`data` as whole blocks. Results can be joined; a file ends with END_OF_FILE."""
    return b"".join(blocks_of(data, level))


def blocks_of(data: bytes | memoryview, level: int) -> Iterator[bytes]:
    """A block for each WRITTEN_BLOCK bytes."""
    for start in range(0, len(data), WRITTEN_BLOCK):
        piece = data[start : start + WRITTEN_BLOCK]
        packed = deflate.deflate_compress(piece, level)
        size = struct.pack("<H", len(packed) + _HEADER_SIZE + 7)
        yield b"".join(
            [_HEADER, size, packed, struct.pack("<II", deflate.crc32(piece), len(piece))]
        )
