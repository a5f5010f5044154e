"""The training curve, shrinkage and importance."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bcaller.boosting.families import Posterior
from bcaller.boosting.fit import Losses
from bcaller.formats.io.plots import png
from bcaller.native.jit import Array

_FEATURES_SHOWN = 15


def plot_training(path: Path, curve: Losses) -> None:
    with png(path, 5, 3.5) as figure:
        axes = figure.subplots()
        axes.plot(curve.training, label="training genes")
        if curve.held_out:
            axes.plot(curve.held_out, label="held-out genes")
        axes.axvline(curve.best, color="grey", linestyle=":", label=f"kept: {curve.best}")
        axes.set(xlabel="iteration", ylabel="minus log marginal likelihood, a gene")
        axes.legend()


def plot_shrinkage(path: Path, alone: Array, posterior: Posterior) -> None:
    """`alone` is each gene's estimate from its own data only."""
    width = posterior.upper - posterior.lower
    with png(path, 8.5, 3.8) as figure:
        both = figure.subplots(1, 2, sharey=True)
        for axes, values, label in zip(
            both,
            (alone, posterior.prior_mean),
            ("from the gene's data alone", "prior mean"),
            strict=True,
        ):
            points = axes.scatter(
                values, posterior.mean, 3, width, vmax=np.quantile(width, 0.98), linewidths=0
            )
            low, high = np.nanquantile(np.concatenate([values, posterior.mean]), [0.001, 0.999])
            margin = 0.03 * (high - low) + 1e-12
            axes.axline((low, low), slope=1, color="grey", linewidth=0.7)
            axes.set(xlabel=label, xlim=(low - margin, high + margin))
        both[0].set_ylabel("posterior mean")
        figure.colorbar(points, label="width of the 95% interval")


def plot_importance(path: Path, names: Sequence[str], gains: dict[str, Array]) -> None:
    with png(path, 4.2 * len(gains), 3.8) as figure:
        for axes, (parameter, gain) in zip(
            figure.subplots(1, len(gains), squeeze=False)[0], gains.items(), strict=True
        ):
            top = np.argsort(gain, kind="stable")[-_FEATURES_SHOWN:]
            axes.barh(range(len(top)), gain[top], tick_label=[names[at][:30] for at in top])
            axes.set(title=parameter, xlabel="share of the gain")
