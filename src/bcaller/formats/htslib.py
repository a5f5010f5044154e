"""The few calls into pysam's htslib that pysam has no batch form of: index queries and CRAM.

Structure layouts are those of htslib's public headers, hts.h and sam.h.
"""

import ctypes
import os
import weakref
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from pysam import libchtslib  # type: ignore[attr-defined]

from bcaller.formats import bam_records
from bcaller.formats.bam_records import put_int32
from bcaller.formats.memory import (
    call_c,
    load_int32,
    load_int64,
    load_uint8,
    load_uint16,
    move_bytes,
)
from bcaller.jit import Array, kernel, signed

_DECODE_MD, _REQUIRED_FIELDS = 0, 18  # hts_fmt_option
_ALL_BUT_TLEN_AND_TAGS, _ALL = 0x16FF, 0x1FFF  # sam_fields; the first keeps the read group
_STREAM_AT = 56  # of `fp` in htsFile
_UNMARKED_END = 2  # from cram_eof
_BAM1_SIZE = 72
_POS, _TID, _QUAL, _FLAG, _L_QNAME, _N_CIGAR, _L_QSEQ, _MTID, _MPOS = (
    0,
    8,
    14,
    16,
    18,
    20,
    24,
    28,
    32,
)
_ISIZE, _DATA, _L_DATA = 40, 56, 64
_LONG_CIGAR_TAG = int.from_bytes(b"CGBI", "little")
_END, _FULL = -1, 0
UNPLACED = -2  # HTS_IDX_NOCOOR


class _Iterator(ctypes.Structure):
    """The start of hts_itr_t."""

    _fields_ = (
        ("flags", c_uint32),
        ("tid", c_int),
        ("n_off", c_int),
        ("unused_ints", c_int * 2),
        ("range", c_int64 * 2),
        ("reg_list", c_void_p),
        ("current_ints", c_int * 3),
        ("current_range", c_int64 * 2),
        ("curr_off", c_uint64),
        ("nocoor_off", c_uint64),
        ("off", POINTER(c_uint64)),
    )


_library = ctypes.CDLL(libchtslib.__file__)


def c_function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, name)
    function.restype, function.argtypes = result, arguments
    return function


_open = c_function("hts_open", c_void_p, c_char_p, c_char_p)
_close = c_function("hts_close", c_int, c_void_p)
_check_end = c_function("hts_check_EOF", c_int, c_void_p)
_set_reference = c_function("hts_set_fai_filename", c_int, c_void_p, c_char_p)
_set_option = c_function("hts_set_opt", c_int, c_void_p, c_int)  # variadic
_load_index = c_function("sam_index_load2", c_void_p, c_void_p, c_char_p, c_char_p)
_cram_end = c_function("cram_eof", c_int, c_void_p)
free_index = c_function("hts_idx_destroy", None, c_void_p)
_query = c_function("sam_itr_queryi", POINTER(_Iterator), c_void_p, c_int, c_int64, c_int64)
_free_iterator = c_function("hts_itr_destroy", None, c_void_p)
_new_record = c_function("bam_init1", c_void_p)
_free_record = c_function("bam_destroy1", None, c_void_p)
_NEXT: Any = ctypes.cast(_library.hts_itr_next, c_void_p).value


class HtslibError(OSError):
    pass


def _release(file: int, index: int | None) -> None:
    free_index(index)
    _close(file)


