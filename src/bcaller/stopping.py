"""Stop at once on SIGTERM, SIGINT or SIGHUP, and leave no temporary file.

A Python handler would wait for the running kernel, and an exception raised from one can crash
numba. So a thread of its own takes the signal, and nothing is unwound.
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_TIDY_AND_EXIT = """
import contextlib, os, shutil, sys
status, message, *paths = sys.argv[1:]
for path in paths:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(path)
with contextlib.suppress(OSError):
    os.write(2, message.encode())
sys.exit(int(status))
"""

uninterrupted = threading.RLock()  # a stop waits for whoever holds it
_temporary: set[Path] = set()


def stop_on_signals() -> None:
    """Call before any thread starts. A signal that is ignored, as under nohup, stays so."""
    heeded = {number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN}
    if heeded:
        signal.pthread_sigmask(signal.SIG_BLOCK, heeded)
        threading.Thread(target=_await_signal, args=(heeded,), daemon=True).start()


def _await_signal(heeded: set[signal.Signals]) -> None:
    number = signal.Signals(signal.sigwait(heeded))
    words = [str(128 + number), f"bcaller: error: stopped by {number.name}\n"]
    with uninterrupted:
        words += map(str, _temporary.copy())
        try:
            # Replacing the process ends its other threads, which would go on making files.
            os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _TIDY_AND_EXIT, *words])
        finally:
            os._exit(128 + number)


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """A name whose file or folder is removed when the block ends, or the process is stopped."""
    place = path.absolute()
    with uninterrupted:
        _temporary.add(place)
    try:
        yield path
    finally:
        if os.path.isdir(place):  # noqa: PTH112 (Path's tests raise where the folder is forbidden)
            shutil.rmtree(place, ignore_errors=True)
        elif os.path.lexists(place):
            place.unlink()
        _temporary.discard(place)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A `temporary` hidden folder, by default in TMPDIR."""
    name = f".bcaller.{os.urandom(8).hex()}.partial"
    with temporary((parent or Path(tempfile.gettempdir())) / name) as folder:
        folder.mkdir(0o700)
        yield folder


def is_scratch(path: Path) -> bool:
    """Whether the path lies in a scratch folder."""
    return not _temporary.isdisjoint(path.absolute().parents)
