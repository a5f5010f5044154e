"""Figures in one style, drawn with no display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a user's label is text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def png(target: Path | BinaryIO, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this size in inches, and save it when the block ends."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(target, format="png", dpi=120)
