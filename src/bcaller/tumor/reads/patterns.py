"""The subsequences that the class activation maps single out."""

from collections import defaultdict
from typing import Any

import numpy as np

from bcaller.native.jit import Array
from bcaller.tumor.reads import columns
from bcaller.tumor.reads.columns import COLUMNS, DIFFERS, GAP
from bcaller.tumor.reads.network import Network

TOP_READS = 1000


def importance_by_base(network: Network, reads: Array, label: int) -> Array:
    """Each column's activation for a tumour class, over its mean for the other tumour classes."""
    rows, places, maps = network.importance(reads)
    others = np.delete(maps, [0, label], axis=1) if maps.shape[1] > 2 else maps[:, :1]
    result = np.zeros(reads.shape)
    result[rows, places] = maps[:, label] - others.mean(axis=1)
    return result


def _subsequences(reads: Array, importance: Array) -> list[tuple[str, str, float]]:
    """Each stretch that counts and adds up to over zero, with a pyrimidine as its first change."""
    edges = np.diff(np.pad(importance != 0, ((0, 0), (1, 1))).astype(np.int8), axis=1)
    (rows, starts), ends = np.nonzero(edges > 0), np.nonzero(edges < 0)[1]
    found: list[tuple[str, str, float]] = []
    for length in np.unique(ends - starts).tolist():
        chosen = (ends - starts == length) & (starts > 0) & (ends < COLUMNS)
        cells = rows[chosen, None], starts[chosen, None] + np.arange(length)
        pieces, totals = reads[cells], importance[cells].sum(axis=1)
        change = pieces[np.arange(len(pieces)), DIFFERS[pieces].argmax(axis=1)]
        base = np.where(
            columns.REFERENCE_OF[change] == GAP,
            columns.READ_OF[change],
            columns.REFERENCE_OF[change],
        )
        pieces = np.where((base % 2 == 0)[:, None], columns.reverse_complement(pieces), pieces)
        found += zip(*columns.spell(pieces[totals > 0]), totals[totals > 0].tolist(), strict=True)
    return found


def find_patterns(
    network: Network, reads: Array, probabilities: Array
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tables of each class's patterns, best first, and of the top reads that they come from."""
    patterns: list[tuple[Any, ...]] = []
    listed: list[tuple[Any, ...]] = []
    for label, name in enumerate(network.classes[1:], 1):
        top = np.argsort(-probabilities[:, label], kind="stable")[:TOP_READS]
        importance, totals = importance_by_base(network, reads[top], label), defaultdict(list)
        for reference, read, total in _subsequences(reads[top], importance):
            totals[reference, read].append(total)
        ranked = sorted(totals.items(), key=lambda each: -sum(each[1]))
        patterns += [
            (name, *key, len(each), float(np.mean(each)), sum(each)) for key, each in ranked
        ]
        values = (" ".join(f"{each:.2g}" for each in row) for row in importance.tolist())
        rows = zip(
            probabilities[top, label].tolist(), *columns.spell(reads[top]), values, strict=True
        )
        listed += [(name, *row) for row in rows]
    return (
        _table(
            ("class", "reference", "read", "count", "mean_importance", "total_importance"), patterns
        ),
        _table(("class", "probability", "reference", "read", "importance"), listed),
    )


def _table(names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> dict[str, Any]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
