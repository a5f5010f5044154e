"""Whether a TBI or CSI is of a VCF as it is now, from the layouts in their specifications."""

import gzip
import struct
import zlib
from pathlib import Path

from bcaller.errors import InputError
from bcaller.formats.io import bgzf
from bcaller.native.inflate import inflate_from

_TBI_DEPTH = 5


def index_fits(vcf: Path, index: Path) -> bool:
    """Whether the index's last record ends where the data does. Edits move that place."""
    try:
        start, end = _last_chunk(gzip.decompress(index.read_bytes()))
        with vcf.open("rb") as handle:
            has_records = any(inflate_from(handle, start, vcf))
            has_more = any(inflate_from(handle, end, vcf))
    except (InputError, struct.error, EOFError, gzip.BadGzipFile, zlib.error):
        return False
    data_size = vcf.stat().st_size - len(bgzf.END_OF_FILE)
    return has_records and not has_more and end >> 16 <= data_size


def _last_chunk(index: bytes) -> tuple[int, int]:
    """The virtual offsets at which the file's last run of records starts and ends."""
    is_tbi = index.startswith(b"TBI")
    if is_tbi:
        contigs, names_size = struct.unpack_from("<4xI24xI", index)
        depth, cursor, bin_head = _TBI_DEPTH, 36 + names_size, struct.Struct("<II")
    else:
        depth, names_size = struct.unpack_from("<8xB3xI", index)
        (contigs,) = struct.unpack_from("<I", index, 16 + names_size)
        cursor, bin_head = 20 + names_size, struct.Struct("<I8xI")
    counts_bin, last = 8 ** (depth + 1) // 7 + 1, (0, 0)
    for _ in range(contigs):
        (bins,), cursor = struct.unpack_from("<I", index, cursor), cursor + 4
        for _ in range(bins):
            number, chunks = bin_head.unpack_from(index, cursor)
            cursor += bin_head.size + 16 * chunks
            if chunks and number != counts_bin:
                last = max(last, struct.unpack_from("<QQ", index, cursor - 16))
        if is_tbi:  # its linear index
            cursor += 4 + 8 * struct.unpack_from("<I", index, cursor)[0]
    return last
