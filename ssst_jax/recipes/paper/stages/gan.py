"""Stage 1: a GAN learns frame features from unlabelled frames."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ssst_jax.encoders.views import augment, jitter
from ssst_jax.recipes.paper.config import IMAGE_SIZE
from ssst_jax.recipes.paper.networks.gan import LATENT_SIZE, Gan
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Batch, Metrics, Stage

_NEGLIGIBLE = 1e-12  # The least gradient that is divided by.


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
        """Both players' losses in one sum. Each reaches its own player's parameters alone."""
        view_key, z_key, real_key, fake_key = jax.random.split(key, 4)
        real = augment(view_key, batch.inputs, IMAGE_SIZE)
        real_logits, real_z = self.discriminate(params, jitter(real_key, real, self.gan_jitter))
        z = jax.random.normal(z_key, (len(real), LATENT_SIZE))
        # One pass generates new frames and, for the L1 loss, reconstructs the real ones.
        generated = self.generate(params, jnp.concatenate([z, real_z]) if self.l1_weight else z)
        fake, reconstructed = jnp.split(generated, [len(z)])
        fake_logits, generator_logits = _shared_logits(
            self, params, jitter(fake_key, fake, self.gan_jitter)
        )
        metrics = {
            "discriminator_loss": _bce(real_logits, 1.0) + _bce(fake_logits, 0.0),
            "generator_loss": _bce(generator_logits, 1.0),
        }
        loss = metrics["discriminator_loss"] + metrics["generator_loss"]
        if self.l1_weight:
            metrics["l1_loss"] = jnp.abs(reconstructed - real).mean()
            loss += self.l1_weight * metrics["l1_loss"]
        return loss, metrics


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _shared_logits(
    stage: GanStage, params: Params, images: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The discriminator's logits twice: one copy trains it, and the other the generator.

    Two calls with `stop_gradient` would give the same gradients, from two backward passes.
    """
    return _shared_logits_forward(stage, params, images)[0]


def _shared_logits_forward(stage: GanStage, params: Params, images: jax.Array) -> tuple[Any, Any]:
    logits, pull_back = jax.vjp(lambda *inputs: stage.discriminate(*inputs)[0], params, images)
    return (logits, logits), pull_back


def _shared_logits_backward(
    stage: GanStage, pull_back: Any, gradients: Any
) -> tuple[Params, jax.Array]:
    """Runs the discriminator's backward pass, and rescales it for the generator.

    Each image affects only its own logit, so its gradient is proportional to that logit's.
    """
    discriminator, generator = gradients
    discriminator = jnp.where(abs(discriminator) < _NEGLIGIBLE, _NEGLIGIBLE, discriminator)
    params, images = pull_back(discriminator)
    return params, images * (generator / discriminator)[:, None, None, None]


_shared_logits.defvjp(_shared_logits_forward, _shared_logits_backward)


def _bce(logits: jax.Array, target: float) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits, jnp.full_like(logits, target)).mean()
