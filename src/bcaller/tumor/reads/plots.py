"""The confusion matrix, and each class's patterns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bcaller.formats.io.plots import png
from bcaller.native.jit import Array

_PATTERNS_SHOWN, _PANELS_A_ROW = 8, 4


def plot_confusion(path: Path, classes: Sequence[str], confusion: Array) -> None:
    shares, side = confusion / confusion.sum(axis=1, keepdims=True), 2.5 + 0.35 * len(classes)
    with png(path, side, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
        axes.set_xticks(range(len(classes)), classes, rotation=90)
        axes.set_yticks(range(len(classes)), classes)
        axes.set(xlabel="called, % of the row", ylabel="true class")


def plot_patterns(path: Path, classes: Sequence[str], patterns: dict[str, Any]) -> None:
    across = min(len(classes), _PANELS_A_ROW)
    down = -(-len(classes) // across)
    with png(path, 3 * across, 2.1 * down) as figure:
        for number, name in enumerate(classes, 1):
            axes = figure.add_subplot(down, across, number)
            rows = [at for at, each in enumerate(patterns["class"]) if each == name][
                :_PATTERNS_SHOWN
            ]
            labels = [f"{patterns['reference'][at][:9]}>{patterns['read'][at][:9]}" for at in rows]
            axes.barh(range(len(rows)), [patterns["total_importance"][at] for at in rows])
            axes.set_yticks(range(len(rows)), labels, family="monospace")
            axes.invert_yaxis()
            axes.set(title=name, xlabel="total importance")
