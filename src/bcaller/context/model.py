"""A trained model: what it needs, how it scores calls, and its file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from bcaller.context.annotations import Field, field_of
from bcaller.context.examples import Examples
from bcaller.context.features import one_hot, tree_features
from bcaller.errors import InputError
from bcaller.formats.io.model_files import model_text, read_model
from bcaller.native.jit import Array

_KIND, _VERSION = "context train", 1
_ROWS_AT_ONCE = 1 << 14


def lacking(path: Path, facts: Iterable[str]) -> InputError:
    """Facts that come from one field are named once, by that field."""
    return InputError(
        path,
        f"lacks {', '.join(dict.fromkeys(map(field_of, facts)))}, which the model was trained on",
        "give the same caller's own VCF, or train again",
    )


@dataclass(frozen=True)
class Model:
    preset: str
    variants: str
    flanks: tuple[int, int]
    facts: list[str]
    fields: list[Field]  # the caller's, which some facts come from
    always: list[str]  # the facts that no training call lacked
    weights: dict[str, Any]
    calibration: tuple[float, float]  # slope and intercept, from margin to log odds
    report: dict[str, Any]

    def require_flanks(self, examples: Examples, path: Path) -> None:
        if examples.flanks != self.flanks:
            raise lacking(path, ["{} bases to the left and {} to the right".format(*self.flanks)])

    def scorer(self, threads: int = 1) -> Callable[[Examples], Array]:
        """A function that gives the log odds that each call is wrong."""
        margins = self._margins(threads)

        def score(examples: Examples) -> Array:
            examples, odds = examples.trimmed(*self.flanks), np.empty(len(examples))
            for start in range(0, len(examples), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                odds[rows] = margins(examples.take(rows))
            return self.calibration[0] * odds + self.calibration[1]

        return score

    def _margins(self, threads: int) -> Callable[[Examples], Array]:
        # Each learner's library takes a second to import.
        if self.preset == "contextnn":
            from bcaller.context.network import margins

            weights = {name: np.array(values) for name, values in self.weights.items()}
            return lambda examples: margins(weights, one_hot(examples))
        from bcaller.boosters import load_trees

        booster = load_trees(self.weights, threads)
        return lambda examples: booster.inplace_predict(
            tree_features(examples, self.facts), predict_type="margin"
        )

    def probabilities(self, examples: Examples) -> Array:
        return expit(self.scorer()(examples))

    def text(self) -> str:
        return model_text(_KIND, _VERSION, vars(self))

    @staticmethod
    def read(path: Path) -> "Model":
        content = read_model(path, _KIND, _VERSION)
        content["fields"] = [Field(*each) for each in content["fields"]]
        content["flanks"], content["calibration"] = (
            tuple(content["flanks"]),
            tuple(content["calibration"]),
        )
        return Model(**content)
