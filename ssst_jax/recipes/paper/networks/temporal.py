"""The networks over normalised features: one orders two frames, and one names the phase."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.recipes.paper.networks.lstm import TEMPORAL_INIT, Lstm


class Sorter(nn.Module):
    """Parameters: `lstm` and `order`."""

    lstm_size: int

    @nn.compact
    def __call__(self, pairs: jax.Array) -> jax.Array:
        """[B, 2, C] -> the logit that each pair is in time order, [B]."""
        hidden = Lstm(self.lstm_size, name="lstm")(pairs)
        return nn.Dense(1, kernel_init=TEMPORAL_INIT, name="order")(hidden)[:, 0]


class Classifier(nn.Module):
    """Parameters: `lstm`, `head` and any `fold_heads`. With no `lstm_size`, it reads one frame.

    The fold heads are further softmaxes over the same inputs, which serve only to calibrate.
    """

    phase_count: int
    lstm_size: int | None
    # Inputs are scaled by these, so that weight decay holds back the context more than the frame.
    frame_weight: float
    span_weight: float
    lstm_weight: float
    fold_count: int = 0

    @nn.compact
    def __call__(self, windows: jax.Array) -> jax.Array:
        """[B, T, C], oldest frame first -> each head's logits for the last, [B, 1 + folds, K]."""
        joined = windows[:, -1]
        if self.lstm_size:
            # The sorter keeps only what tells time, so the head sees the frames' features too:
            # their means over the window's older half, third quarter and last quarter.
            length = windows.shape[1]
            spans = jnp.split(windows, (length // 2, 3 * length // 4), axis=1)
            parts = [span.mean(axis=1) * self.span_weight for span in spans if span.size]
            parts.append(Lstm(self.lstm_size, name="lstm")(windows) * self.lstm_weight)
            parts += [joined * self.frame_weight] if self.frame_weight else []
            joined = jnp.concatenate(parts, axis=-1)
        zeros = nn.initializers.zeros
        logits = [nn.Dense(self.phase_count, kernel_init=zeros, name="head")(joined)[:, None]]
        if self.fold_count:
            shape = self.fold_count, self.phase_count
            heads = nn.DenseGeneral(shape, kernel_init=zeros, name="fold_heads")
            logits.append(heads(jax.lax.stop_gradient(joined)))
        return jnp.concatenate(logits, axis=1)
