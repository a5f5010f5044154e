"""Counts over all contigs: the summary, and the curve over QUAL."""

from collections import Counter
from typing import Any

import numpy as np

from bcaller.evaluate.compare import ALLELE_MATCH, FILTERED, FN, FP, TP, UNKNOWN, Comparison
from bcaller.formats.tables.text import concat, numerals
from bcaller.native.jit import Array

KINDS = ("snp", "indel", "all")
CURVE_HEADER = b"type\tqual\ttp\ttp_query\tfp\tfn\tprecision\trecall\tf1\n"
_ON_CURVE = ("tp", "tp_query", "fp")
_COUNTS = (*_ON_CURVE, "fn", "genotype_mismatches", "unknown", "filtered")
_PLACES = 6

# QUAL cut-offs: steps of 0.01 up to 100, then of 0.1 up to 1,000, and so on up to a million.
_CUTS = np.concatenate(
    [np.arange(1000) / 100, *(np.arange(1000, 10_000) * 10**power / 100 for power in range(5))]
)


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._by_cut = np.zeros((2, len(_ON_CURVE), len(_CUTS)), np.int64)

    def add(self, comparison: Comparison) -> None:
        truth, query = comparison.truth.verdicts, comparison.query.verdicts
        wrong = query["decision"] == FP
        selections = (
            (truth, truth["decision"] == TP),
            (query, query["decision"] == TP),
            (query, wrong),
            (truth, truth["decision"] == FN),
            (query, wrong & (query["match"] == ALLELE_MATCH)),
            (query, query["decision"] == UNKNOWN),
            (query, query["decision"] == FILTERED),
        )
        for name, (verdicts, chosen) in zip(_COUNTS, selections, strict=True):
            for is_indel in (0, 1):
                rows = chosen & verdicts["reported"] & (verdicts["is_indel"] == is_indel)
                quals = verdicts["qual"][rows]
                self._counts[KINDS[is_indel], name] += len(quals)
                self._counts["all", name] += len(quals)
                if name in _ON_CURVE:
                    cuts = np.searchsorted(_CUTS, np.sort(np.fmax(quals, 0)), "right") - 1
                    np.add.at(self._by_cut[is_indel, _ON_CURVE.index(name)], cuts, 1)

    def summary(self) -> dict[str, Any]:
        return {kind: self._summarize(kind) for kind in KINDS}

    def curve_table(self) -> bytes:
        """For each type and cut-off, the scores of the calls whose QUAL is at least that."""
        table = [CURVE_HEADER]
        for kind in KINDS:
            cells = [
                part for column in self._curve(kind) for part in ("\t", numerals(column, _PLACES))
            ]
            table.append(concat(kind, *cells, "\n").tobytes())
        return b"".join(table)

    def _curve(self, kind: str) -> list[Array]:
        counts = self._by_cut.sum(axis=0) if kind == "all" else self._by_cut[KINDS.index(kind)]
        used = np.flatnonzero(counts.any(axis=0))[::-1]
        tp, tp_query, fp = np.cumsum(counts[:, used], axis=1)
        fn = self._counts[kind, "tp"] + self._counts[kind, "fn"] - tp
        return [_CUTS[used], tp, tp_query, fp, fn, *_scores(tp, tp_query, fp, fn)]

    def _summarize(self, kind: str) -> dict[str, Any]:
        counts = {name: self._counts[kind, name] for name in _COUNTS}
        precision, recall, f1 = _scores(*(np.array(counts[name]) for name in _COUNTS[:4]))
        cuts, *_, f1_by_cut = self._curve(kind)
        scores = {"precision": precision, "recall": recall, "f1": f1}
        scores["best_f1"] = f1_by_cut.max() if len(cuts) else f1
        scores["best_qual"] = (
            cuts[f1_by_cut == scores["best_f1"]][-1] if len(cuts) else np.array(np.nan)
        )
        return counts | {
            name: None if np.isnan(score) else round(float(score), _PLACES)
            for name, score in scores.items()
        }


def _scores(tp: Array, tp_query: Array, fp: Array, fn: Array) -> tuple[Array, Array, Array]:
    """Precision, recall and F1; NaN where there is nothing to divide by."""
    with np.errstate(invalid="ignore"):
        precision, recall = tp_query / (tp_query + fp), tp / (tp + fn)
        f1 = 2 * precision * recall / (precision + recall)
    return precision, recall, np.where(np.isnan(f1) & (tp + tp_query + fp + fn > 0), 0, f1)
