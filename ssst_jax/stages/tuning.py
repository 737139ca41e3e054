"""Stage 1 of `dinov2`: a pre-trained encoder, whose last blocks may learn the phases."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ssst_jax.config import READ_LAYERS
from ssst_jax.models import Params
from ssst_jax.models.dinov2 import IMAGE_SIZE, Dinov2
from ssst_jax.stages.base import Batch, Metrics, Stage, accuracy
from ssst_jax.stages.views import augment, jitter

_PROBE_RATE = 1e-3
_WARM_UP_STEPS = 50  # The probe learns first, so that its early errors do not reach the encoder.


@dataclasses.dataclass(frozen=True)
class TuningStage(Stage):
    """A batch holds uint8 frames [B, 256, 256, 3], and their phases [B]. `encoder` is inherited."""

    network: Dinov2
    phase_count: int
    encoder_learning_rate: float

    @property
    def trained(self) -> tuple[str, ...]:
        return ("encoder", "probe")

    @property
    def probe(self) -> nn.Module:
        return nn.Dense(self.phase_count, kernel_init=nn.initializers.zeros)

    def init_params(self, key: jax.Array) -> Params:
        return {"probe": self.probe.init(key, jnp.zeros(READ_LAYERS * self.network.size))["params"]}

    def optimizer(self) -> optax.GradientTransformation:
        tuned = {f"block{i:02}" for i in range(self.network.frozen_blocks, self.network.depth)}

        def groups(params: Params) -> Params:
            encoder = {name: "tuned" if name in tuned else "frozen" for name in params["encoder"]}
            return {"encoder": encoder, "probe": "probe"}

        rate = optax.linear_schedule(0, self.encoder_learning_rate, _WARM_UP_STEPS)
        optimizers = {
            "tuned": optax.adamw(rate, weight_decay=0.05),
            "frozen": optax.set_to_zero(),
            "probe": optax.adam(_PROBE_RATE),
        }
        return optax.chain(optax.clip_by_global_norm(1.0), optax.partition(optimizers, groups))

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        view_key, jitter_key = jax.random.split(key)
        images = jitter(jitter_key, augment(view_key, batch.inputs, size=IMAGE_SIZE), 0.5)
        features = self.network.apply({"params": params["encoder"]}, images)
        logits = jnp.asarray(self.probe.apply({"params": params["probe"]}, features))
        targets = optax.smooth_labels(jax.nn.one_hot(batch.targets, self.phase_count), 0.1)
        loss = optax.softmax_cross_entropy(logits, targets).mean()
        return loss, {"accuracy": accuracy(logits, batch.targets)}
