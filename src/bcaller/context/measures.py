"""How well probabilities of being wrong match the labels."""

from typing import Any

import numpy as np

from bcaller.context.calls import QUAL
from bcaller.context.examples import Examples
from bcaller.context.features import homopolymer_length
from bcaller.native.jit import Array

_BINS = (0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_MOST_ALONE = 0.05  # the share of calls that may be alone in their context, for a sound Bayes error


def auroc(scores: Array, wrong: Array) -> float | None:
    """The chance that a wrong call scores higher than a right one; ties count half."""
    right, own = np.sort(scores[~wrong]), scores[wrong]
    pairs = 2 * len(right) * len(own)
    return (
        float((right.searchsorted(own) + right.searchsorted(own, "right")).sum() / pairs)
        if pairs
        else None
    )


def bayes_error(examples: Examples, uses_facts: bool) -> dict[str, Any]:
    """The error left if each distinct context gets its commoner label, as ContextNN defines it."""
    groups = examples.groups()
    calls, wrong = np.bincount(groups), np.bincount(groups, examples.labels)
    alone, reasons = float((calls == 1).sum() / len(groups)), []
    if alone > _MOST_ALONE:
        reasons.append(f"{alone:.0%} of the calls are alone in their context")
    if uses_facts:
        reasons.append("the model sees more than the context")
    return {
        "error": float(np.minimum(wrong, calls - wrong).sum() / len(groups)),
        "contexts": len(calls),
        "share_alone": alone,
        "no_true_bound_because": reasons,
    }


def measure(chances: Array, examples: Examples) -> dict[str, Any]:
    """Errors are false calls kept plus true calls dropped, with the filter at one half."""
    wrong, dropped = examples.labels, chances >= 0.5
    bins = np.digitize(chances, _BINS[1:-1])
    calibration: list[dict[str, Any]] = [
        {
            "calls": int(chosen.sum()),
            "stated": float(chances[chosen].mean()),
            "wrong": float(wrong[chosen].mean()),
        }
        for at in np.unique(bins)
        if (chosen := bins == at).any()
    ]
    baselines = {"homopolymer_length": auroc(homopolymer_length(examples), wrong)}
    if QUAL in examples.facts:
        baselines[QUAL] = auroc(-np.nan_to_num(examples.facts[QUAL]), wrong)
    return {
        "calls": len(wrong),
        "accuracy": float((dropped == wrong).mean()),
        "error": float((dropped != wrong).mean()),
        "auroc": auroc(chances, wrong),
        "baseline_auroc": baselines,
        "f1": float(2 * (dropped & wrong).sum() / max(dropped.sum() + wrong.sum(), 1)),
        "errors_before": int(wrong.sum()),
        "errors_after": int((dropped != wrong).sum()),
        "true_calls_dropped": int((dropped & ~wrong).sum()),
        "calibration_error": sum(
            each["calls"] * abs(each["stated"] - each["wrong"]) for each in calibration
        )
        / len(wrong),
        "calibration": calibration,
    }
