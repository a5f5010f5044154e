"""Two convolutions, global average pooling and a dense layer.

Activations are gated: only columns at or beside a difference from the reference count. So the
network cannot tell classes by where in the genome a read lies, it is computed at a few columns a
read, and a read that equals the reference is normal with no need of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bcaller.formats.io.model_files import model_text, read_model
from bcaller.native.jit import Array
from bcaller.tumor.reads.columns import BLANK, COLUMNS, DIFFERS, GAP, REFERENCE_OF

NORMAL = "normal"
WIDTHS = (3, 5)  # of the two convolutions
FILTERS = (64, 64)
FIELD = sum(WIDTHS) - 1
# By column code: the reference's symbol, and which difference it is, if any.
CHANNELS = np.hstack([np.eye(GAP + 1)[REFERENCE_OF], np.eye(BLANK + 1)[:, DIFFERS]]).astype(
    np.float32
)
CHANNELS[BLANK] = 0
_KIND, _VERSION = "tumor train-reads", 1
_WINDOWS_AT_ONCE = 4096
_NEVER = -1000  # the logit of a tumour class for a read with no difference

Weights = dict[str, Any]


def gated_windows(reads: Array) -> tuple[Array, Array, Array]:
    """The read, the column and the receptive field of each column that counts, read by read."""
    padded = np.pad(reads, ((0, 0), (FIELD // 2,) * 2), constant_values=BLANK)
    differs = np.pad(DIFFERS[reads], ((0, 0), (1, 1)))
    rows, places = np.nonzero(differs[:, :-2] | differs[:, 1:-1] | differs[:, 2:])
    return rows, places, sliding_window_view(padded, FIELD, axis=1)[rows, places]


def activation_maps(weights: Weights, windows: Any, arrays: Any = np) -> Any:
    """What each window's middle column adds to each class's logit. `arrays` is numpy or JAX's."""
    inputs = arrays.asarray(CHANNELS)[windows]
    taps = arrays.concatenate([inputs[:, at : at + WIDTHS[1]] for at in range(WIDTHS[0])], axis=2)
    first = arrays.maximum(
        taps.reshape(-1, taps.shape[2]) @ weights["first"] + weights["first_bias"], 0
    )
    first = first.reshape(len(windows), WIDTHS[1] * FILTERS[0])
    second = arrays.maximum(first @ weights["second"] + weights["second_bias"], 0)
    return second @ weights["dense"] / COLUMNS


@dataclass(frozen=True)
class Network:
    classes: Sequence[str]  # the first is NORMAL
    weights: Weights

    def importance(self, reads: Array) -> tuple[Array, Array, Array]:
        """The class activation maps, where they are not zero: read, column and a value by class."""
        rows, places, windows = gated_windows(reads)
        parts = np.split(windows, range(_WINDOWS_AT_ONCE, len(windows), _WINDOWS_AT_ONCE))
        return rows, places, np.concatenate([activation_maps(self.weights, part) for part in parts])

    def logits(self, reads: Array) -> Array:
        rows, _, maps = self.importance(reads)
        sums = [np.bincount(rows, each, len(reads)) for each in maps.T]
        logits = np.column_stack(sums) + self.weights["dense_bias"]
        logits[np.bincount(rows, minlength=len(reads)) == 0, 1:] = _NEVER
        return logits

    def probabilities(self, reads: Array) -> Array:
        logits = self.logits(reads)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def text(self) -> str:
        weights = {name: values.tolist() for name, values in self.weights.items()}
        return model_text(_KIND, _VERSION, {"classes": list(self.classes), "weights": weights})

    @staticmethod
    def read(path: Path) -> "Network":
        content = read_model(path, _KIND, _VERSION)
        return Network(
            content["classes"], {name: np.array(each) for name, each in content["weights"].items()}
        )
