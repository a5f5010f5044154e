"""Learn each window's prior rate from its features. docs/prior.md gives the model."""

import logging
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

from bcaller.boosting.families import GammaPoisson
from bcaller.boosting.fit import Fit, fit
from bcaller.boosting.options import Boosting
from bcaller.boosting.trees import Features
from bcaller.formats.genome.regions import Regions
from bcaller.native.jit import Array
from bcaller.prior.features import describe, feature_names
from bcaller.prior.survey import Survey
from bcaller.progress import progress

MOST_TRAINED = 200_000  # windows
BATCH = 100_000  # windows whose features are in memory together
_FEWEST_WINDOWS, _FEWEST_SITES = 50, 100
# Neighbours share a genealogy, so whole runs of windows are held out.
_RUNS, _RUNS_TO_ONE_HELD_OUT = 50, 5
_SEED = 0
# One thread, so that the order of sums, and with it the prior, is the same for any --threads.
_BOOSTING = Boosting(
    total_iterations=300,
    early_stopping_iter=15,
    lr=0.1,
    max_depth=3,
    subsample=0.8,
    min_child_weight=20,
    seed=_SEED,
    threads=1,
)

log = logging.getLogger(__name__)


def learn_priors(survey: Survey, response: Array, tracks: Sequence[Regions]) -> Array | None:
    """Each window's gamma prior, as shape and mean, from its observed and expected SNPs."""
    usable, sites = np.flatnonzero(response[:, 1]), int(response[:, 0].sum())
    if len(usable) < _FEWEST_WINDOWS or sites < _FEWEST_SITES:
        log.warning(
            "the rates are as without --learn, which needs %d SNPs and %d windows, not %d and %d",
            *(_FEWEST_SITES, _FEWEST_WINDOWS, sites, len(usable)),
        )
        return None
    sampled = np.zeros(len(response), bool)
    sampled[np.random.default_rng(_SEED).permutation(usable)[:MOST_TRAINED]] = True
    annotations = [survey.coding, *tracks]
    names = feature_names(["coding", *(f"track {number + 1}" for number in range(len(tracks)))])
    # Describing a genome takes longer than the fit, so the features wait on disk.
    with tempfile.TemporaryFile() as stored:
        parts = []
        for rows, values in _batches(survey, annotations):
            np.save(stored, values)
            parts.append(values[sampled[rows]])
        fitted = _fit(response[sampled], Features(np.concatenate(parts), names))
        stored.seek(0)
        return np.concatenate([fitted.parameters(Features(np.load(stored), names)) for _ in parts])


def _fit(response: Array, sample: Features) -> Fit:
    size = len(response)
    held_out = np.arange(size) * _RUNS // size % _RUNS_TO_ONE_HELD_OUT == 2
    fitted = fit(GammaPoisson(), response, sample, held_out, _BOOSTING)
    losses, best = fitted.curve.held_out, fitted.curve.best
    log.info(
        "learned from %d windows in %d iterations: held-out loss %.4f, from %.4f with no features",
        *(size, best, losses[best], losses[0]),
    )
    return fitted


def _batches(survey: Survey, annotations: Sequence[Regions]) -> Iterator[tuple[slice, Array]]:
    """Rows of the survey's windows, and their features."""
    first, last, pending = 0, 0, []
    with progress("describing windows", len(survey.blocks)) as advance:
        for block in survey.blocks:
            pending.append(describe(block, survey.bases(block.span), annotations))
            last += len(block.windows)
            if last - first >= BATCH or block is survey.blocks[-1]:
                yield slice(first, last), np.concatenate(pending)
                first, pending = last, []
            advance(1)
