"""Decorators for compiled code, and the store that keeps it between runs.

numba's own cache does not notice a change in a called function's file, fails on a read-only
install, and imports the whole compiler to load one function. This one does none of these.
"""

import functools
import hashlib
import logging
import os
import pickle
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from bcaller.stopping import temporary

Array = np.ndarray[Any, np.dtype[Any]]
Record = Any  # one element of a structured array
# Casts to 64 bits. An unsigned index spares numba its check for a negative one.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# What follows `from`, if anything, and what follows `import`: in brackets, or to the line's end.
_IMPORT = re.compile(
    r"\n[ \t]*(?:from +([\w.]+) +)?import *(\((?:#.*|[^)#])*\)|(?:.*\\\n)*.*)", re.ASCII
)

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile an entry point: called from Python, may allocate, releases the GIL."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = _KernelStore(function)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile a step of a kernel. It counts no references, so it may not make or return arrays."""
    return register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function)


def inline(function: Function) -> Function:
    """A `helper` small or hot enough to be copied into its callers."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return register_jitable(forceinline=True, **options)(function)


def allocating(function: Function) -> Function:
    """Compile a step of a kernel that allocates or returns arrays."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


@functools.cache
def _modules() -> dict[str, str]:
    """The package's files, by dotted name."""
    found = {}
    for folder, inner, files in os.walk(_PACKAGE):
        inner[:] = [name for name in inner if name != "__pycache__"]
        package = ".".join(Path(folder).relative_to(_PACKAGE.parent).parts)
        for file in files:
            if file.endswith(".py"):
                found[f"{package}.{file[:-3]}".removesuffix(".__init__")] = f"{folder}/{file}"
    return found


def imported_names(text: str, package: str) -> set[str]:
    """Every module that this source may import, among other names. `ast` would slow each start."""
    names = set()
    for origin, listed in _IMPORT.findall(f"\n{text}"):
        if level := len(origin) - len(origin.lstrip(".")):
            origin = f"{package.rsplit('.', level - 1)[0]}.{origin[level:]}".rstrip(".")
        for word in re.findall(r"[\w.*]+", listed):
            name = f"{origin}.{word}" if origin else word
            while name and name not in names:  # with the packages above it
                names.add(name)
                name = name.rpartition(".")[0]
    return names


@functools.cache
def _source(path: str) -> tuple[bytes, list[str]]:
    """A file's digest, and the package's files that it imports."""
    text, modules = Path(path).read_bytes(), _modules()
    folder = path.rpartition("/")[0].removeprefix(str(_PACKAGE))
    names = imported_names(text.decode(errors="replace"), f"bcaller{folder}".replace("/", "."))
    return hashlib.sha256(text).digest(), [modules[name] for name in sorted(names & modules.keys())]


@functools.cache
def _digest_with_imports(path: str) -> bytes:
    reached = [path]
    for current in reached:
        reached += [other for other in _source(current)[1] if other not in reached]
    return b"".join(_source(each)[0] for each in reached)


def _folders() -> Iterator[Path]:
    """Where kernels are looked for. The first that can be written takes new ones."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "bcaller"
    yield _PACKAGE / "__pycache__" / "kernels"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    yield Path(home) / "bcaller"


def _private_folder(make: bool) -> list[Path]:
    """The last resort, in TMPDIR. Kernels are code, so nobody else may have a way into it."""
    folder = Path(os.environ.get("TMPDIR") or "/tmp") / f"bcaller-kernels-{os.getuid()}"
    with suppress(OSError):
        if make:
            folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
            return [folder]
    return []


def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return next((each for each in _private_folder(make=True) if os.access(each, os.W_OK)), None)


@functools.cache
def _announce_compilation(can_store: bool) -> None:
    if can_store:
        log.info("compiling for this machine; later runs skip this")
    else:
        log.warning(
            "compiled code cannot be stored, so every run compiles; "
            "set NUMBA_CACHE_DIR to a folder that can be written"
        )


class _KernelStore(caching.NullCache):  # type: ignore[misc]
    """One file for each kernel and signature, named after all that its machine code depends on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _file_name(self, signature: Any, codegen: Any) -> str:
        settings = (
            numba.__version__,
            np.__version__,
            numba.config.BOUNDSCHECK,
            sys.version_info[:2],
        )
        digest = hashlib.sha256(repr((signature, codegen.magic_tuple(), settings)).encode())
        digest.update(_digest_with_imports(self._function.__code__.co_filename))
        return f"{self._function.__module__}.{self._function.__name__}.{digest.hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in (*_folders(), *_private_folder(make=False)):
            if os.access(folder / name, os.R_OK):
                rtsys.initialize(context)
                stored = pickle.loads((folder / name).read_bytes())
                return compiler.CompileResult._rebuild(context, *stored)
        _announce_compilation(_writable_folder() is not None)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._file_name(signature, result.codegen)
        if folder := _writable_folder():
            with suppress(OSError), temporary(folder / f".{name}.{os.urandom(8).hex()}") as partial:
                partial.write_bytes(serialize.dumps(result._reduce()))
                partial.replace(folder / name)
                return
        _announce_compilation(False)
