"""Stage 1: the pre-trained encoder's last blocks learn the phases, under a linear probe."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.views import augment, jitter
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, accuracy

_PROBE_RATE = 1e-3
_WARM_UP_STEPS = 50  # The probe learns first, so that its early errors do not reach the encoder.


@dataclasses.dataclass(frozen=True)
class TuningStage(Stage):
    """A batch holds uint8 frames [B, S, S, 3], and their phases [B]. `encoder` is inherited."""

    encoder: PretrainedEncoder
    tuned: tuple[str, ...]  # The encoder's subtrees that learn.
    feature_size: int
    phase_count: int
    encoder_learning_rate: float
    precision: str

    @property
    def frame_size(self) -> int:
        """S, which leaves room for random crops."""
        return self.encoder.image_size * 8 // 7

    @property
    def trained(self) -> tuple[str, ...]:
        return ("encoder", "probe")

    @property
    def probe(self) -> nn.Module:
        return nn.Dense(self.phase_count, kernel_init=nn.initializers.zeros)

    def init_params(self, key: jax.Array) -> Params:
        return {"probe": self.probe.init(key, jnp.zeros(self.feature_size))["params"]}

    def optimizer(self) -> optax.GradientTransformation:
        def groups(params: Params) -> Params:
            encoder = {n: "tuned" if n in self.tuned else "frozen" for n in params["encoder"]}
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
        images = jitter(jitter_key, augment(view_key, batch.inputs, self.encoder.image_size), 0.5)
        # With no gradient for the earlier subtrees, the backward pass ends at the first tuned one.
        encoder = jax.lax.stop_gradient(params["encoder"])
        encoder |= {name: params["encoder"][name] for name in self.tuned}
        features = self.encoder.features(encoder, images, self.precision)
        logits = jnp.asarray(self.probe.apply({"params": params["probe"]}, features))
        targets = optax.smooth_labels(jax.nn.one_hot(batch.targets, self.phase_count), 0.1)
        loss = optax.softmax_cross_entropy(logits, targets).mean()
        return loss, {"accuracy": accuracy(logits, batch.targets)}
