"""Your own temporal model, in the same folds, scores and report as the `dinov2` recipe.

ssst features --source videos/ --out features/
python examples/own_model.py features/ runs/own
"""

import sys
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import numpy as np
import optax

import ssst_jax

STEPS, BATCH, WINDOW = 300, 16, 64


class CausalTcn(nn.Module):
    """Features [..., T, D] -> logits [..., T, K], each from its own sample and earlier ones."""

    phases: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        hidden = nn.Dense(32)(features)
        for dilation in (1, 3, 9):
            hidden += nn.relu(nn.Conv(32, 3, kernel_dilation=dilation, padding="CAUSAL")(hidden))
        return nn.Dense(self.phases)(hidden)


def fit(
    features: list[np.ndarray], labels: list[np.ndarray], phases: Sequence[str], seed: int
) -> Callable[[np.ndarray], jax.Array]:
    """A small causal TCN, trained on random windows."""
    rows, ids = np.concatenate(features), np.concatenate(labels)  # [N, D], and [N] with -1 for none
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    network, optimiser = CausalTcn(len(phases)), optax.adamw(3e-3)

    def logits(params: optax.Params, x: jax.Array) -> jax.Array:
        return network.apply(params, (x - mean) / deviation)

    def loss(params: optax.Params, x: jax.Array, y: jax.Array) -> jax.Array:
        losses = optax.softmax_cross_entropy_with_integer_labels(logits(params, x), y.clip(0))
        return losses.mean(where=y >= 0)

    @jax.jit
    def step(params: optax.Params, state: optax.OptState, x: jax.Array, y: jax.Array) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(params, x, y), state, params)
        return optax.apply_updates(params, updates), state

    params = jax.jit(network.init)(jax.random.key(seed), rows[:WINDOW])
    state, rng = optimiser.init(params), np.random.default_rng(seed)
    for _ in range(STEPS):
        windows = rng.choice(np.flatnonzero(ids >= 0), (BATCH, 1)) - np.arange(WINDOW)[::-1]
        params, state = step(params, state, rows[windows.clip(0)], ids[windows.clip(0)])
    return jax.jit(lambda x: nn.softmax(logits(params, x)))


if __name__ == "__main__":
    folder, workdir = sys.argv[1:]
    ssst_jax.compare(
        features=folder, workdir=workdir, methods={"my_tcn": fit}, models=["dinov2"], folds=5
    )
