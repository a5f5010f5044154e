"""ContextNN's learner: one hidden layer of six units over the one-hot bases."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bcaller.context.options import Training
from bcaller.native.jit import Array

_HIDDEN, _BATCH, _EPOCHS = 6, 100, 12
_LEAST_STEPS = 4000  # about as many as ContextNN took, so that a small set is learned too


def margins(weights: dict[str, Any], values: Any) -> Any:
    """Works on numpy's arrays as on JAX's."""
    hidden = (values @ weights["first"] + weights["first_bias"]).clip(0)
    return hidden @ weights["second"] + weights["second_bias"]


def _loss(weights: dict[str, Any], values: Any, wrong: Any, importance: Any, kind: str) -> Any:
    logits = margins(weights, values)
    if kind == "f1":
        chances, used = jax.nn.sigmoid(logits), importance > 0
        return -2 * (chances * wrong * used).sum() / (((chances + wrong) * used).sum() + 1e-6)
    return (importance * optax.sigmoid_binary_cross_entropy(logits, wrong)).mean()


def train(
    values: Array, wrong: Array, folds: Array, training: Training
) -> tuple[dict[str, Any], Array]:
    """The network of all the rows, and each row's margin from the one that did not see its fold."""
    chance, count = np.random.default_rng(training.seed), folds.max() + 2
    epochs = max(_EPOCHS, -(-_LEAST_STEPS * _BATCH // len(wrong)))
    order = np.concatenate([chance.permutation(len(wrong)) for _ in range(epochs)])
    batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
    balanced = np.where(wrong, 0.5 / wrong.mean(), 0.5 / (1 - wrong.mean()))
    start = {
        "first": chance.normal(0, values.shape[1] ** -0.5, (values.shape[1], _HIDDEN)),
        "first_bias": np.full(_HIDDEN, 0.1),
        "second": chance.normal(0, _HIDDEN**-0.5, _HIDDEN),
        "second_bias": np.zeros(()),
    }
    optimizer = optax.adam(optax.cosine_decay_schedule(3e-3, len(batches)))

    def one(importance: Any, values: Any, wrong: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            slope = jax.grad(_loss)(
                state[0], values[rows], wrong[rows], importance[rows], training.loss
            )
            updates, moments = optimizer.update(slope, state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        first = jax.tree.map(jnp.asarray, start)
        return jax.lax.scan(step, (first, optimizer.init(first)), batches)[0][0]

    importances = balanced * (
        folds != np.arange(count)[:, None]
    )  # the last network sees every fold
    trained = jax.jit(jax.vmap(one, (0, None, None, None)))(
        importances, values, wrong.astype(np.float32), batches
    )
    networks = [
        {name: np.asarray(each[at]) for name, each in trained.items()} for at in range(count)
    ]
    held_out = np.choose(folds, [margins(network, values) for network in networks[:-1]])
    return {name: each.tolist() for name, each in networks[-1].items()}, held_out
