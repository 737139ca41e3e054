"""Stage 3: a softmax learns the phases from labelled frames."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from ssst_jax.encoders.views import augment
from ssst_jax.recipes.paper.networks.gan import ENCODER
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.recipes.paper.normalizer import normalise
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage, accuracy, falling

_DECAY_STEPS = 50
_HEADS = ("head", "fold_heads")


@dataclasses.dataclass(frozen=True)
class ClassifierStage(Stage):
    """A batch holds windows of past frames, and each one's last phase and its fold: [B, 2].

    Windows are normalised features [B, T, C]. When the encoder learns too, they are uint8 frames
    [B, M + T, 72, 72, 3], of which the first M stand for the operation so far.
    """

    network: Classifier
    input_size: int
    context: int
    trainable: str
    classifier_learning_rate: float
    weight_decay: float
    adam_rate: float | None = None  # With one, the layers below the softmax learn by Adam.

    @property
    def trained(self) -> tuple[str, ...]:
        heads = _HEADS if self.network.fold_count else _HEADS[:1]
        lstm = ("lstm",) if self.network.lstm_size and self.trainable != "head" else ()
        return (*heads, *lstm, *(("encoder",) if self.trainable == "all" else ()))

    def init_params(self, key: jax.Array) -> Params:
        windows = jnp.zeros((1, self.context, self.input_size))
        return dict(self.network.init(key, windows)["params"])

    def optimizer(self) -> optax.GradientTransformation:
        heads = {name: name in _HEADS for name in self.trained}
        sgd = optax.chain(
            optax.clip_by_global_norm(10.0),
            optax.add_decayed_weights(self.weight_decay, mask=None if self.adam_rate else heads),
            optax.sgd(falling(self.classifier_learning_rate, _DECAY_STEPS), momentum=0.9),
        )
        if not self.adam_rate:
            return sgd
        adam = optax.adam(falling(self.adam_rate, _DECAY_STEPS))
        return optax.partition({True: sgd, False: adam}, heads)

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        """The head learns from every example, and each fold's head from the other folds'."""
        windows, (phases, folds) = batch.inputs, batch.targets.T
        if "encoder" in self.trained:
            windows = self._encoded(params, windows, key)
        logits = jnp.asarray(self.network.apply({"params": params}, windows))
        losses = optax.softmax_cross_entropy(
            logits, jax.nn.one_hot(phases, logits.shape[2])[:, None]
        )
        loss, others = losses[:, 0].mean(), folds[:, None] != jnp.arange(self.network.fold_count)
        fold_losses = (losses[:, 1:] * others).sum(axis=0) / others.sum(axis=0).clip(1)
        return loss + fold_losses.sum(), {"loss": loss, "accuracy": accuracy(logits[:, 0], phases)}

    def _encoded(self, params: Params, frames: jax.Array, key: jax.Array) -> jax.Array:
        """uint8 [B, M + T, 72, 72, 3] -> [B, T, C]."""
        images = jax.lax.collapse(augment(key, frames, ENCODER.image_size), 0, 2)
        features = ENCODER.features(params["encoder"], images, "float32")
        rows = normalise(params["normalizer"], features).reshape(*frames.shape[:2], -1)
        earlier, windows = jnp.split(rows, [frames.shape[1] - self.context], axis=1)
        if not earlier.size:
            return windows
        return windows - params["subtracted"] * earlier.mean(axis=1, keepdims=True)
