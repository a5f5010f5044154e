"""Train a network with one hidden layer, on random subsets of each sample's mutations."""

from typing import Any

import jax
import numpy as np
import optax

from bcaller.native.jit import Array
from bcaller.tumor.spectra.features import features
from bcaller.tumor.spectra.model import network_margins

_HIDDEN, _BATCH, _EPOCHS, _LEAST_STEPS, _SUBSETS = 256, 128, 30, 200, 15
_RATE, _DECAY, _DROPOUT = 3e-3, 1.0, 0.2
_LEAST_KEPT = 0.3  # of a sample's mutations, in a subset
_LEAST_SPREAD = 0.1  # keeps the noise of rare channels from being scaled up
_OPTIMIZER = optax.adamw(1.0, b2=0.99, weight_decay=_DECAY)


@jax.jit
def _step(weights: Any, moments: Any, values: Any, labels: Any, mask: Any, rate: Any) -> Any:
    def loss(weights: Any) -> Any:
        margins = network_margins(weights, values, mask)
        return optax.softmax_cross_entropy_with_integer_labels(margins, labels).mean()

    updates, moments = _OPTIMIZER.update(jax.grad(loss)(weights), moments, weights)
    return jax.tree.map(lambda old, update: old + rate * update, weights, updates), moments


def train_network(counts: Array, labels: Array, random: np.random.Generator) -> dict[str, Any]:
    whole = features(counts)
    centre, spread = whole.mean(axis=0), whole.std(axis=0) + _LEAST_SPREAD
    inputs, outputs = len(centre), labels.max() + 1
    weights = {
        "first": random.normal(0, 0.5 * inputs**-0.5, (inputs, _HIDDEN)),
        "first_bias": np.zeros(_HIDDEN),
        "second": random.normal(0, _HIDDEN**-0.5, (_HIDDEN, outputs)),
        "second_bias": np.zeros(outputs),
    }
    weights = jax.device_put(weights)
    moments = _OPTIMIZER.init(weights)
    steps = max(_LEAST_STEPS, _EPOCHS * len(labels) // _BATCH)
    passes = [random.permutation(len(labels)) for _ in range(steps * _BATCH // len(labels) + 1)]
    batches = np.concatenate(passes)[: steps * _BATCH].reshape(steps, _BATCH)
    for step, rows in enumerate(batches):
        if step % (steps // _SUBSETS + 1) == 0:
            part = random.binomial(counts, random.uniform(_LEAST_KEPT, 1, (len(counts), 1)))
            values = (features(counts, part) - centre) / spread
        mask = (random.random((_BATCH, _HIDDEN), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        rate = _RATE * (1 + np.cos(np.pi * step / steps)) / 2
        weights, moments = _step(weights, moments, values[rows], labels[rows], mask, rate)
    trained = {**weights, "centre": centre, "spread": spread}
    return {name: np.asarray(each).tolist() for name, each in trained.items()}
