"""The features of each gene: numbers with gaps, and categories."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from bcaller.boosting.trees import Features
from bcaller.errors import InputError
from bcaller.formats.genome.reference import examples
from bcaller.formats.tables.frames import NO_VALUE, strings
from bcaller.genes.table import GeneTable
from bcaller.native.jit import Array

MAX_CATEGORIES = 256
MAX_CELLS = 4 * 10**9  # 20 GB
_LARGEST = np.finfo(np.float32).max

log = logging.getLogger(__name__)


class FeatureTable:
    """A column is a category if it is mostly text, or said to be one."""

    def __init__(
        self, genes: GeneTable, columns: Sequence[int], categorical: Sequence[str]
    ) -> None:
        self._genes, self.names = genes, [genes.table.names[column] for column in columns]
        named = {name.lower() for name in categorical}
        if absent := named - {name.lower() for name in self.names}:
            raise InputError(genes.path, f"has no feature {min(absent)}", "check --categorical")
        self._blocks: list[Array] = []
        self._faults: dict[int, InputError] = {}
        numbers, words = np.zeros((2, len(columns)), np.int64)
        for block in genes.blocks(columns):
            values, wordy = (each[: len(columns)] for each in block.all_numbers())
            self._blocks.append(
                np.ascontiguousarray(values.clip(-_LARGEST, _LARGEST).T, np.float32)
            )
            if len(genes.lines) * len(columns) > MAX_CELLS:
                raise InputError(genes.path, f"has over {MAX_CELLS:,} cells", "give fewer features")
            for at in np.flatnonzero(wordy.any(axis=1) & (words == 0)).tolist():
                hint = ", or name the column with --categorical"
                self._faults[at] = block.not_a_number(int(wordy[at].argmax()), columns[at], hint)
            numbers, words = numbers + (~np.isnan(values)).sum(axis=1), words + wordy.sum(axis=1)
        said = np.array([name.lower() in named for name in self.names], np.bool_)
        textual = np.flatnonzero(said | (words > 0)).tolist()
        block = genes.table.read([columns[at] for at in textual]) if textual else block
        self._texts = {at: strings(block.text(columns[at])) for at in textual}
        for at in textual:
            if not said[at] and (numbers[at] >= words[at] or _spelled_numbers(self._texts[at])):
                raise self._faults[at]

    def take(self, rows: Array, levels: Mapping[str, Sequence[str]] | None = None) -> Features:
        """These rows, once. A trained model gives its `levels`; others count as gaps."""
        values, places = (
            np.empty((len(rows), len(self.names)), np.float32),
            np.full(len(self._genes.lines), -1),
        )
        places[rows] = np.arange(len(rows))
        while self._blocks:  # each is freed as it is copied
            block = self._blocks.pop()
            places, own = np.split(places, [len(places) - len(block)])
            values[own[own >= 0]] = block[own >= 0]
        categories = {}
        ignored: list[str] = []
        for at, texts in self._texts.items():
            name, chosen = self.names[at], [texts[row].lower() for row in rows.tolist()]
            if levels is not None and name not in levels:
                raise self._faults[at]
            known = (
                levels[name]
                if levels
                else sorted(set(chosen) - {each.lower() for each in NO_VALUE})
            )
            if len(known) > MAX_CATEGORIES:
                known, ignored = [], [*ignored, name]
            categories[name] = known
            codes = {level: code for code, level in enumerate(known)}
            values[:, at] = [codes.get(text, np.nan) for text in chosen]
        if ignored:
            log.warning(
                "%s: ignored text with over %d values: %s",
                self._genes.path,
                MAX_CATEGORIES,
                examples(ignored),
            )
        return Features(
            values, self.names, {name: known for name, known in categories.items() if known}
        )


def _spelled_numbers(texts: Sequence[str]) -> bool:
    """Whether a column is mostly numbers in another spelling, such as 0,5 or 12%."""
    filled = [text for text in texts if text not in NO_VALUE]
    return 2 * sum(
        not text.strip("0123456789.,%+-\N{MINUS SIGN}eE$' ") and text not in "+-eE"
        for text in filled
    ) > len(filled)
