"""The data of each gene: the columns that a model's likelihood takes."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from bcaller.boosting.families import Family, LogitNormal
from bcaller.errors import InputError
from bcaller.genes.table import GeneTable
from bcaller.native.jit import Array

_USUAL_NAMES = {
    "observed": r"obs(erved)?([\W_].*)?|.*[\W_]obs(erved)?",
    "expected": r"exp(ected)?([\W_].*)?|.*[\W_]exp(ected)?",
    "estimate": r"estimate|log2?[\W_]?(fc|fold[\W_]?change)|lfc|effect|beta",
    "standard_error": r"(lfc[\W_]?)?se|std[\W_]?err(or)?|standard[\W_]?error",
}
_RULES: dict[str, Callable[[Array], Array]] = {
    "real": np.isfinite,
    "positive": lambda values: values > 0,
    "nonnegative": lambda values: values >= 0,
    "probability": lambda values: (values > 0) & (values < 1),
}


def curve_points(genes: GeneTable) -> Array:
    """The grid of a table of likelihood curves, which its header gives."""
    names = [genes.table.names[column] for column in genes.value_columns]
    try:
        points = np.array([name.replace(",", ".") for name in names], np.float64)
    except ValueError:
        points = np.zeros(0)
    if not (len(points) > 1 and points[0] >= 0 and points[-1] <= 1 and (np.diff(points) > 0).all()):
        raise InputError(
            genes.path,
            "has no likelihood curves",
            "head each column but the ids and chrom with a number, rising from 0 to 1",
        )
    return points


def choose_columns(genes: GeneTable, roles: Sequence[str], given: Sequence[str]) -> list[int]:
    """By the names given, by the usual names, or else in order if there is no other column."""
    names = {column: genes.table.names[column].lower() for column in genes.value_columns}
    patterns = [*map(re.escape, given)] or [
        _USUAL_NAMES.get(role, re.escape(role)) for role in roles
    ]
    matches = [
        [column for column, name in names.items() if re.fullmatch(pattern, name, re.IGNORECASE)]
        for pattern in patterns
    ]
    if len({each[0] for each in matches if len(each) == 1}) == len(roles) == len(matches):
        return [each[0] for each in matches]
    in_order = zip(matches, names, strict=False)
    if not given and len(names) == len(roles) and all(each in ([], [at]) for each, at in in_order):
        return list(names)
    raise InputError(
        genes.path,
        f"has no one column for each of {', '.join(given or roles)}",
        f"name the columns for {', '.join(roles)} so, or with --response_columns",
    )


def read_values(genes: GeneTable, columns: Sequence[int], kinds: Sequence[str]) -> Array:
    """By row and column; NaN for a gap."""
    parts = []
    for block in genes.blocks(columns):
        parts.append(block.numbers(columns))
        for column, kind, values in zip(columns, kinds, parts[-1].T, strict=True):
            if len(wrong := np.flatnonzero(~_RULES[kind](values) & ~np.isnan(values))):
                what = "between 0 and 1" if kind == "probability" else kind
                raise block.fault(wrong[0], column, f"not {what}", "correct it, or leave it empty")
    return np.concatenate(parts)


def read_response(genes: GeneTable, family: Family, given: Sequence[str]) -> Array:
    if isinstance(family, LogitNormal):
        return read_values(genes, genes.value_columns, ["real"] * len(genes.value_columns))
    roles = list(family.response)
    values = read_values(genes, choose_columns(genes, roles, given), list(family.response.values()))
    if roles == ["observed", "expected"] and len(
        rows := np.flatnonzero((values[:, 1] == 0) & (values[:, 0] > 0))
    ):
        raise InputError(
            f"{genes.path}, line {genes.lines[rows[0]]}",
            "observes variants where it expects none",
            "correct it, or leave it empty",
        )
    return values
