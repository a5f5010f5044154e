"""Reading our own stored files through libraries that fail in many ways when one is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager

from bcaller.errors import InputError


@contextmanager
def refusing(fault: InputError, *failures: type[Exception]) -> Iterator[None]:
    """Raise `fault` for any of these failures, unless the file could not even be opened."""
    caught: tuple[type[Exception], ...] = (OSError, KeyError, *failures)
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except caught as error:
        raise fault from error
