"""Scores, the precision-recall curve and calibration, from a folder of `bcaller evaluate`."""

from pathlib import Path

import numpy as np

from bcaller.formats.tables.rows import read_rows
from bcaller.formats.vcf.reader import VcfReader
from bcaller.report.calls import Cells
from bcaller.report.schema import Part

_KINDS = ("snp", "indel")
_SCORES = ("precision", "recall", "f1")
_CURVE_POINTS = 100
_PHRED_EDGES = (3, 6, 10, 15, 20, 30, 40)


def summarize_scores(summary: Part, folder: Path) -> Part:
    """The curve and the calibration need the files that lay beside the summary."""
    part: Part = {
        kind: {name: int(summary[kind][name]) for name in ("tp", "fp", "fn")}
        | {name: summary[kind][name] and float(summary[kind][name]) for name in _SCORES}
        for kind in _KINDS
    }
    if (curve := folder / "curve.tsv").exists():
        part["curves"] = _curves(curve)
    if (annotated := folder / "annotated.vcf.gz").exists():
        part["calibration"] = _calibration(annotated)
    return part


def _curves(path: Path) -> Part:
    """[QUAL, recall, precision], evenly spaced along the curve's length."""
    header, *rows = (cells for _, cells in read_rows(path))
    places = [header.index(name) for name in ("qual", "recall", "precision")]
    curves = {}
    for kind in _KINDS:
        own = ([row[at] for at in places] for row in rows if row[0] == kind)
        points = np.array([row for row in own if "." not in row], float).reshape(-1, 3)
        steps = np.abs(np.diff(points[:, 1:], axis=0, prepend=points[:1, 1:]))
        along = (steps / np.maximum(steps.sum(axis=0), 1e-9)).sum(axis=1).cumsum()
        wanted = np.linspace(0, along.max(initial=0), _CURVE_POINTS)
        kept = np.unique([*np.searchsorted(along, wanted), len(points) - 1])
        curves[kind] = points[kept].tolist() if len(points) else []
    return curves


def _calibration(path: Path) -> list[Part]:
    """By stated confidence, which is GQ or else QUAL: the errors expected, and those found."""
    reader, width = VcfReader(path), len(_PHRED_EDGES) + 1
    column, sums = reader.samples.index("QUERY"), np.zeros((3, width))
    for piece in reader:
        cells = Cells(piece, np.arange(len(piece)), piece.samples.fields("\t", column + 2)[column])
        decisions, stated = cells["BD"], cells["GQ"].numbers()
        stated = np.where(np.isnan(stated), cells["QQ"].numbers(), stated)
        wrong = decisions.equals("FP")
        scored = (wrong | decisions.equals("TP")) & (stated >= 0)
        bins = np.digitize(stated[scored], _PHRED_EDGES)
        for row, weights in enumerate((None, 10 ** (-stated[scored] / 10), wrong[scored])):
            sums[row] += np.bincount(bins, weights, width)
    return [
        {"from": edge, "calls": int(calls), "expected": round(expected, 6), "wrong": int(wrong)}
        for edge, (calls, expected, wrong) in zip((0, *_PHRED_EDGES), sums.T.tolist(), strict=True)
        if calls
    ]
