"""Files at a URL, read by byte ranges through htslib, which also finds the credentials."""

import contextlib
import io
import os
import re
import shutil
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

import pysam

from bcaller.errors import InputError

Result = TypeVar("Result")

INDEX_MARK = "##idx##"
PAUSES = (0.2, 1, 4, 15)  # seconds before each new try
_PAGE, _PAGES_KEPT = 1 << 16, 256  # neighbouring chunks overlap, and HDF5 goes back and forth
_FINAL = (FileNotFoundError, PermissionError)


def is_url(text: str) -> bool:
    return re.match(r"(https?|(s3|gs)(\+https?)?)://", text) is not None


class Url:
    """Stands in for a Path. It prints without user, password or query, which may be secret."""

    def __init__(self, text: str) -> None:
        self.address, _, self._index = text.partition(INDEX_MARK)
        self._parts = urlsplit(self.address)
        path = PurePosixPath(self._parts.path)
        self.name, self.stem, self.suffixes = path.name, path.stem, path.suffixes

    def __str__(self) -> str:
        return f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path}"

    __repr__ = __str__

    def open(self, mode: str) -> "RemoteFile":
        return RemoteFile(self)

    def copy_index(self, folder: Path) -> Path:
        """Fetch a reads file's index. htslib would keep it in the working folder, by name alone."""
        path = self._parts.path
        kinds = (".crai",) if path.lower().endswith(".cram") else (".bai", ".csi")
        paths = [stem + kind for stem in (path, re.sub(r"\.\w+$", "", path)) for kind in kinds]
        beside = [self._parts._replace(path=each).geturl() for each in paths]
        for address in [self._index] if self._index else beside:
            copy = folder / f"reads{kinds[0]}"
            try:
                source = RemoteFile(Url(address))
            except _Unavailable:  # a bucket that cannot be listed forbids what it lacks
                continue
            with source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            return copy
        raise InputError(
            self, "has no index beside it", f"upload one, or write URL{INDEX_MARK}INDEX_URL"
        )


class RemoteError(InputError):
    """The file could not be fetched, which says nothing of what is in it."""


class _Unavailable(RemoteError):
    pass


def retrying(url: Url, attempt: Callable[[], Result]) -> Result:
    """The first attempt that raises no OSError. htslib's text is dropped: it has the whole URL."""
    for pause in (*PAUSES, None):
        try:
            return attempt()
        except _FINAL as error:
            cause = os.strerror(error.errno or 0)
            raise _Unavailable(url, cause, "check the URL and the credentials") from None
        except OSError as error:
            if pause is None:
                cause = os.strerror(error.errno) if error.errno else "the data stops short"
                raise RemoteError(
                    url,
                    f"cannot be read ({cause})",
                    "check the network, and that the server gives byte ranges",
                ) from None
            time.sleep(pause)
    raise AssertionError


class RemoteFile(io.RawIOBase):
    """Its length is known from the start, so a cut connection is never taken for the end."""

    def __init__(self, url: Url) -> None:
        self._url, self._position = url, 0
        self._handle: Any = None
        self._pages: OrderedDict[int, bytes] = OrderedDict()
        self._size: int = retrying(url, self._measure)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Any]:
        try:
            if self._handle is None:
                self._handle = pysam.HFile(self._url.address, "r")
            yield self._handle
        except OSError:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        handle, self._handle = self._handle, None
        with contextlib.suppress(OSError):  # closing repeats the error that was just met
            if handle is not None:
                handle.close()

    def _measure(self) -> int:
        with self._connection() as handle:
            return handle.seek(0, os.SEEK_END)

    def _fetch(self, start: int) -> bytes:
        with self._connection() as handle:
            if handle.tell() != start:
                handle.seek(start)
            size, page = min(_PAGE, self._size - start), b""
            with contextlib.suppress(SystemError):  # how pysam reports a failed read
                page = handle.read(size)
            if len(page) < size:
                raise OSError
            return page

    def _page(self, start: int) -> bytes:
        if start not in self._pages:
            self._pages[start] = retrying(self._url, lambda: self._fetch(start))
            if len(self._pages) > _PAGES_KEPT:
                self._pages.popitem(last=False)
        self._pages.move_to_end(start)
        return self._pages[start]

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view) and self._position < self._size:
            skip = self._position % _PAGE
            piece = self._page(self._position - skip)[skip : skip + len(view) - filled]
            view[filled : filled + len(piece)] = piece
            filled, self._position = filled + len(piece), self._position + len(piece)
        return filled

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._disconnect()
        super().close()


Location = Path | Url
