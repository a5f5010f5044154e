"""Which bases a model responds to, and which contexts go wrong most."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import betaincinv

from bcaller.context.examples import Examples, spelled
from bcaller.context.model import Model
from bcaller.formats.genome.reference import BASES, N
from bcaller.formats.io.plots import png
from bcaller.native.jit import Array

_MOST_CALLS = 1500
_CONTEXT_LENGTHS, _CONTEXTS_LISTED = (3, 6, 12), 100


def offsets(flanks: tuple[int, int]) -> Array:
    """0 is the base at POS."""
    return np.arange(1 - flanks[0], flanks[1] + 1)


def attribution(model: Model, examples: Examples, seed: int, threads: int) -> tuple[Array, Array]:
    """By position and base: the mean change in the log odds of a wrong call, and how many calls.

    Each base of each call is swapped for the other three in turn, repeats and all, so any model
    is explained in the same way. Wrong and right calls are sampled alike, as wrong ones are rare.
    """
    chance, score = np.random.default_rng(seed), model.scorer(threads)
    classes = (
        chance.permutation(np.flatnonzero(examples.labels == each)) for each in (False, True)
    )
    examples = examples.take(np.concatenate([rows[: _MOST_CALLS // 2] for rows in classes]))
    bases, count, left = examples.bases, len(examples), examples.flanks[0]
    copies = examples.take(np.tile(np.arange(count), N))
    effects, calls = np.zeros((2, bases.shape[1], N))
    for position, own in enumerate(bases.T):
        changed = copies.bases
        changed[:, position] = np.repeat(np.arange(N), count)
        odds = score(replace(copies, left=changed[:, :left], right=changed[:, left:])).reshape(
            N, count
        )
        shown = own == np.arange(N)[:, None]
        over_others = (odds - odds.mean(axis=0)) * N / (N - 1)
        calls[position] = shown.sum(axis=1)
        effects[position] = (over_others * shown).sum(axis=1) / np.maximum(calls[position], 1)
    return effects, calls.astype(int)


def attribution_table(effects: Array, calls: Array, flanks: tuple[int, int]) -> dict[str, Any]:
    return {
        "position": np.repeat(offsets(flanks), N),
        "base": list(BASES[:N]) * len(effects),
        "attribution": effects.ravel(),
        "calls": calls.ravel(),
    }


def plot_attribution(path: Path, effects: Array, flanks: tuple[int, int]) -> None:
    limit, places = max(np.abs(effects).max(), 1e-6), offsets(flanks)
    with png(path, min(4 + 0.1 * len(places), 14), 2.2) as figure:
        axes = figure.subplots()
        mesh = axes.pcolormesh(places, range(N), effects.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set_yticks(range(N), BASES[:N])
        axes.invert_yaxis()
        axes.set_xlabel("bases after POS")
        figure.colorbar(mesh, label="log odds of a wrong call")


def worst_contexts(examples: Examples) -> dict[str, Any]:
    """The bases next to the call, at several lengths, by the least that their error rate may be."""
    rows: list[tuple[Any, ...]] = []
    on_right = examples.flanks[1] > 0
    for length in sorted({min(each, examples.flanks[on_right]) for each in _CONTEXT_LENGTHS}):
        near = examples.trimmed(*((0, length) if on_right else (length, 0)))
        groups = near.groups()
        calls, wrong = np.bincount(groups), np.bincount(groups, examples.labels).astype(int)
        least = np.nan_to_num(betaincinv(wrong, calls - wrong + 1, 0.025))  # Clopper and Pearson
        top = np.argsort(-least, kind="stable")[:_CONTEXTS_LISTED]
        top = top[wrong[top] > 0]
        contexts = spelled(near.bases[np.unique(groups, return_index=True)[1][top]])
        figures = (each[top].tolist() for each in (calls, wrong, wrong / calls, least))
        rows += zip(contexts, *figures, strict=True)
    rows = sorted(rows, key=lambda row: -row[-1])[:_CONTEXTS_LISTED]
    names = ("context", "calls", "wrong", "share_wrong", "share_wrong_at_least")
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def plot_sweep(path: Path, rows: list[dict[str, Any]]) -> None:
    with png(path, 8.5, 3.4) as figure:
        ranking, errors = figure.subplots(1, 2)
        for number, side in enumerate(dict.fromkeys(row["side"] for row in rows)):
            own = {key: [row[key] for row in rows if row["side"] == side] for key in rows[0]}
            ranking.plot(own["length"], own["auroc"], f"o-C{number}", label=side)
            errors.plot(own["length"], own["error"], f"o-C{number}", label=side)
            errors.plot(own["length"], own["bayes_error"], f":C{number}", label=f"{side}, Bayes")
        for axes, label in ((ranking, "held-out AUROC"), (errors, "error")):
            axes.set(xlabel="bases on a side", ylabel=label)
            axes.legend()
