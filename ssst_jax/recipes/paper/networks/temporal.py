"""The networks over frame features: one orders two frames, and one names the phase."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.recipes.paper.networks.lstm import TEMPORAL_INIT, Lstm


class Normalizer(nn.Module):
    """Standardises features by the training frames' statistics. No stage trains these."""

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        mean = self.param("mean", nn.initializers.zeros, features.shape[-1:])
        deviation = self.param("deviation", nn.initializers.ones, features.shape[-1:])
        return (features - mean) / deviation


class Sorter(nn.Module):
    """Parameters: `normalizer`, `lstm` and `order`."""

    lstm_size: int

    @nn.compact
    def __call__(self, pairs: jax.Array) -> jax.Array:
        """[B, 2, D] -> the logit that each pair is in time order, [B]."""
        hidden = Lstm(self.lstm_size, name="lstm")(Normalizer(name="normalizer")(pairs))
        return nn.Dense(1, kernel_init=TEMPORAL_INIT, name="order")(hidden)[:, 0]


class Classifier(nn.Module):
    """Parameters: `normalizer`, `lstm` and `head`. With no `lstm_size`, it reads one frame."""

    phase_count: int
    lstm_size: int | None

    @nn.compact
    def __call__(self, windows: jax.Array) -> jax.Array:
        """[B, T, D], oldest frame first -> logits for the last frame's phase, [B, K]."""
        windows = Normalizer(name="normalizer")(windows)
        joined = windows[:, -1]
        if self.lstm_size:
            # The sorter keeps only what tells time, so the head sees the frames' features too:
            # their means over the window's older half, third quarter and last quarter.
            length = windows.shape[1]
            spans = jnp.split(windows, (length // 2, 3 * length // 4), axis=1)
            spatial = [span.mean(axis=1) / len(spans) ** 0.5 for span in spans if span.size]
            joined = jnp.concatenate([*spatial, Lstm(self.lstm_size, name="lstm")(windows)], -1)
        return nn.Dense(self.phase_count, kernel_init=nn.initializers.zeros, name="head")(joined)
