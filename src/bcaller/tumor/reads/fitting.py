"""Fit the network's weights with JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bcaller.native.jit import Array
from bcaller.progress import progress
from bcaller.tumor.reads.columns import BLANK, COLUMNS, DIFFERS
from bcaller.tumor.reads.network import (
    CHANNELS,
    FIELD,
    FILTERS,
    WIDTHS,
    Weights,
    activation_maps,
    gated_windows,
)

_BATCH = 512
_LEARNING_RATE, _DECAY = 8e-3, 0.1
# Class weights do this share of the balancing, and the logits' offsets the rest: with full
# weights, the few mutations of a small class would shape the filters.
_BALANCE = 0.5
_LEAST_STEPS = 500  # so that a small cohort is learned too


def _start(classes: int, chance: np.random.Generator) -> Weights:
    """The dense layer is trained at the scale of a sum, and stored at that of an average."""
    shapes = {
        "first": (WIDTHS[0] * CHANNELS.shape[1], FILTERS[0]),
        "second": (WIDTHS[1] * FILTERS[0], FILTERS[1]),
        "dense": (FILTERS[1], classes),
    }
    spreads = {"first": WIDTHS[0] ** -0.5, "second": shapes["second"][0] ** -0.5, "dense": 0.02}
    weights = {
        name: jnp.array(chance.normal(0, spreads[name], shape)) for name, shape in shapes.items()
    }
    return weights | {f"{name}_bias": jnp.zeros(shape[1]) for name, shape in shapes.items()}


def _stored(weights: Weights) -> Weights:
    return weights | {"dense": weights["dense"] * COLUMNS}


def _loss(weights: Weights, windows: Any, owners: Any, labels: Any, importance: Any) -> Any:
    maps = activation_maps(_stored(weights), windows, jnp)
    logits = (
        jax.ops.segment_sum(maps, owners, _BATCH, indices_are_sorted=True) + weights["dense_bias"]
    )
    return (importance * optax.softmax_cross_entropy_with_integer_labels(logits, labels)).mean()


def _batches(reads: Array) -> tuple[Array, Array]:
    """By batch: its windows, and each one's read. Spare places belong to no read."""
    rows, _, windows = gated_windows(reads)
    batch, owner = np.divmod(rows, _BATCH)
    place = np.arange(len(rows)) - batch.searchsorted(batch)
    shape = (
        len(reads) // _BATCH,
        (int(place.max(initial=0)) // 256 + 1) * 256,
    )  # few sizes to compile
    padded, owners = np.full((*shape, FIELD), BLANK, np.uint8), np.full(shape, _BATCH, np.int32)
    padded[batch, place], owners[batch, place] = windows, owner
    return padded, owners


def fit_weights(
    labels: Array, draw: Callable[[Array], Array], epochs: int, chance: np.random.Generator
) -> Weights:
    """`draw` makes fresh reads for chosen examples. The classes come out equally likely."""
    counts, steps = np.bincount(labels), max(-(-len(labels) // _BATCH), -(-_LEAST_STEPS // epochs))
    masses = counts ** (1 - _BALANCE)
    importance = (masses / counts * len(labels) / masses.sum()).astype(np.float32)
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, 50, epochs * steps)
    weights = _start(len(counts), chance)
    optimizer = optax.adamw(
        schedule, weight_decay=_DECAY, mask={name: "bias" not in name for name in weights}
    )

    def step(state: Any, batch: Any) -> Any:
        updates, moments = optimizer.update(jax.grad(_loss)(state[0], *batch), state[1], state[0])
        return (optax.apply_updates(state[0], updates), moments), None

    epoch = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)[0])
    state = weights, optimizer.init(weights)
    with progress("training", epochs) as advance:
        for _ in range(epochs):
            order = chance.permutation(steps * _BATCH) % len(labels)
            own = labels[order].reshape(steps, _BATCH)
            reads = draw(order)
            weighed = importance[own] * DIFFERS[reads].any(axis=1).reshape(own.shape)
            state = jax.block_until_ready(epoch(state, (*_batches(reads), own, weighed)))
            advance(1)
    fitted = {name: np.array(values, np.float64) for name, values in _stored(state[0]).items()}
    return fitted | {"dense_bias": fitted["dense_bias"] - np.log(masses)}
