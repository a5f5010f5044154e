"""The usual bar charts of a spectrum, in the colours of the COSMIC catalogue."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from bcaller.formats.genome.channels import INDELS, SUBSTITUTIONS
from bcaller.formats.io.plots import png
from bcaller.formats.tables.spectra import Spectra
from bcaller.native.jit import Array

MOST_PANELS = 16
_SUBSTITUTION_COLOURS = ["#03bcee", "#010101", "#e32926", "#cac9c9", "#a1ce63", "#ebc6c4"]
_INDEL_COLOURS = [
    *("#fdbe6f", "#ff8001", "#b0dd8b", "#36a12e"),
    *("#fdcab5", "#fc8a6a", "#f14432", "#bc141a"),
    *("#d0e1f2", "#94c4df", "#4a98c9", "#1764ab"),
    *("#e2e2ef", "#b6b6d8", "#8683bd", "#61409b"),
]


def plot_spectra(spectra: Spectra, path: Path) -> None:
    panels = _panels(spectra)
    substitutions = [(name[2:5], name[0] + name[2] + name[6]) for name in SUBSTITUTIONS]
    indels = [_indel_labels(*name.split(":")) for name in INDELS]
    with png(path, 18, 0.7 + 1.7 * len(panels)) as figure:
        grid = figure.subplots(len(panels), 2, squeeze=False)
        for row, (title, counts) in enumerate(panels.items()):
            for axes, values, labels, colours, kind in zip(
                grid[row],
                np.split(counts, [len(SUBSTITUTIONS)]),
                (substitutions, indels),
                (_SUBSTITUTION_COLOURS, _INDEL_COLOURS),
                ("substitutions", "indels"),
                strict=True,
            ):
                _bars(axes, values, labels, colours, last=row == len(panels) - 1)
                axes.set_title(f"{title[:60]}: {values.sum():,} {kind}", loc="left")
        grid[-1, 1].set_xlabel("further copies of the bases, or bases of microhomology (MH)")


def _panels(spectra: Spectra) -> dict[str, Array]:
    """One for each sample or, if they are too many, for each class or for all."""
    for names in (spectra.samples, [name or "no class" for name in spectra.classes]):
        if len(set(names)) <= MOST_PANELS and (names is spectra.samples or any(spectra.classes)):
            listed = np.array(names)
            return {name: spectra.counts[listed == name].sum(axis=0) for name in names}
    return {f"all {len(spectra.samples):,} samples": spectra.counts.sum(axis=0)}


def _indel_labels(kind: str, what: str, size: str, copies: str) -> tuple[str, str]:
    if what == "MH":
        return f"MH\n{size}", copies
    return f"{kind.lower()}\n{what if size == '1' else size}", copies


def _bars(
    axes: Axes, values: Array, labels: Sequence[tuple[str, str]], colours: list[str], last: bool
) -> None:
    groups, ticks = zip(*labels, strict=True)
    names, places = list(dict.fromkeys(groups)), np.arange(len(values))
    top = max(values.max(), 1)
    axes.vlines(places, 0, values, [colours[names.index(name)] for name in groups], linewidth=4.5)
    for name, colour in zip(names, colours, strict=True):
        own = places[np.array(groups) == name]
        axes.hlines(1.08 * top, own[0] - 0.4, own[-1] + 0.4, colour, linewidth=4)
        shown = name if len(own) > 2 else name.split()[-1]
        axes.text(own.mean(), 1.13 * top, shown, ha="center", va="bottom", size=7)
    axes.set(xlim=(-1, len(values)), ylim=(0, 1.45 * top))
    axes.locator_params(axis="y", integer=True, nbins=4)
    axes.set_xticks(places if last else [], ticks if last else [], rotation=90, size=6)
