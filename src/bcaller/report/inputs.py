"""Tell what each file is from its content, and take its figures.

Readers are imported where they are used: the pipeline summarizes every shard's counts, which
should not wait for numba.
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bcaller.consensus import schema as consensus
from bcaller.errors import InputError
from bcaller.formats.tables.rows import read_rows
from bcaller.report.schema import FORMAT, Figures, Part, counted_depth

_WORST_CONTEXTS = 10
_TYPE_COLUMNS = ("sample", "predicted", "second", "third", "status", "mutations")
_VCF_STARTS = (b"\x1f\x8b", b"##", b"\xef\xbb\xbf##", b"BCF")
_MOST_BYTES = 1 << 29  # of a file that is read whole


def read_figures(paths: Sequence[Path], sample: str | None = None, joint: bool = False) -> Figures:
    """`sample` owns the files that name none. `joint` marks calls and scores as a cohort's."""
    figures, unowned, seen = Figures(), [], set()
    for given in paths:
        path = given / "summary.json" if given.is_dir() else given
        if not path.is_file():
            raise _unknown(given)
        if path.resolve() in seen:
            raise InputError(path, "is given twice", "give it once")
        seen.add(path.resolve())
        try:
            for owner, name, part in _parts(path, figures):
                name = f"joint_{name}" if joint and name in ("calls", "evaluation") else name
                if owner == "":
                    unowned.append((name, part, path))
                else:
                    figures.add(owner, name, part, path)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise _unknown(given) from error
    for name, part, path in unowned:
        if sample is None and len(figures.samples) != 1:
            raise InputError(path, "does not name its sample", "name it with --sample")
        figures.add(sample or next(iter(figures.samples)), name, part, path)
    return figures


def _unknown(path: Path) -> InputError:
    return InputError(
        path,
        "is no output that a report shows, or is damaged",
        "give the files that `bcaller report --help` lists",
    )


# Whose it is (None for the run's, and "" if the file does not say), its name, and the part.
Found = Iterator[tuple[str | None, str, Any]]


def _parts(path: Path, figures: Figures) -> Found:
    with path.open("rb") as handle:
        start = handle.read(8)
    if start.startswith(b"PAR1"):
        yield from _counts(path)
    elif start.startswith(_VCF_STARTS):
        from bcaller.report.calls import summarize_calls

        yield from ((name, "calls", part) for name, part in summarize_calls(path).items())
    elif path.stat().st_size > _MOST_BYTES:
        raise ValueError
    elif not start.startswith(b"{"):
        yield from _table(path)
    elif (stored := json.loads(path.read_bytes())).get("format") == FORMAT:
        figures.add_stored(stored, path)
    else:
        yield from _json(stored, path)


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _counts(path: Path) -> Found:
    import pyarrow.parquet as pq

    footer = json.loads(pq.read_metadata(path).metadata[b"bcaller"])
    for sample, name, part in _json(footer["profile"], path):
        if "depth" in footer:
            total, bases = (int(footer["depth"][key]) for key in ("sum", "bases"))
            part = counted_depth(part, total, bases)
        yield sample, name, part
    outcomes = {
        name: int(count) for name, count in footer["reads"].items() if name != "other_sample"
    }
    yield str(footer["profile"]["sample"]), "reads", outcomes


def _json(stored: Part, path: Path) -> Found:
    if stored.get("format") == "bcaller-profile":
        mean = (
            stored["mean_depth"] if stored.get("target_depth") is None else stored["target_depth"]
        )
        depth = {"mean_depth": _number(mean), "read_length": _number(stored["read_length"])}
        yield str(stored["sample"]), "depth", depth
    elif stored.get("format") == consensus.FORMAT:
        metrics = consensus.read_metrics(path).as_json()
        metrics["family_sizes"] = {str(size): n for size, n in metrics["family_sizes"].items()}
        del metrics["format"], metrics["version"]
        yield metrics.pop("sample"), "umi", metrics
    elif "held_out" in stored:
        found = stored["held_out"]
        names = ("calls", "auroc", "calibration_error", "errors_before", "errors_after")
        yield None, "context_model", {name: found[name] and _number(found[name]) for name in names}
    else:
        from bcaller.report.scores import summarize_scores

        yield str(stored["sample"] or ""), "evaluation", summarize_scores(stored, path.parent)


def _table(path: Path) -> Found:
    header, *lines = (cells for _, cells in read_rows(path))
    rows = [dict(zip(header, cells, strict=True)) for cells in lines]
    if "attribution" in header:
        bases = [[int(row["position"]), row["base"], _number(row["attribution"])] for row in rows]
        if not bases or any(base not in tuple("ACGT") for _, base, _ in bases):
            raise ValueError
        yield None, "context_attribution", bases
    elif "share_wrong" in header:
        worst = rows[:_WORST_CONTEXTS]
        yield None, "contexts", [[r["context"], int(r["calls"]), int(r["wrong"])] for r in worst]
    elif "summed_probability" in header:
        yield "", "tumor_reads", {row["class"]: int(row["reads"]) for row in rows}
    elif tuple(header[: len(_TYPE_COLUMNS)]) == _TYPE_COLUMNS:
        for row in rows:
            chances = {name: _number(row[name]) for name in header[len(_TYPE_COLUMNS) :]}
            called = {"predicted": row["predicted"], "probability": chances[row["predicted"]]}
            facts = {"status": row["status"], "mutations": int(row["mutations"])}
            yield row["sample"], "tumor_type", called | facts | {"probabilities": chances}
    else:
        raise ValueError
