"""Files at a URL, read by byte ranges through htslib, which also finds the credentials."""

import errno
import io
import os
import re
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlsplit

from bcaller.errors import InputError, OutageError
from bcaller.native.hfile import Connection, name_for_htslib, skip_cleanup_at_exit

Result = TypeVar("Result")

INDEX_MARK = "##idx##"
PAUSES = (0.2, 1, 4, 15)  # seconds before each new try
_TIME_LIMIT = 60  # seconds for each try: htslib's own default, which it applies to HTTP but not S3
_PAGE, _PAGES_KEPT = 1 << 16, 256  # neighbouring chunks overlap, and HDF5 goes back and forth
_FINAL = (FileNotFoundError, PermissionError)
# htslib's errors for a malformed URL, most other 4xx statuses, 405, 501 and endless redirects. They
# are tried again, since 429 is among them, but a file that never opens is taken as misnamed.
_REJECTED = (errno.EINVAL, errno.EPROTONOSUPPORT, errno.EROFS, errno.ENOSYS, errno.ELOOP)


def is_url(text: str) -> bool:
    return re.match(r"(https?|(s3|gs)(\+https?)?)://", text) is not None


class Url:
    """Stands in for a Path. It prints without user, password or query, which may be secret."""

    def __init__(self, text: str) -> None:
        self.with_secrets, _, self._index = text.partition(INDEX_MARK)
        self._parts = urlsplit(self.with_secrets)
        self.has_opened = False
        path = PurePosixPath(self._parts.path)
        self.name, self.stem, self.suffixes = path.name, path.stem, path.suffixes

    def __str__(self) -> str:
        return f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path}"

    __repr__ = __str__

    @cached_property
    def address(self) -> str:
        """For htslib to open it by, inside `source_failures`. It then reads a RemoteFile."""
        return name_for_htslib(self)

    def open(self, mode: str) -> "RemoteFile":
        return RemoteFile(self)

    def copy_index(self, folder: Path) -> Path:
        """Fetch a reads file's index. htslib would keep it in the working folder, by name alone."""
        path = self._parts.path
        is_cram = path.lower().endswith(".cram")
        kinds = (".crai",) if is_cram else (".bai", ".csi")
        paths = [stem + kind for stem in (path, re.sub(r"\.\w+$", "", path)) for kind in kinds]
        paths += [f"{path}.bai"] if is_cram else []  # as some programs name a CRAM's index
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


class _Down(RemoteError, OutageError):
    pass


class _Unavailable(RemoteError):
    pass


def _in_time(attempt: Callable[[], Result]) -> Result:
    """htslib's S3 requests can be neither limited nor cancelled, so a late one is left behind."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(attempt())
        except Exception as error:
            outcome.set_exception(error)

    setting = os.environ.get("HTS_LOW_SPEED_TIME", "")
    limit = int(setting) if setting.isdecimal() else _TIME_LIMIT
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(limit or None)
    if thread.is_alive():
        skip_cleanup_at_exit()
        raise OSError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
    return outcome.result()


def _given_up(url: Url, error: OSError) -> RemoteError:
    if isinstance(error, _FINAL) or (error.errno in _REJECTED and not url.has_opened):
        return _Unavailable(url, str(error.strerror), "check the URL and the credentials")
    if error.errno == errno.ESPIPE:
        return RemoteError(url, "its server gives no byte ranges", "download it, and give its path")
    cause = "its host is not found" if error.errno == errno.EDESTADDRREQ else error.strerror
    return _Down(
        url,
        f"cannot be read ({cause if error.errno else 'the data stops short'})",
        "check the server, the network and any proxy or CA file, then run again",
    )


class RemoteFile(io.RawIOBase):
    """Its length is known from the start, so a cut connection is never taken for the end."""

    def __init__(self, url: Url) -> None:
        self._url, self._position = url, 0
        self._connection: Connection | None = None
        self._size, head = self._retrying(lambda connection: (connection.size, connection.head))
        self._pages = OrderedDict({0: head} if len(head) == min(_PAGE, self._size) else {})

    def _retrying(self, use: Callable[[Connection], Result]) -> Result:
        """After a failure or a stall, again on a new connection."""
        for pause in (*PAUSES, None):
            try:
                return self._attempt(use)
            except OSError as error:
                if pause is None or isinstance(error, _FINAL):
                    raise _given_up(self._url, error) from None
            time.sleep(pause)
        raise AssertionError

    def _attempt(self, use: Callable[[Connection], Result]) -> Result:
        kept, self._connection = self._connection, None  # only one that answers is used again
        connection = kept or _in_time(lambda: Connection(self._url.with_secrets, _PAGE))
        self._url.has_opened = True
        result = _in_time(lambda: use(connection))
        self._connection = connection
        return result

    def _fetch(self, connection: Connection, start: int) -> bytes:
        size = min(_PAGE, self._size - start)
        page = connection.read(start, size)
        if len(page) < size:
            raise OSError
        return page

    def _page(self, start: int) -> bytes:
        if start not in self._pages:
            self._pages[start] = self._retrying(lambda connection: self._fetch(connection, start))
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
        self._connection = None
        self._pages = OrderedDict()
        super().close()


Location = Path | Url
