"""Charts as SVG. Up to a few samples are drawn one by one, and more as a median and a range."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bcaller.report.schema import Part

MOST_NAMED = 7
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
_LONGEST_LABEL = 24
_MOST_BARS = 12
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "bcaller",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.prop_cycle": f"cycler(color={list(_COLOURS)})",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.6g}%")

Histograms = Mapping[str, Mapping[float, int]]


def svg(draw: Callable[[Figure], None], width: float = 4.3, height: float = 2.8) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, out = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return out.getvalue().replace(b"'DejaVu Sans'", b"Arial")


def _label(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _lines(axes: Axes, places: Any, rows: Mapping[str, Any], bars: bool = False) -> None:
    table = np.array(list(rows.values()))
    if len(rows) > MOST_NAMED:
        low, middle, high = np.percentile(table, (5, 50, 95), axis=0)
        axes.fill_between(places, low, high, alpha=0.25, linewidth=0, label="5% to 95% of samples")
        axes.plot(places, middle, label="median")
        axes.legend()
    elif len(rows) > 1:
        # Given apart from the lines, since matplotlib hides a label that starts with _.
        axes.legend(axes.plot(places, table.T, linewidth=1.3), map(_label, rows))
    elif bars:
        gaps = np.diff(places, prepend=2 * places[0] - places[1])
        axes.bar(places, table[0], 0.8 * np.abs(gaps))
    else:
        axes.plot(places, table[0])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(_PERCENT)


def _shares(histograms: Histograms, places: Any) -> dict[str, Any]:
    return {
        sample: np.array([counts.get(place, 0) for place in places]) / sum(counts.values())
        for sample, counts in histograms.items()
    }


def distribution(figure: Figure, histograms: Histograms, places: Any, x: str, y: str) -> None:
    axes = figure.subplots()
    _lines(axes, places, _shares(histograms, places), bars=True)
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10]))


def at_least(figure: Figure, histograms: Histograms, x: str, y: str) -> None:
    """The share at or above each value, on a logarithmic axis if the values span a wide range."""
    places = np.unique([value for counts in histograms.values() for value in counts])
    rows = {name: row[::-1].cumsum()[::-1] for name, row in _shares(histograms, places).items()}
    axes = figure.subplots()
    # One more point, so that a lone value is still a line.
    places = np.append(places, places[-1] * 1.02)
    _lines(axes, places, {name: np.append(row, 0) for name, row in rows.items()})
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    least = places[places > 0].min(initial=np.inf)
    if places[-1] > 20 * least and (places[-1] > 300 or least < 1):
        axes.set_xscale("symlog", linthresh=least, linscale=0.1)
        axes.set_xlim(places[0] / 1.1, places[-1] * 1.5)
    axes.xaxis.set_major_formatter(_PLAIN)


def totals(
    figure: Figure, counts: Mapping[str, Mapping[str, float]], x: str, skip: str = ""
) -> None:
    """Each name's share over all samples. `skip` counts in the whole, and gets no bar."""
    summed: Counter[str] = Counter()
    for each in counts.values():
        summed.update(each)
    whole = summed.total() or 1
    shown = [(name, n / whole) for name, n in summed.most_common() if n and name != skip]
    shown = shown[:_MOST_BARS]
    axes = figure.subplots()
    bars = axes.barh(range(len(shown)), [share for _, share in shown], 0.7)
    axes.bar_label(bars, [f"{100 * share:.3g}%" for _, share in shown], padding=3)
    axes.set_yticks(range(len(shown)), [_label(name.replace("_", " ")) for name, _ in shown])
    axes.set(xlabel=x, ylim=(max(len(shown), 4) - 0.4, -0.6))
    axes.margins(x=0.2)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(_PERCENT)


