"""BGZF, the blocked gzip of BAM and VCF (SAM specification, section 4.1), through libdeflate."""

import struct
from collections.abc import Iterator

import deflate

from bcaller.errors import InputError

MAX_BLOCK = 1 << 16
END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEADER = END_OF_FILE[:16]
HEADER_SIZE = 18
WRITTEN_BLOCK = 0xFF00  # leaves room for data that does not compress


def is_bgzf(start: bytes | memoryview) -> bool:
    """Whether these bytes begin with a block header, laid out as htslib requires."""
    return start[:3] == _HEADER[:3] and start[10:16] == _HEADER[10:]


def damaged(source: object) -> InputError:
    return InputError(source, "is truncated or corrupt", "copy it again and rebuild its index")


def compress(data: bytes | memoryview, level: int = 4) -> bytes:
    """`data` as whole blocks. Results can be joined; a file ends with END_OF_FILE."""
    return b"".join(blocks_of(data, level))


def blocks_of(data: bytes | memoryview, level: int) -> Iterator[bytes]:
    """A block for each WRITTEN_BLOCK bytes."""
    for start in range(0, len(data), WRITTEN_BLOCK):
        piece = data[start : start + WRITTEN_BLOCK]
        packed = deflate.deflate_compress(piece, level)
        size = struct.pack("<H", len(packed) + HEADER_SIZE + 7)
        yield b"".join(
            [_HEADER, size, packed, struct.pack("<II", deflate.crc32(piece), len(piece))]
        )