class IndexedFile:
    """An open BAM or CRAM with its index. For one thread at a time."""

    def __init__(
        self, path: str, index: Path | None, cram_reference: str | None, tags: bool
    ) -> None:
        self._file = _open(os.fsencode(path), b"r")
        if not self._file:
            raise HtslibError
        self._index = _load_index(self._file, os.fsencode(path), index and os.fsencode(index))
        weakref.finalize(self, _release, self._file, self._index)
        if not self._index:
            raise HtslibError
        if cram_reference:
            if _set_reference(self._file, os.fsencode(cram_reference)):
                raise HtslibError
            _set_option(self._file, _DECODE_MD, c_int(0))
            _set_option(
                self._file, _REQUIRED_FIELDS, c_int(_ALL if tags else _ALL_BUT_TLEN_AND_TAGS)
            )

    def _iterator(self, contig: int, start: int, end: int) -> Any:
        iterator = _query(self._index, contig, start, end)
        if not iterator:
            raise HtslibError
        return iterator

    def first_offset(self, contig: int, start: int, end: int) -> int | None:
        """A BAM's virtual offset at or before the first read in the range; None if it has none."""
        iterator = self._iterator(contig, start, end)
        offset = iterator.contents.off[0] if iterator.contents.n_off else None
        _free_iterator(iterator)
        return offset

    def end_offset(self) -> int:
        """A BAM's virtual offset after the last read that its index places; 0 if it gives none."""
        iterator = _query(self._index, UNPLACED, 0, 0)
        offset: int = iterator.contents.curr_off if iterator else 0
        _free_iterator(iterator)
        return offset

    def is_truncated(self) -> bool:
        return bool(_check_end(self._file) <= 0)

    def _stopped_short(self) -> bool:
        """htslib reports a CRAM that fails between two containers as if it had ended."""
        return bool(_cram_end(c_void_p.from_address(self._file + _STREAM_AT)) == _UNMARKED_END)

    def decode(self, contig: int, start: int, end: int, size: int) -> Iterator[Array]:
        """A CRAM's reads in the range, as pieces of uncompressed BAM of about `size` bytes."""
        iterator, address = self._iterator(contig, start, end), _new_record()
        record = np.ctypeslib.as_array((ctypes.c_uint8 * _BAM1_SIZE).from_address(address))
        handles = (_NEXT, ctypes.addressof(iterator.contents), address, self._file)
        piece = np.empty(size + bam_records.MAX_RECORD_SIZE, np.uint8)  # pages left unused are free
        try:
            status = _FULL
            while status == _FULL:
                status, filled = _decode(handles, record, piece, size)
                if status < _END or (status == _END and self._stopped_short()):
                    raise HtslibError
                yield piece[:filled]
        finally:
            _free_record(address)
            _free_iterator(iterator)


@kernel
def _decode(
    handles: tuple[int, int, int, int], record: Array, out: Array, size: int
) -> tuple[int, int]:
    next_function, iterator, address, file = handles
    target, cursor = signed(out.ctypes.data), 0
    while cursor < size:
        status = call_c(next_function, (0, iterator, address, file))
        if status < 0:
            return signed(status), cursor
        source, variable = load_int64(record, _DATA), load_int32(record, _L_DATA)
        padded_name, operations = load_uint16(record, _L_QNAME), load_int32(record, _N_CIGAR)
        name = padded_name - load_uint8(record, _QUAL + 1)
        length, too_long = load_int32(record, _L_QSEQ), operations > 0xFFFF
        record_size = bam_records.NAME_AT + variable - padded_name + name + 16 * too_long
        if record_size > bam_records.MAX_RECORD_SIZE:
            return _END - 1, cursor
        for word in (
            record_size - 4,
            load_int32(record, _TID),
            load_int64(record, _POS),
            name | load_uint8(record, _QUAL) << 8,
            (2 if too_long else operations) | load_uint16(record, _FLAG) << 16,
            length,
            load_int32(record, _MTID),
            load_int64(record, _MPOS),
            load_int64(record, _ISIZE),
        ):
            cursor = put_int32(out, cursor, word)
        move_bytes(target + cursor, source, name)
        cursor, moved = cursor + name, 4 * operations * too_long
        if too_long:  # the real CIGAR goes in a tag, as in a BAM file
            cursor = put_int32(out, cursor, length << 4 | bam_records.SOFT_CLIP)
            cursor = put_int32(out, cursor, bam_records.SKIP)
        move_bytes(target + cursor, source + padded_name + moved, variable - padded_name - moved)
        cursor += variable - padded_name - moved
        if too_long:
            cursor = put_int32(out, put_int32(out, cursor, _LONG_CIGAR_TAG), operations)
            move_bytes(target + cursor, source + padded_name, moved)
            cursor += moved
    return _FULL, cursor
