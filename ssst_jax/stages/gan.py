"""Stage 1: a GAN learns frame features from unlabelled frames."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient

from ssst_jax.config import IMAGE_SIZE
from ssst_jax.models.gan import LATENT_SIZE, Gan
from ssst_jax.stages.base import Batch, Metrics, Params, Stage
from ssst_jax.stages.views import augment, jitter


@dataclasses.dataclass(frozen=True)
class GanStage(Stage):
    """A batch holds uint8 frames [B, 72, 72, 3]."""

    width: int
    gan_learning_rate: float
    l1_weight: float
    gan_jitter: float
    precision: str = "float32"

    @property
    def trained(self) -> tuple[str, ...]:
        return ("generator", "encoder", "realness", "latent")

    def init_params(self, key: jax.Array) -> Params:
        return dict(Gan(self.width).init(key, jnp.zeros((1, IMAGE_SIZE, IMAGE_SIZE, 3)))["params"])

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.gan_learning_rate, b1=0.5)

    def generate(self, params: Params, z: jax.Array) -> Any:
        return Gan(self.width, self.precision).apply({"params": params}, z, method=Gan.generate)

    def discriminate(self, params: Params, images: jax.Array) -> Any:
        return Gan(self.width, self.precision).apply(
            {"params": params}, images, method=Gan.discriminate
        )

    def loss(self, params: Params, batch: Batch, key: jax.Array) -> tuple[jax.Array, Metrics]:
        """Both players' losses in one sum. `stop_gradient` keeps each to its own parameters."""
        view_key, z_key, real_key, fake_key = jax.random.split(key, 4)
        real = augment(view_key, batch.inputs)
        fake = self.generate(params, jax.random.normal(z_key, (len(real), LATENT_SIZE)))
        fake = jitter(fake_key, fake, self.gan_jitter)
        real_logits, real_z = self.discriminate(params, jitter(real_key, real, self.gan_jitter))
        # These two passes compute the same values, so XLA runs their forward half once.
        fake_logits, _ = self.discriminate(params, stop_gradient(fake))
        fooling_logits, _ = self.discriminate(stop_gradient(params), fake)
        metrics = {
            "discriminator_loss": _bce(real_logits, 1.0) + _bce(fake_logits, 0.0),
            "generator_loss": _bce(fooling_logits, 1.0),
        }
        loss = metrics["discriminator_loss"] + metrics["generator_loss"]
        if self.l1_weight:
            metrics["l1_loss"] = jnp.abs(self.generate(params, real_z) - real).mean()
            loss += self.l1_weight * metrics["l1_loss"]
        return loss, metrics


def _bce(logits: jax.Array, target: float) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits, jnp.full_like(logits, target)).mean()
