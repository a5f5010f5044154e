"""Keep files that are costly to open, as far as the process's limit on open files allows."""

import errno
import os
import resource
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from bcaller.errors import InputError

Handle = TypeVar("Handle")

_NO_HANDLES = (errno.EMFILE, errno.ENFILE)
_FEW = 8  # more than any one step opens at once
_lock = threading.RLock()  # the garbage collector may end a borrowing while it is held
_keepers: "WeakValueDictionary[int, Handles[Any]]" = WeakValueDictionary()  # by idle handle's id


def _limit() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 20 if limit == resource.RLIM_INFINITY else limit


class Handles(Generic[Handle]):
    """One file's handles, each lent to one reader at a time. A handle closes when it is dropped.

    Idle handles of all files together take at most half of the limit.
    """

    def __init__(self, opener: Callable[[], Handle], descriptors: int) -> None:
        """`descriptors` is how many one handle holds."""
        self._opener, self._descriptors = opener, descriptors
        self._idle: dict[int, Handle] = {}

    @contextmanager
    def borrowed(self) -> Iterator[Handle]:
        """A handle that fails is not lent again, so a further try connects anew."""
        handle = self._take()
        try:
            yield handle
        except GeneratorExit:  # its reader stopped early
            self._keep(handle)
            raise
        self._keep(handle)

    def _take(self) -> Handle:
        with _lock:
            if self._idle:
                key, handle = self._idle.popitem()
                _keepers.pop(key, None)
                return handle
        return self._opener()

    def _keep(self, handle: Handle) -> None:
        with _lock:
            # A cohort's files are read in turn, so the one used last is needed latest.
            while _keepers and len(_keepers) >= _limit() // 2 // self._descriptors:
                key, keeper = _keepers.popitem()
                keeper._idle.pop(key, None)
            self._idle[id(handle)], _keepers[id(handle)] = handle, self


@contextmanager
def naming_lack_of_handles() -> Iterator[None]:
    """A file that could not be opened for lack of handles must not be called damaged."""
    try:
        yield
    except (InputError, OSError, ImportError) as error:
        if _says_no_handles(error) or _few_are_left():
            raise InputError(
                f"the limit of {_limit():,} open files",
                "is too low for this run",
                "raise it with `ulimit -n`, or use fewer threads",
            ) from error
        raise


def _says_no_handles(error: BaseException | None) -> bool:
    """By its text, which is all that HDF5 and the loader of libraries give."""
    return error is not None and (
        any(os.strerror(code) in str(error) for code in _NO_HANDLES)
        or _says_no_handles(error.__cause__ or error.__context__)
    )


def _few_are_left() -> bool:
    """pysam gives no cause when it cannot open a FASTA or an index."""
    with suppress(OSError), ExitStack() as opened:
        for _ in range(_FEW):
            opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        return False
    return True
