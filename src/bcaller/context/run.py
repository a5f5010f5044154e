"""The tools that take labelled calls: train, explain and sweep."""

import json
import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from bcaller.context import explain
from bcaller.context.examples import Examples, pooled
from bcaller.context.fit import fit
from bcaller.context.labelled import read_labelled
from bcaller.context.measures import bayes_error, measure
from bcaller.context.model import Model, lacking
from bcaller.context.options import Labelled, Training
from bcaller.devices import limit_threads
from bcaller.errors import InputError
from bcaller.formats.io.output import staged, staged_together
from bcaller.formats.tables.frames import table_text

log = logging.getLogger(__name__)


def _inputs(paths: Sequence[Path], source: Labelled) -> list[Path | None]:
    return [*paths, source.fasta, source.bed, source.calls]


def _examples_for(model: Model, paths: Sequence[Path], source: Labelled, seed: int) -> Examples:
    examples, _ = read_labelled(paths, replace(source, variants=model.variants), model.flanks, seed)
    if absent := [name for name in model.facts if name not in examples.facts]:
        raise lacking(paths[0], absent)
    model.require_flanks(examples, paths[0])
    return examples


def _log_measures(title: str, found: dict[str, Any]) -> None:
    areas = {"AUROC": found["auroc"], **found["baseline_auroc"]}
    listed = ", ".join(f"{name} {area:.3f}" for name, area in areas.items() if area is not None)
    log.info(
        "%s: accuracy %.3f, calibration error %.3f, %s; a filter at 0.5 takes %d errors to %d",
        title,
        found["accuracy"],
        found["calibration_error"],
        listed,
        found["errors_before"],
        found["errors_after"],
    )


def train_model(
    paths: Sequence[Path],
    output: Path,
    source: Labelled,
    training: Training,
    test: Path | None = None,
    report: Path | None = None,
) -> Model:
    inputs = [*_inputs(paths, source), test]
    with (
        staged(output, inputs) as partial,
        staged(report, inputs) if report else nullcontext() as summary,
    ):
        examples, fields = read_labelled(paths, source, training.flanks, training.seed)
        model, _ = fit(examples, fields, source.variants, training, paths[0])
        _log_measures(model.report["validation"], judged := model.report["held_out"])
        if test:
            others = _examples_for(
                model, [test], replace(source, regions=(), bed=None), training.seed
            )
            judged = model.report["test"] = measure(model.probabilities(others), others)
            model.report["bayes"] = bayes_error(pooled([examples, others]), bool(model.facts))
            _log_measures(str(test), judged)
        bayes = model.report["bayes"]
        doubts = " and ".join(bayes["no_true_bound_because"])
        log.info(
            "error %.1f%%; Bayes error %.1f%%%s",
            100 * judged["error"],
            100 * bayes["error"],
            f", which is no true bound: {doubts}" if doubts else "",
        )
        partial.write_text(model.text())
        if summary:
            summary.write_text(json.dumps(model.report, indent=1) + "\n")
    return model


def explain_model(
    paths: Sequence[Path],
    prefix: Path,
    model_path: Path,
    source: Labelled,
    seed: int = 0,
    threads: int = 1,
) -> None:
    limit_threads(threads)
    model = Model.read(model_path)
    examples = _examples_for(model, paths, source, seed)
    effects, calls = explain.attribution(model, examples, seed, threads)
    with staged_together(prefix, [*_inputs(paths, source), model_path]) as output:
        output(".attribution.tsv").write_text(
            table_text(explain.attribution_table(effects, calls, model.flanks))
        )
        output(".contexts.tsv").write_text(table_text(explain.worst_contexts(examples)))
        explain.plot_attribution(output(".attribution.png"), effects, model.flanks)


def sweep(
    paths: Sequence[Path],
    prefix: Path,
    source: Labelled,
    training: Training,
    lengths: Sequence[int],
    sides: Sequence[str],
) -> list[dict[str, Any]]:
    """Train at each length and side that the examples have."""
    examples, fields = read_labelled(paths, source, (max(lengths),) * 2, training.seed)
    rows = []
    with staged_together(prefix, _inputs(paths, source)) as output:
        table, picture = output(".sweep.tsv"), output(".sweep.png")
        for side in sides:
            for length in sorted(set(lengths)):
                own = replace(training, flank=length, side=side)
                if examples.trimmed(*own.flanks).flanks == own.flanks:
                    report = fit(examples, fields, source.variants, own, paths[0])[0].report
                    figures = {
                        key: report["held_out"][key] for key in ("auroc", "accuracy", "error")
                    }
                    bayes = {
                        "bayes_error": report["bayes"]["error"],
                        "share_alone": report["bayes"]["share_alone"],
                    }
                    rows.append({"side": side, "length": length, **figures, **bayes})
                    log.info("%s, %d bases: AUROC %.3f", side, length, figures["auroc"])
        if not rows:
            raise InputError(paths[0], "has no contexts so long on those sides", "lower --lengths")
        table.write_text(table_text({key: [row[key] for row in rows] for key in rows[0]}))
        explain.plot_sweep(picture, rows)
    return rows
