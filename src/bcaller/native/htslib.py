"""The few calls into pysam's htslib that pysam has no batch form of: indexes and CRAM.

Structure layouts are those of htslib's public headers, hts.h and sam.h. `check_layout`
compares them with the library. No function here is variadic: Apple silicon calls those otherwise.
"""

import ctypes
import functools
import os
import weakref
from collections.abc import Iterable, Iterator
from ctypes import (
    POINTER,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from pysam import libchtslib  # type: ignore[attr-defined]

from bcaller.errors import InputError
from bcaller.formats.bam import records as bam_records
from bcaller.formats.bam.records import put_int32
from bcaller.native.jit import Array, kernel, signed
from bcaller.native.memory import (
    call_c,
    load_int32,
    load_int64,
    load_uint8,
    load_uint16,
    move_bytes,
)

_ALL_BUT_TAGS, _ALL = 0x17FF, 0x1FFF  # sam_fields; the first keeps the read group
_STREAM_AT, _FORMAT_AT = 56, 72  # of `fp` and `format` in htsFile
_CSI, _LEAF_BITS, _LEVELS = 0, 14, 6  # HTS_FMT_CSI, and bins that fit any contig
_WHOLE_CONTIG = 0, 2**31 - 1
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
        ("readrec", c_void_p),
    )


_library = ctypes.CDLL(libchtslib.__file__, use_errno=True)


def c_function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, name)
    function.restype, function.argtypes = result, arguments
    return function


_open = c_function("hts_open", c_void_p, c_char_p, c_char_p)
_close = c_function("hts_close", c_int, c_void_p)
_check_end = c_function("hts_check_EOF", c_int, c_void_p)
_set_reference = c_function("hts_set_fai_filename", c_int, c_void_p, c_char_p)
_add_option = c_function("hts_opt_add", c_int, POINTER(c_void_p), c_char_p)
_apply_options = c_function("hts_opt_apply", c_int, c_void_p, c_void_p)
_free_options = c_function("hts_opt_free", None, c_void_p)
_format_of = c_function("hts_get_format", c_void_p, c_void_p)
_cram_extents = c_function(
    "cram_index_extents", c_int, c_void_p, c_int, c_int64, c_int64, *[POINTER(c_int64)] * 2
)
new_index = c_function("hts_idx_init", c_void_p, c_int, c_int, c_uint64, c_int, c_int)
finish_index = c_function("hts_idx_finish", c_int, c_void_p, c_uint64)
push_to_index = c_function(
    "hts_idx_push", c_int, c_void_p, c_int, c_int64, c_int64, c_uint64, c_int
)
_index_reads = c_function("sam_index_build3", c_int, c_char_p, c_char_p, c_int, c_int)
_index_fasta = c_function("fai_build3", c_int, c_char_p, c_char_p, c_char_p)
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


def _failure() -> HtslibError:
    """With the system's cause, which tells a lack of handles from a damaged file."""
    return HtslibError(os.strerror(ctypes.get_errno()))


def _record_bytes(address: int) -> Array:
    return np.ctypeslib.as_array((c_uint8 * _BAM1_SIZE).from_address(address))


@functools.cache
def check_layout() -> None:
    """Have htslib fill in its structures, and look for the values where this module reads them."""
    file = ctypes.create_string_buffer(2 * _FORMAT_AT)
    format_at = _format_of(file) - ctypes.addressof(file)
    if not (format_at == _FORMAT_AT and _record_matches() and _iterator_matches()):
        raise InputError(
            f"pysam {pysam.__version__}",  # type: ignore[attr-defined]
            "has an htslib that BCaller cannot read",
            "install the pysam that BCaller's requirements.txt names",
        )


def _record_matches() -> bool:
    name, cigar, bases = b"ab", c_uint32(3 << 4), b"ACG"
    arguments = [
        *(c_size_t(len(name)), name, c_uint16(99), c_int(11), c_int64(12), c_uint8(13)),
        *(c_size_t(1), ctypes.byref(cigar), c_int(14), c_int64(15), c_int64(16)),
        *(c_size_t(len(bases)), bases, None, c_size_t(0)),
    ]
    expected = {
        "u1": {_QUAL: 13, _QUAL + 1: 1},  # one byte pads the name
        "u2": {_FLAG: 99, _L_QNAME: 4},
        "i4": {_TID: 11, _MTID: 14, _N_CIGAR: 1, _L_QSEQ: 3, _L_DATA: 13},
        "i8": {_POS: 12, _MPOS: 15, _ISIZE: 16},
    }
    address = _new_record()
    _library.bam_set1(c_void_p(address), *arguments)
    record = _record_bytes(address)
    matches = all(
        np.frombuffer(record, kind, 1, offset)[0] == value
        for kind, fields in expected.items()
        for offset, value in fields.items()
    )
    data = c_void_p.from_address(address + _DATA).value
    matches = matches and data is not None and ctypes.string_at(data) == name
    _free_record(address)
    return matches


