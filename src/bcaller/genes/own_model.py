"""A prior and a likelihood from the user's own Python file."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bcaller.boosting.families import Family
from bcaller.errors import InputError
from bcaller.native.jit import Array

_NEEDED = ("parameters", "response", "bounds", "start", "log_prior", "log_likelihood")
_REMEDY = "see docs/genes.md, and examples/student_t.py"


class OwnModel(Family):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._blamed():
            self._given = given = runpy.run_path(str(path))
            if absent := [name for name in _NEEDED if name not in given]:
                raise InputError(path, f"does not define {', '.join(absent)}", _REMEDY)
            self.parameters, self.response = dict(given["parameters"]), dict(given["response"])
            lower, upper = map(float, given["bounds"])
            self._bounds, self._start = (lower, upper), tuple(map(float, given["start"]))
        kinds = {"real", "positive", "probability"}
        if not set(self.parameters.values()) <= kinds or not set(self.response.values()) <= {
            *kinds,
            "nonnegative",
        }:
            raise InputError(path, "has a kind other than real, positive or probability", _REMEDY)
        if len(self._start) != len(self.parameters):
            raise InputError(path, "has not one value in `start` for each parameter", _REMEDY)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """A fault in the user's code is bad input, with its line."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {each.lineno}" for each in frames if each.filename == str(self._path)]
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            raise InputError(f"{self._path}{''.join(lines[-1:])}", cause, _REMEDY) from error

    def log_prior(self, value: Any, *parameters: Any) -> Any:
        with self._blamed():
            return self._given["log_prior"](value, *parameters)

    def log_likelihood(self, value: Any, response: Any) -> Any:
        with self._blamed():
            return self._given["log_likelihood"](value, *response) + 0 * value

    def start(self, response: Array) -> tuple[float, ...]:
        return self._start

    def bounds(self, response: Array | None) -> tuple[float, float]:
        return self._bounds
