"""Which patients train and which test, and how much each may weigh."""

import numpy as np

from bcaller.native.jit import Array

TRAINING, TEST = range(2)
LEAST_PATIENTS = 2
_PARTS = 5


def split_patients(classes: Array, chance: np.random.Generator) -> Array:
    """A fifth of each class's patients are kept for the test."""
    parts = np.empty(len(classes), np.int64)
    for each in np.unique(classes):
        patients = chance.permutation(np.flatnonzero(classes == each))
        parts[patients] = np.where(np.arange(len(patients)) % _PARTS, TRAINING, TEST)
    return parts


def capped(patients: Array, share: float, chance: np.random.Generator) -> Array:
    """Rows to keep, so that no patient has over `share` of them, or else all have equally many."""
    order = chance.permutation(len(patients))
    order = order[np.argsort(patients[order], kind="stable")]
    ranks = np.arange(len(order)) - patients[order].searchsorted(patients[order])
    reaching = np.bincount(ranks)  # patients with more than so many
    allowed = (np.arange(1, len(reaching) + 1) <= share * np.cumsum(reaching)) | (
        reaching == reaching[0]
    )
    return np.sort(order[ranks <= np.flatnonzero(allowed)[-1]])
