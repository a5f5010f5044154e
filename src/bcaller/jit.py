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
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Array = np.ndarray[Any, np.dtype[Any]]
Record = Any  # one element of a structured array
# Casts to 64 bits. An unsigned index spares numba its check for a negative one.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from bcaller((?:\.\w+)*) import ([\w, ]*)", re.MULTILINE)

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
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the package's modules that it imports."""
    text = path.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(text):
        base = _PACKAGE.joinpath(*module.decode().split("."))
        imported += [base.with_suffix(".py")]
        imported += [base / f"{name.strip()}.py" for name in names.decode().split(",")]
    return hashlib.sha256(text).digest(), [path for path in imported if path.is_file()]


@functools.cache
def _digest_with_imports(path: Path) -> bytes:
    reached = [path]
    for current in reached:
        reached += [other for other in dict.fromkeys(_source(current)[1]) if other not in reached]
    return b"".join(_source(each)[0] for each in reached)


def _folders() -> list[Path]:
    """Where kernels are looked for. The first that can be written takes new ones."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [
        *([Path(chosen) / "bcaller"] if chosen else []),
        _PACKAGE / "__pycache__" / "kernels",
        Path(home) / "bcaller",
    ]


@functools.cache
def _announce_compilation() -> None:
    log.info("compiling for this machine; later runs skip this")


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
        digest.update(_digest_with_imports(Path(self._function.__code__.co_filename)))
        return f"{self._function.__module__}.{self._function.__name__}.{digest.hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            if os.access(folder / name, os.R_OK):
                rtsys.initialize(context)
                stored = pickle.loads((folder / name).read_bytes())
                return compiler.CompileResult._rebuild(context, *stored)
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._file_name(signature, result.codegen)
        for folder in _folders():
            partial = folder / f".{name}.{os.urandom(8).hex()}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(serialize.dumps(result._reduce()))
                partial.replace(folder / name)
            except OSError:
                continue
            return
