"""Stage 3: two GRUs learn the phases from spliced operations, one in each direction."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.recipes.dinov2.networks import BACKWARD_GRU, FORWARD_GRU, Gru
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, accuracy, falling

_SHIFT, _NOISE = 0.4, 0.8  # Standard deviations, on top of the emissions' own unit noise.
_DECAY_STEPS = 30


@dataclasses.dataclass(frozen=True)
class GruStage(Stage):
    """A batch holds whole operations' out-of-fold emissions [B, T, E], and phases [B, T]."""

    phase_count: int
    emission_size: int
    classifier_learning_rate: float

    @property
    def trained(self) -> tuple[str, ...]:
        return (FORWARD_GRU, BACKWARD_GRU)

    def init_params(self, key: jax.Array) -> Params:
        inputs = jnp.zeros(Gru.size), jnp.zeros((1, self.emission_size))
        return {
            name: Gru(self.phase_count).init(jax.random.fold_in(key, index), *inputs)["params"]
            for index, name in enumerate(self.trained)
        }

    def optimizer(self) -> optax.GradientTransformation:
        adam = optax.adamw(falling(self.classifier_learning_rate, _DECAY_STEPS), weight_decay=0.05)
        return optax.chain(optax.clip_by_global_norm(1.0), adam)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        emissions, phases = self._augment(key, batch).swapaxes(0, 1), batch.targets.T
        forward = self._logits(params[FORWARD_GRU], emissions)
        backward = self._logits(params[BACKWARD_GRU], emissions[::-1])[::-1]
        truth = jax.nn.one_hot(phases, self.phase_count)
        # A phase's total weight goes as the square root of its time.
        weights = truth / jnp.sqrt(1 + truth.sum(axis=(0, 1)))
        likelihoods = (jax.nn.log_softmax(forward) + jax.nn.log_softmax(backward)) / 2
        loss = -(weights * likelihoods).sum() / weights.sum()
        return loss, {"accuracy": accuracy(forward, phases)}

    def _logits(self, params: Params, emissions: jax.Array) -> jax.Array:
        """[T, B, E] -> [T, B, K]."""
        start = jnp.zeros((emissions.shape[1], Gru.size))
        return jnp.asarray(Gru(self.phase_count).apply({"params": params}, start, emissions)[1])

    def _augment(self, key: jax.Array, batch: Batch) -> jax.Array:
        """Adds a random offset per operation, another per phase, and noise per sample."""
        shift_key, noise_key = jax.random.split(key)
        shape = len(batch.inputs), self.phase_count + 1, self.emission_size
        shifts = _SHIFT * jax.random.normal(shift_key, shape)
        offsets = jnp.take_along_axis(shifts, batch.targets[..., None], axis=1) + shifts[:, -1:]
        return batch.inputs + offsets + _NOISE * jax.random.normal(noise_key, batch.inputs.shape)