def precision_recall(figure: Figure, curves: Mapping[str, Any]) -> None:
    axes, many = figure.subplots(), len(curves) > MOST_NAMED
    lines = []
    for points in curves.values():
        _, recall, precision = np.array(points).T
        style: Any = {"color": _COLOURS[0], "alpha": 0.25, "linewidth": 0.6} if many else {}
        kept = np.unique([*range(0, len(recall), 5 if many else 1), len(recall) - 1])
        lines += axes.plot(recall[kept], precision[kept], "o-", markevery=[-1], ms=4, **style)
    if 1 < len(curves) <= MOST_NAMED:
        axes.legend(lines, map(_label, curves), loc="lower left")
    lowest = min(axes.get_ylim()[0] if axes.dataLim.y0 < 1 else 1, 0.99)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02))
    axes.set_ylim(lowest, 1 + (1 - lowest) / 20)


def calibration(figure: Figure, bins: list[Part]) -> None:
    """Pooled over samples, with Wilson's 95% intervals."""
    edges = np.unique([each["from"] for each in bins], return_inverse=True)[1]
    calls, expected, wrong = (
        np.bincount(edges, [each[name] for each in bins]) for name in ("calls", "expected", "wrong")
    )
    found, z = wrong / calls, 1.96
    middle = (wrong + z**2 / 2) / (calls + z**2)
    half = z * np.sqrt(wrong * (1 - found) + z**2 / 4) / (calls + z**2)
    axes, line = figure.subplots(), np.append(0, np.logspace(-5, 0, 30))
    axes.plot(line, line, ":", color="#888888")
    axes.vlines(expected / calls, np.maximum(middle - half, 0), middle + half, alpha=0.35)
    axes.plot(expected / calls, found, "o", color=_COLOURS[0], clip_on=False)
    for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        scale("symlog", linthresh=1e-4, linscale=0.6)
        axis.set_major_formatter(_PERCENT)
    axes.set(xlabel="stated chance of error", ylabel="calls wrong", xlim=(-2e-5, 1), ylim=(0, 1))


def prior_tracks(figure: Figure, contigs: Mapping[str, Part]) -> None:
    """One row for each contig, all on one pair of axes and to one scale."""
    axes = figure.subplots()
    longest = max(track["length"] for track in contigs.values())
    unit, word = (1e6, "Mb") if longest >= 2e6 else (1e3, "kb")
    mean = np.concatenate([track["mutation_rate"] for track in contigs.values()]).mean()
    rows = [
        np.array([np.divide(each["mutation_rate"], mean), each["snp_factor"], each["indel_factor"]])
        for each in contigs.values()
    ]
    top = max(2, np.ceil(np.percentile(np.hstack(rows), 99)))
    for row, (track, values) in enumerate(zip(contigs.values(), rows, strict=True)):
        edges = np.minimum(np.arange(values.shape[1] + 1) * track["step"], track["length"]) / unit
        seen, snps, indels = np.minimum(values, top) / top * 0.9 - row
        drawn = [
            axes.stairs(seen, edges, baseline=-row, fill=True, color="#c9d6e0"),
            axes.stairs(snps, edges, baseline=None, color=_COLOURS[0], linewidth=1.1),
            axes.stairs(indels, edges, baseline=None, color=_COLOURS[4], linewidth=0.7),
        ]
    axes.set_yticks(0.4 - np.arange(len(contigs)), map(_label, contigs))
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, longest / unit), ylim=(0.95 - len(contigs), 1))
    axes.set_xlabel(f"position ({word}); each row runs from 0 to {top:g} times the average")
    names = ["the population's mutation rate", "SNP prior", "indel prior"]
    figure.legend(drawn, names, loc="outside upper right", ncols=3)


def attribution(figure: Figure, rows: list[Any]) -> None:
    places = sorted({position for position, _, _ in rows})
    grid = np.zeros((4, len(places)))
    for position, base, effect in rows:
        grid["ACGT".index(base), places.index(position)] = effect
    axes, limit = figure.subplots(), max(np.abs(grid).max(), 1e-6)
    mesh = axes.pcolormesh(places, range(4), grid, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set_yticks(range(4), list("ACGT"))
    axes.invert_yaxis()
    axes.set_xlabel("bases after POS")
    figure.colorbar(mesh, label="log odds of a wrong call")
