"""The `dinov2` recipe's networks over frame features: one ranks frames, and one remembers."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.models import Params

RANKER_SIZE = 64
MEMORY_SIZE = 32

Look = tuple[jax.Array, jax.Array]  # The mean of an operation's frames so far [C], and their count.


def whiten(normalizer: Params, features: Any) -> Any:
    """[..., D] -> [..., C]. An encoder's last layers come last, and any before them go unread."""
    read = features[..., -len(normalizer["mean"]) :]
    return (read - normalizer["mean"]) @ normalizer["projection"]


class Ranker(nn.Module):
    """Scores how late in its operation a frame is."""

    @nn.compact
    def __call__(self, whitened: jax.Array) -> jax.Array:
        """[..., C] -> [...]."""
        hidden = nn.Dense(RANKER_SIZE, kernel_init=nn.initializers.normal(0.05), name="hidden")
        score = nn.Dense(1, False, kernel_init=nn.initializers.normal(0.1), name="score")
        return score(nn.gelu(hidden(whitened)))[..., 0]


def first_look(params: Params) -> Look:
    size = params["normalizer"]["projection"].shape[1] + ("ranker" in params)
    return jnp.zeros(size), jnp.zeros(())


def describe(
    params: Params, own_look: float, look: Look, features: jax.Array
) -> tuple[Look, jax.Array]:
    """What the head reads of consecutive frames' features: [T, D] -> [T, C].

    That is their whitened form and their rank, less `own_look` of the operation's mean so far.
    """
    rows = whiten(params["normalizer"], features)
    if "ranker" in params:
        ranks = jnp.asarray(Ranker().apply({"params": params["ranker"]}, rows))
        rows = jnp.column_stack([rows, ranks])

    def step(look: Look, row: jax.Array) -> tuple[Look, jax.Array]:
        count = look[1] + 1
        mean = look[0] + (row - look[0]) / count
        return (mean, count), row - own_look * mean

    return jax.lax.scan(step, look, rows)


class Memory(nn.Module):
    """A GRU whose state runs through a whole operation, and a softmax on that state."""

    phase_count: int

    @nn.compact
    def __call__(
        self, state: jax.Array, evidence: jax.Array, pace: float | jax.Array = 1.0
    ) -> tuple[jax.Array, jax.Array]:
        """[..., H], [T, ..., E] -> the last state, and logits [T, ..., K].

        `pace` is the share of one training step that each sample stands for.
        """
        embedded = nn.tanh(nn.Dense(MEMORY_SIZE, name="embed")(evidence))
        projected = nn.Dense(3 * MEMORY_SIZE, name="input")(embedded)
        shape = MEMORY_SIZE, 3 * MEMORY_SIZE
        recurrent = self.param("recurrent", nn.initializers.normal(0.1), shape)

        def step(state: jax.Array, gates: jax.Array) -> tuple[jax.Array, jax.Array]:
            update, reset, new = jnp.split(gates, 3, axis=-1)
            own_update, own_reset, own_new = jnp.split(state @ recurrent, 3, axis=-1)
            wanted = jnp.tanh(new + nn.sigmoid(reset + own_reset) * own_new)
            state += pace * nn.sigmoid(update + own_update - 2) * (wanted - state)
            return state, state

        state, states = jax.lax.scan(step, state, projected)
        head = nn.Dense(self.phase_count, kernel_init=nn.initializers.zeros, name="head")
        return state, head(states)
