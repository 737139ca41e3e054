"""Stage 3, beside the GRUs: TCNs learn the phases from windows of whole videos."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.recipes.dinov2.networks import Tcn
from ssst_jax.recipes.dinov2.tcns import APPEARANCE, BACKWARD, FORWARD, LAYERS, MOTION
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, falling

# Standard deviations of a window's offset, and of each sample's noise.
_SHIFT, _NOISE = {APPEARANCE: 0.6, MOTION: 0.2}, {APPEARANCE: 1.0, MOTION: 0.35}
_DROPOUT, _RATE, _DECAY_STEPS = 0.3, 1.2e-2, 15


@dataclasses.dataclass(frozen=True)
class TcnStage(Stage):
    """A batch holds each fold's windows [B, F, T, C] of all inputs, and their phases [B, F, T]."""

    phase_count: int
    folds: int
    inputs: tuple[tuple[str, int], ...]  # Each one's name and size, in the order of the columns.

    @property
    def trained(self) -> tuple[str, ...]:
        return ("tcn",)

    def init_params(self, key: jax.Array) -> Params:
        def init(number: int, direction: str, size: int) -> Params:
            network = Tcn(self.phase_count, LAYERS[direction])
            keys = jax.random.split(jax.random.fold_in(key, number), self.folds)
            inputs = network.initial_state(), jnp.zeros((1, size))
            return jax.vmap(lambda own: network.init(own, *inputs)["params"])(keys)

        pairs = {
            name: {
                FORWARD: init(2 * n, FORWARD, size),
                BACKWARD: init(2 * n + 1, BACKWARD, Tcn.size),
            }
            for n, (name, size) in enumerate(self.inputs)
        }
        return {"tcn": pairs}

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adamw(falling(_RATE, _DECAY_STEPS), weight_decay=0.1)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        targets = optax.smooth_labels(jax.nn.one_hot(batch.targets, self.phase_count), 0.05)
        targets *= (batch.targets != UNLABELLED)[..., None] / batch.targets.size
        loss, first = jnp.zeros(()), 0
        for number, (name, size) in enumerate(self.inputs):
            keys = jax.random.split(jax.random.fold_in(key, number), 1 + self.folds)
            inputs = _augmented(keys[0], batch.inputs[..., first : first + size], name)
            run = jax.vmap(self._logits, (0, 1, 0), out_axes=1)
            for logits in run(params["tcn"][name], inputs, keys[1:]):
                loss -= (targets * jax.nn.log_softmax(logits)).sum()
            first += size
        return loss, {}

    def _logits(self, pair: Params, inputs: jax.Array, key: jax.Array) -> tuple[Any, Any]:
        """One fold's windows [B, T, C] -> each direction's logits [B, T, K]."""

        def run(direction: str, inputs: jax.Array, key: jax.Array) -> Any:
            network = Tcn(self.phase_count, LAYERS[direction], dropout=_DROPOUT)
            return network.apply(
                {"params": pair[direction]}, network.initial_state(), inputs, rngs={"dropout": key}
            )

        forward_key, backward_key = jax.random.split(key)
        _, hidden, forward = run(FORWARD, inputs, forward_key)
        return forward, run(BACKWARD, hidden[:, ::-1], backward_key)[2][:, ::-1]


def _augmented(key: jax.Array, windows: jax.Array, name: str) -> jax.Array:
    """Adds an offset per window, and noise per sample. The folds share these slow draws."""
    count, _, length, size = windows.shape
    draws = 3**0.5 * jax.random.uniform(key, (count, 1, 1 + length, size), minval=-1)
    return windows + _SHIFT[name] * draws[:, :, :1] + _NOISE[name] * draws[:, :, 1:]
