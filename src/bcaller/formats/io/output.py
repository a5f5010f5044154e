"""Write under other names, then rename: a run replaces all of its outputs, or none."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from bcaller.errors import InputError
from bcaller.stopping import is_scratch, temporary, uninterrupted

Inputs = Iterable[object]  # paths; anything else, such as a URL or None, is no file here
STANDARD_OUTPUT = Path("-")
_INDEX_SUFFIXES = ("", ".fai", ".gzi", ".bai", ".crai", ".csi", ".tbi")


class ClosedPipeError(Exception):
    """The reader of standard output has left. It is no OSError, so that no file is blamed."""


def _with_indexes(path: Path) -> list[Path]:
    """A file and the names of its indexes. htslib takes s.bai as well as s.bam.bai."""
    short = [path.parent / f"{path.stem}{suffix}" for suffix in (".bai", ".crai", ".csi", ".tbi")]
    return [*(Path(f"{path}{suffix}") for suffix in _INDEX_SUFFIXES), *short]


def _hidden(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.{kind}")


@contextmanager
def writing(path: Path, partial: Path | None = None) -> Iterator[None]:
    """Blame `path` for a failure that names no file, or names its stand-in."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise InputError(path, os.strerror(error.errno), "write somewhere else") from error
        raise


class _Outputs(ExitStack):
    """Files that appear together. On exit, those that have not are removed."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[Path] = set()
        self.finished: list[tuple[Path, Path]] = []  # each partial file, and its final name
        self.outdated: list[Path] = []

    def claim(self, path: Path) -> None:
        name = path.parent.resolve() / path.name
        if name in self.names:
            raise InputError(path, "is named for two outputs", "give each its own name")
        self.names.add(name)

    def publish(self) -> None:
        """Earlier files leave first, indexes before their data, so two runs never mix."""
        earlier = dict.fromkeys([*self.outdated, *(path for _, path in reversed(self.finished))])
        set_aside = []
        with uninterrupted, ExitStack() as undo:
            for path in earlier if self.outdated or len(earlier) > 1 else ():  # else it is atomic
                if path.is_file() or path.is_symlink():
                    set_aside.append(path.replace(_hidden(path, "earlier")))
                    undo.callback(set_aside[-1].replace, path)
            for partial, path in self.finished:
                with writing(path, partial):
                    partial.replace(path)
                undo.callback(path.unlink)
            undo.pop_all()
            for path in set_aside:
                path.unlink()


_open_outputs: ContextVar[_Outputs] = ContextVar("outputs")


@contextmanager
def _outputs_with(path: Path) -> Iterator[_Outputs]:
    """Those of the enclosing `staged`. A scratch file waits for none, as the run reads it again."""
    if (outputs := _open_outputs.get(None)) is not None and not is_scratch(path):
        yield outputs
        return
    with _Outputs() as outputs:
        outputs.callback(_open_outputs.reset, _open_outputs.set(outputs))
        yield outputs
        outputs.publish()


@contextmanager
def staged(path: Path, inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` when the outermost `staged` block ends well.

    Until then, and after any failure, the files of an earlier run are as they were.
    """
    if path.exists():
        if not path.is_file():
            raise InputError(path, "is not a regular file", "name a file to write")
        guarded = (other for each in inputs if each for other in _with_indexes(Path(str(each))))
        if any(other.exists() and other.samefile(path) for other in guarded):
            raise InputError(path, "is also an input", "choose another output name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _outputs_with(path) as outputs:
        outputs.claim(path)
        partial = outputs.enter_context(temporary(_hidden(path, "partial")))
        with writing(path, partial):
            partial.touch()
            yield partial
        outputs.finished.append((partial, path))


@contextmanager
def standard_output() -> Iterator[Callable[[bytes], None]]:
    """Yield a function that writes there. Files `staged` inside appear only if all goes well."""
    if sys.stdout is None:
        raise InputError("standard output", "is closed", "name a file to write")
    descriptor = sys.stdout.fileno()

    def write(data: bytes) -> None:
        # Past Python's buffer, whose remains would fail again at exit.
        rest = memoryview(data)
        with writing(Path("standard output")):
            try:
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
            except BrokenPipeError as error:
                raise ClosedPipeError from error

    with _outputs_with(STANDARD_OUTPUT) as outputs:
        outputs.claim(STANDARD_OUTPUT)
        yield write


def remove_outdated(path: Path) -> None:
    """Inside `staged`: remove an earlier run's file when this run's outputs appear."""
    _open_outputs.get().outdated.append(path)


@contextmanager
def staged_together(prefix: Path, inputs: Inputs = ()) -> Iterator[Callable[[str], Path]]:
    """Yield a function from a suffix to a `staged` name. All the files appear, or none does."""
    inputs = list(inputs)
    with ExitStack() as stack:
        yield lambda suffix: stack.enter_context(staged(Path(f"{prefix}{suffix}"), inputs))
