"""Stage 3: a softmax learns the phases from labelled frames."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.encoders.gan import feature_size
from ssst_jax.encoders.views import augment
from ssst_jax.recipes.paper.networks.gan import ENCODER
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, accuracy, falling

_DECAY_STEPS = 50


@dataclasses.dataclass(frozen=True)
class ClassifierStage(Stage):
    """A batch holds windows of past frames, and the phase of each one's last frame.

    Windows are the frozen encoder's features [B, T, D], or uint8 frames [B, T, 72, 72, 3]
    when the encoder learns too.
    """

    phase_count: int
    width: int
    lstm_size: int | None  # None for the paper's `spatial` model.
    context: int
    trainable: str
    classifier_learning_rate: float
    weight_decay: float

    @property
    def trained(self) -> tuple[str, ...]:
        lstm = ("lstm",) if self.lstm_size and self.trainable != "head" else ()
        return ("head", *lstm, *(("encoder",) if self.trainable == "all" else ()))

    @property
    def network(self) -> Classifier:
        return Classifier(self.phase_count, self.lstm_size)

    def init_params(self, key: jax.Array) -> Params:
        windows = jnp.zeros((1, self.context, feature_size(self.width)))
        return dict(self.network.init(key, windows)["params"])

    def optimizer(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(10.0),
            optax.add_decayed_weights(
                self.weight_decay, mask={name: name == "head" for name in self.trained}
            ),
            optax.sgd(falling(self.classifier_learning_rate, _DECAY_STEPS), momentum=0.9),
        )

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        windows = batch.inputs
        if "encoder" in self.trained:
            images = jax.lax.collapse(augment(key, windows, ENCODER.image_size), 0, 2)
            features = ENCODER.features(params["encoder"], images, "float32")
            windows = features.reshape(*windows.shape[:2], -1)
        logits = jnp.asarray(self.network.apply({"params": params}, windows))
        loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets).mean()
        return loss, {"accuracy": accuracy(logits, batch.targets)}
