"""Tables of mutational spectra: a row for each sample, and a column for each channel."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.channels import CHANNELS, INDELS, SUBSTITUTIONS
from bcaller.formats.genome.reference import examples
from bcaller.formats.tables.frames import Block, Table, strings, table_text
from bcaller.formats.tables.rows import one_spelling
from bcaller.native.jit import Array

MOST_MUTATIONS = 1e9  # in one channel of one sample


class Spectra(NamedTuple):
    samples: list[str]
    classes: list[str]  # empty where unknown
    counts: Array  # by sample and channel: SUBSTITUTIONS alone, or all of CHANNELS

    def text(self) -> str:
        known = {"class": self.classes} if any(self.classes) else {}
        counts = dict(zip(CHANNELS, self.counts.T, strict=False))
        return table_text({"sample": self.samples, **known, **counts})


def read_spectra(paths: Sequence[Path], *, labelled: bool) -> Spectra:
    """The rows of all the tables. If `labelled`, each has a class, and a name of its own."""
    tables = [_read(path, labelled) for path in paths]
    for path, table in zip(paths, tables, strict=True):
        if table.counts.shape[1] < max(each.counts.shape[1] for each in tables):
            raise InputError(path, "lacks the indel columns of another table", "give them too")
    samples = [name for table in tables for name in table.samples]
    repeated = [name for name, count in Counter(samples).items() if count > 1]
    if labelled and repeated:
        source = ", ".join(map(str, paths))
        raise InputError(source, f"lists {examples(repeated)} twice", "keep one row a sample")
    classes = one_spelling(name for each in tables for name in each.classes)
    return Spectra(samples, classes, np.concatenate([table.counts for table in tables]))


def _read(path: Path, labelled: bool) -> Spectra:
    known = {name.lower() for name in SUBSTITUTIONS}
    table = Table(
        path,
        lambda cells: len(known.intersection(cells)) > 1,
        f"a column for each channel, such as {SUBSTITUTIONS[0]} (samples go in rows)",
    )
    # Indel columns that are named in another way must not pass for a table without any.
    has_indels = any(word in name.lower() for name in table.names for word in ("del:", "ins:"))
    has_indels |= len(table.names) >= len(SUBSTITUTIONS) + len(INDELS)
    words = ("sample", "class") if labelled else ("sample",)
    places = {
        name: table.find(name) for name in words + (CHANNELS if has_indels else SUBSTITUTIONS)
    }
    columns = [place for place in places.values() if place is not None]
    if lacking := [name for name, place in places.items() if place is None]:
        remedy = "name the columns as `bcaller tumor spectrum` does"
        raise InputError(path, f"has no column {examples(lacking)}", remedy)
    names: list[list[str]] = [[], []]
    counts = []
    for block in table.blocks(columns):
        for listed, column in zip(names, columns[: len(words)], strict=False):
            if (empty := block.text(column).lengths == 0).any():
                raise block.fault(empty.argmax(), column, "which is empty", "fill it in")
            listed += strings(block.text(column))
        counts.append(_counts(block, columns[len(words) :]))
    return Spectra(names[0], names[1] or [""] * len(names[0]), np.concatenate(counts))


def _counts(block: Block, columns: list[int]) -> Array:
    counts = block.numbers(columns)
    wrong = ~((counts >= 0) & (counts <= MOST_MUTATIONS) & (counts == np.floor(counts)))
    if wrong.any():
        row, place = np.argwhere(wrong)[0]
        remedy = "give whole numbers of mutations, not shares, and 0 for none"
        raise block.fault(row, columns[place], "not a count", remedy)
    return counts.astype(np.int64)
