"""Stage 3 of `dinov2`: two GRUs learn the phases from spliced operations, one in each direction."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.models import Params
from ssst_jax.models.causal import MEMORY_SIZE, Memory
from ssst_jax.stages.base import Batch, Metrics, Stage, accuracy, falling

_SHIFT, _NOISE = 0.4, 0.8  # Beside the evidence's own unit noise.
_DECAY_STEPS = 30


@dataclasses.dataclass(frozen=True)
class MemoryStage(Stage):
    """A batch holds the head's evidence for whole operations [B, T, E], and their phases [B, T]."""

    phase_count: int
    evidence_size: int
    classifier_learning_rate: float

    @property
    def trained(self) -> tuple[str, ...]:
        return ("memory", "hindsight")  # Only offline predictions use the second.

    def init_params(self, key: jax.Array) -> Params:
        inputs = jnp.zeros(MEMORY_SIZE), jnp.zeros((1, self.evidence_size))
        return {
            name: Memory(self.phase_count).init(jax.random.fold_in(key, index), *inputs)["params"]
            for index, name in enumerate(self.trained)
        }

    def optimizer(self) -> optax.GradientTransformation:
        adam = optax.adamw(falling(self.classifier_learning_rate, _DECAY_STEPS), weight_decay=0.05)
        return optax.chain(optax.clip_by_global_norm(1.0), adam)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        evidence, phases = self._augment(key, batch).swapaxes(0, 1), batch.targets.T
        forward = self._logits(params["memory"], evidence)
        backward = self._logits(params["hindsight"], evidence[::-1])[::-1]
        truth = jax.nn.one_hot(phases, self.phase_count)
        weights = truth / jnp.sqrt(1 + truth.sum(axis=(0, 1)))  # A phase counts by its time's root.
        likelihoods = (jax.nn.log_softmax(forward) + jax.nn.log_softmax(backward)) / 2
        loss = -(weights * likelihoods).sum() / weights.sum()
        return loss, {"accuracy": accuracy(forward, phases)}

    def _logits(self, params: Params, evidence: jax.Array) -> jax.Array:
        """[T, B, E] -> [T, B, K]."""
        start = jnp.zeros((evidence.shape[1], MEMORY_SIZE))
        return jnp.asarray(Memory(self.phase_count).apply({"params": params}, start, evidence)[1])

    def _augment(self, key: jax.Array, batch: Batch) -> jax.Array:
        """Gives each operation, and each of its phases, a look of its own."""
        shift_key, noise_key = jax.random.split(key)
        shape = len(batch.inputs), self.phase_count + 1, self.evidence_size
        shifts = _SHIFT * jax.random.normal(shift_key, shape)
        own = jnp.take_along_axis(shifts, batch.targets[..., None], axis=1) + shifts[:, -1:]
        return batch.inputs + own + _NOISE * jax.random.normal(noise_key, batch.inputs.shape)
