"""The figures as MultiQC custom content, which takes one section in each file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bcaller.report import columns
from bcaller.report.columns import WORDS, Column, histograms
from bcaller.report.schema import Figures, Part

# MultiQC writes names into its own HTML and scripts as they are.
_MARKUP = str.maketrans("<>&\"'`\\", "\uff1c\uff1e\uff06\uff02\uff07\uff40\uff3c")

# A section's id, title, kind of plot, data and further keys.
_Section = tuple[str, str, str, Mapping[str, Any], Part]


def sections(figures: Figures) -> dict[str, Part | None]:
    """By id; None for a section that this run has nothing for."""
    return {
        f"bcaller_{name}": _content(f"bcaller_{name}", title, kind, data, more) if data else None
        for name, title, kind, data, more in _sections(figures)
    }


def _content(name: str, title: str, kind: str, data: Mapping[str, Any], more: Part) -> Part:
    content = {"id": name, "plot_type": kind, "data": _inert(data)} | more
    if kind == "generalstats":
        return content | {"namespace": "BCaller"}
    settings = {"id": f"{name}_plot", "title": f"BCaller: {title}"} | more.get("pconfig", {})
    place = {"parent_id": "bcaller", "parent_name": "BCaller", "section_name": title}
    return content | place | {"pconfig": settings}


def _inert(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_inert(key): _inert(each) for key, each in value.items()}
    return value.translate(_MARKUP) if isinstance(value, str) else value


def _table(figures: Figures, listed: Iterable[Column]) -> tuple[Part, Part]:
    data: Part = {}
    headers: Part = {}
    for column in listed:
        key = re.sub(r"\W+", "_", f"{column.part} {column.title}".lower())
        is_share = column.form.endswith("%")
        for sample, value in column.values(figures).items():
            data.setdefault(sample, {})[key] = 100 * value if is_share else value
            headers[key] = {"title": column.title} | ({"suffix": "%"} if is_share else {})
            if column.form != WORDS:
                headers[key]["format"] = f"{{:{column.form.replace('%', 'f')}}}"
    return data, {"headers": headers}


def _sections(figures: Figures) -> Iterator[_Section]:
    yield "general", "", "generalstats", *_table(figures, columns.HEADLINE)
    for name, title, listed in (
        ("variants", "Variants", columns.VARIANTS),
        ("prior", "Genotypes changed by the prior", columns.PRIOR),
        ("accuracy", "Accuracy", columns.SCORES),
        ("joint", "Joint calls", columns.JOINT),
        ("umi", "UMI families", columns.UMI),
        ("tumor_type", "Tumour class from the spectrum", columns.TUMOR),
    ):
        yield name, title, "table", *_table(figures, listed)
    for name, title in (("reads", "Reads used and dropped"), ("tumor_reads", "Reads by class")):
        yield name, title, "bargraph", figures.each(name), {}
    for part, name, title, x in (
        ("calls", "depths", "Depth at calls", "fragments"),
        ("calls", "allele_balance", "Allele balance", "share of fragments with the ALT"),
        ("calls", "allele_fractions", "Allele fractions", "fraction of molecules"),
        ("calls", "indel_lengths", "Indel lengths", "bases lost or gained"),
        ("umi", "family_sizes", "UMI family sizes", "read pairs"),
    ):
        found = histograms(figures, part, name)
        yield _lines(name, title, {each: found[each].items() for each in found}, x, "count")
    scores = figures.each("evaluation")
    for kind, word in (("snp", "SNP"), ("indel", "Indel")):
        curves = {
            sample: [point[1:] for point in part.get("curves", {}).get(kind, ())]
            for sample, part in scores.items()
        }
        yield _lines(f"{kind}_curve", f"{word} precision and recall", curves, "recall", "precision")
    stated = {
        sample: [
            (each["expected"] / each["calls"], each["wrong"] / each["calls"])
            for each in part.get("calibration", ())
        ]
        for sample, part in scores.items()
    }
    yield _lines("calibration", "Calibration", stated, "stated chance of error", "share wrong")
    tracks = {
        contig: [(at * track["step"], rate) for at, rate in enumerate(track["snp_factor"])]
        for contig, track in figures.run.get("prior", {}).get("contigs", {}).items()
    }
    yield _lines("rates", "The prior's SNP rate", tracks, "position", "times the average")
    effects: Part = {}
    for position, base, effect in figures.run.get("context_attribution", ()):
        effects.setdefault(base, []).append((position, effect))
    yield _lines("context", "Context attribution", effects, "bases after POS", "log odds of error")


def _lines(name: str, title: str, points: Mapping[str, Any], x: str, y: str) -> _Section:
    data = {line: sorted(map(list, pairs)) for line, pairs in points.items() if pairs}
    return name, title, "linegraph", data, {"pconfig": {"xlab": x, "ylab": y}}
