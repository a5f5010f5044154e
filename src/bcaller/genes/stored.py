"""A trained model as a file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bcaller.boosting.families import Family
from bcaller.boosting.fit import Fit, Losses
from bcaller.boosting.options import Integration
from bcaller.boosting.trees import Forest
from bcaller.formats.io.model_files import model_text, read_model

_KIND, _VERSION = "genes", 1


@dataclass(frozen=True)
class Stored:
    model: str  # a built-in one's name, or a Python file's
    parameters: dict[str, str]
    integration: Integration
    categories: dict[str, list[str]]
    start: list[float]
    forests: list[Forest]
    curve: Losses

    def fit(self, family: Family) -> Fit:
        return Fit(family, np.array(self.start), self.forests, self.curve)

    def text(self) -> str:
        forests = [vars(forest) for forest in self.forests]
        return model_text(
            _KIND,
            _VERSION,
            vars(self) | {"integration": asdict(self.integration), "forests": forests},
        )

    @staticmethod
    def read(path: Path) -> "Stored":
        content = read_model(path, _KIND, _VERSION)
        content["integration"], content["curve"] = (
            Integration(**content["integration"]),
            Losses(*content["curve"]),
        )
        content["forests"] = [Forest(**forest) for forest in content["forests"]]
        return Stored(**content)
