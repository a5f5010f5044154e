"""Write under another name, then rename: an output that exists is complete."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from bcaller.errors import InputError

Inputs = Iterable[object]  # paths; anything else, such as a URL or None, is no file here
_INDEX_SUFFIXES = ("", ".fai", ".gzi", ".bai", ".crai", ".csi", ".tbi")
_finished: ContextVar[list[Path]] = ContextVar("finished")  # inside the innermost open `staged`


def _with_indexes(path: Path) -> list[Path]:
    """A file and the names of its indexes. htslib takes s.bai as well as s.bam.bai."""
    short = [path.parent / f"{path.stem}{suffix}" for suffix in (".bai", ".crai", ".csi", ".tbi")]
    return [*(Path(f"{path}{suffix}") for suffix in _INDEX_SUFFIXES), *short]


@contextmanager
def staged(path: Path, inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` if the block ends well, and is removed if not.

    A failure also removes what was staged inside the block, so a run leaves all or nothing.
    """
    if path.exists():
        if not path.is_file():
            raise InputError(path, "is not a regular file", "name a file to write")
        guarded = (other for each in inputs if each for other in _with_indexes(Path(str(each))))
        if any(other.exists() and other.samefile(path) for other in guarded):
            raise InputError(path, "is also an input", "choose another output name")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    outer, inner = _finished.get([]), list[Path]()
    token = _finished.set(inner)
    try:
        partial.touch()
        yield partial
        partial.replace(path)
        outer += [*inner, path]
        inner.clear()
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise InputError(path, os.strerror(error.errno), "write somewhere else") from error
        raise
    finally:
        _finished.reset(token)
        for each in (partial, *inner):
            each.unlink(missing_ok=True)


@contextmanager
def staged_together(prefix: Path, inputs: Inputs = ()) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a suffix to a `staged` name. All the files appear, or none does."""
    inputs = list(inputs)
    with ExitStack() as stack:
        yield lambda suffix: stack.enter_context(staged(Path(f"{prefix}{suffix}"), inputs))