def _iterator_matches() -> bool:
    first, last = 1 << 16, 2 << 16
    index = new_index(1, _CSI, first, _LEAF_BITS, _LEVELS)
    push_to_index(index, 0, 10, 20, last, 1)
    finish_index(index, last)
    placed, unplaced = _query(index, 0, 11, 12), _query(index, UNPLACED, 0, 0)
    found = placed.contents
    matches = (
        (found.n_off, *found.range, unplaced.contents.curr_off) == (1, 11, 12, last)
        and found.readrec
        and found.off
        and found.off[0] == first
    )
    _free_iterator(placed)
    _free_iterator(unplaced)
    free_index(index)
    return bool(matches)


def _open_indexed(path: str, index_path: Path | None) -> tuple[int, int]:
    """The file and its index. A file with no end marker is refused."""
    check_layout()
    ctypes.set_errno(0)
    if not (file := _open(os.fsencode(path), b"r")):
        raise _failure()
    if _check_end(file) > 0 and (
        index := _load_index(file, os.fsencode(path), index_path and os.fsencode(index_path))
    ):
        return file, index
    error = _failure()
    _close(file)
    raise error


def index_as_fasta(path: Path, fai: Path, gzi: Path | None) -> bool:
    """Returns whether it could be done."""
    return not _index_fasta(*(each and os.fsencode(each.absolute()) for each in (path, fai, gzi)))


def index_as_reads(path: Path, index: Path, threads: int) -> bool:
    """Write a CSI, or a CRAM's CRAI. Returns whether it could be done."""
    name, index_name = os.fsencode(path.absolute()), os.fsencode(index.absolute())
    if not (file := _open(name, b"r")):
        return False
    is_whole = _check_end(file) > 0  # indexing would accept a file cut between two blocks
    _close(file)
    return is_whole and not _index_reads(name, index_name, _LEAF_BITS, threads - 1)


def _iterator(index: int, contig: int, start: int, end: int) -> Any:
    if not (iterator := _query(index, contig, start, end)):
        raise HtslibError
    return iterator


class BamIndex:
    """A BAM's index, in memory. It holds no file open, and is safe to share among threads."""

    def __init__(self, path: str, index: Path | None) -> None:
        file, self._index = _open_indexed(path, index)
        _close(file)
        weakref.finalize(self, free_index, self._index)

    def first_offset(self, contig: int, start: int, end: int) -> int | None:
        """A virtual offset at or before the first read in the range; None if it has none."""
        iterator = _iterator(self._index, contig, start, end)
        offset = iterator.contents.off[0] if iterator.contents.n_off else None
        _free_iterator(iterator)
        return offset

    def end_offset(self) -> int:
        """The virtual offset after the last read that the index places; 0 if it gives none."""
        iterator = _query(self._index, UNPLACED, 0, 0)
        offset: int = iterator.contents.curr_off if iterator else 0
        _free_iterator(iterator)
        return offset

    def with_reads(self, contigs: Iterable[int]) -> set[int]:
        return {each for each in contigs if self.first_offset(each, *_WHOLE_CONTIG) is not None}


def _release(file: int, index: int) -> None:
    free_index(index)
    _close(file)


class CramFile:
    """An open CRAM with its index and FASTA. For one reader at a time."""

    def __init__(self, path: str, index: Path | None, reference: str, tags: bool) -> None:
        self._file, self._index = _open_indexed(path, index)
        weakref.finalize(self, _release, self._file, self._index)
        options = c_void_p()
        _add_option(options, b"decode_md=0")
        _add_option(options, b"required_fields=%d" % (_ALL if tags else _ALL_BUT_TAGS))
        failed = _apply_options(self._file, options)
        _free_options(options)
        if failed or _set_reference(self._file, os.fsencode(reference)):
            raise _failure()
        self._stream = c_void_p.from_address(self._file + _STREAM_AT)

    def with_reads(self, contigs: Iterable[int]) -> set[int]:
        first = c_int64()
        return {
            each
            for each in contigs
            if not _cram_extents(self._stream, each, *_WHOLE_CONTIG, first, None)
        }

    def _stopped_short(self) -> bool:
        """htslib reports a CRAM that fails between two containers as if it had ended."""
        return bool(_cram_end(self._stream) == _UNMARKED_END)

    def decode(self, contig: int, start: int, end: int, size: int) -> Iterator[Array]:
        """The reads in the range, as pieces of uncompressed BAM of about `size` bytes."""
        iterator, address = _iterator(self._index, contig, start, end), _new_record()
        record = _record_bytes(address)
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
