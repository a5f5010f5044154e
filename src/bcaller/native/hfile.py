"""htslib's layer of byte streams, both ways: we read its connections, and it reads our files.

pysam's HFile would hold the GIL while it waits, and drops the cause of a failed read. Structure
layouts are those of hfile.h and of the interface for plugins, hfile_internal.h.
"""

import ctypes
import errno
import functools
import io
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_void_p
from typing import Any, Protocol

from pysam import libchtslib  # type: ignore[attr-defined]

_SCHEME = b"bcaller"
_library = ctypes.CDLL(libchtslib.__file__, use_errno=True)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return CFUNCTYPE(result, *arguments, use_errno=True)((name, _library))


_open = _function("hopen", c_void_p, c_char_p, c_char_p)
_seek = _function("hseek", c_int64, c_void_p, c_int64, c_int)
_peek = _function("hpeek", c_ssize_t, c_void_p, c_void_p, c_size_t)
_close = _function("hclose_abruptly", None, c_void_p)
_new_stream = _function("hfile_init", c_void_p, c_size_t, c_char_p, c_size_t)
_load_schemes = _function("hfile_has_plugin", c_int, c_char_p)
_add_scheme = _function("hfile_add_scheme_handler", None, c_char_p, c_void_p)


def _last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Connection:
    """An open URL, for one thread at a time. It closes when its last user lets go of it."""

    def __init__(self, address: str, head_size: int) -> None:
        self._stream = _open(os.fsencode(address), b"r")
        if not self._stream:
            raise _last_error()
        # At exit, a thread may still be waiting on it.
        weakref.finalize(self, _close, self._stream).atexit = False
        self.head = self.read(0, head_size)  # on its way already, and lost by the first seek
        self.size: int = _seek(self._stream, 0, os.SEEK_END)
        if self.size < 0:  # htslib gives ESPIPE here, whatever the cause
            raise OSError(errno.EIO, "the server does not give its length")

    def read(self, start: int, size: int) -> bytes:
        """Fewer than `size` bytes only if the data ends."""
        data, piece = b"", ctypes.create_string_buffer(size)
        while len(data) < size:
            if _seek(self._stream, start + len(data), os.SEEK_SET) < 0:
                raise _last_error()
            count = _peek(self._stream, piece, size - len(data))
            if count < 0:
                raise _last_error()
            if count == 0:
                break
            data += ctypes.string_at(piece, count)
        return data


@functools.cache
def skip_cleanup_at_exit() -> None:
    """For when a thread is left in libcurl: htslib's exit handler would unload it, and crash.

    The last handler runs first, once Python has finished. Only glibc passes it the exit status.
    """
    system = ctypes.CDLL(None)
    if hasattr(system, "on_exit"):
        system.on_exit(system._exit, None)


class Source(Protocol):
    def open(self, mode: str) -> io.RawIOBase: ...


class _Stream(ctypes.Structure):
    """hFILE."""

    _fields_ = (
        ("buffer_pointers", c_void_p * 4),
        ("backend", c_void_p),
        ("offset", c_int64),
        ("flags_and_errno", c_int * 2),
    )


class _SchemeHandler(ctypes.Structure):
    _fields_ = (
        ("open", c_void_p),
        ("is_remote", c_void_p),
        ("provider", c_char_p),
        ("priority", c_int),
        ("open_with_options", c_void_p),
    )


_sources: weakref.WeakValueDictionary[bytes, Source] = weakref.WeakValueDictionary()
_files: dict[int, io.RawIOBase] = {}  # by the address of their hFILE
_numbers = itertools.count()
_thread = threading.local()


def name_for_htslib(source: Source) -> str:
    """A name by which htslib and pysam open `source`, for as long as that exists."""
    _register_scheme()
    name = b"%s:%d" % (_SCHEME, next(_numbers))
    _sources[name] = source
    return name.decode()


@contextmanager
def source_failures() -> Iterator[None]:
    """Raise what a source raised under htslib, which takes it for damage or the end of the file."""
    try:
        yield
    finally:
        if failure := vars(_thread).pop("failure", None):
            raise failure from None


def _callback(action: Callable[..., Any], result: Any, *parameters: Any) -> Any:
    """An exception cannot pass through C, so it is kept for `source_failures`."""

    def callback(*arguments: Any) -> Any:
        try:
            if not hasattr(_thread, "failure"):
                return action(*arguments)
        except BaseException as error:
            _thread.failure = error
        ctypes.set_errno(errno.EPIPE)  # pysam would print any other again as it closes the file
        return None if result is c_void_p else -1

    return CFUNCTYPE(result, *parameters, use_errno=True)(callback)


def _open_source(name: bytes, mode: bytes) -> int | None:
    if name not in _sources:  # htslib is guessing the name of an index
        return None
    file, stream = _sources[name].open("rb"), _new_stream(ctypes.sizeof(_Stream), mode, 0)
    if not stream:
        raise MemoryError
    _Stream.from_address(stream).backend = ctypes.addressof(_BACKEND)
    _files[stream] = file
    return stream


def _read_source(stream: int, target: int, size: int) -> int | None:
    return _files[stream].readinto((ctypes.c_char * size).from_address(target))


def _seek_source(stream: int, offset: int, whence: int) -> int:
    return max(_files[stream].seek(offset, whence), -1)


def _close_source(stream: int) -> int:
    _files.pop(stream).close()
    return 0


_OPEN = _callback(_open_source, c_void_p, c_char_p, c_char_p)
_READ = _callback(_read_source, c_ssize_t, c_void_p, c_void_p, c_size_t)
_SEEK = _callback(_seek_source, c_int64, c_void_p, c_int64, c_int)
_CLOSE = CFUNCTYPE(c_int, c_void_p)(_close_source)  # even after a failure
_WRITE = _FLUSH = None
_BACKEND = (c_void_p * 5)(
    *(ctypes.cast(each or 0, c_void_p) for each in (_READ, _WRITE, _SEEK, _FLUSH, _CLOSE))
)
_HANDLER = _SchemeHandler(
    ctypes.cast(_OPEN, c_void_p), ctypes.cast(_library.hfile_always_remote, c_void_p), _SCHEME
)


@functools.cache
def _register_scheme() -> None:
    _load_schemes(b"libcurl")  # htslib takes no scheme until it has loaded its own
    _add_scheme(_SCHEME, ctypes.addressof(_HANDLER))
