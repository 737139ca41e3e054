"""The generator, and the two heads that make the encoder a discriminator."""

import flax.linen as nn
import jax

from ssst_jax.encoders.convolution.layer import Resample
from ssst_jax.encoders.gan import SPATIAL_INIT, GanEncoder, Trunk, sample_norm
from ssst_jax.recipes.paper.config import FRAME_SIZE, IMAGE_SIZE

LATENT_SIZE = 100
ENCODER = GanEncoder(IMAGE_SIZE, FRAME_SIZE)  # The discriminator's trunk, once it is trained.


class Generator(nn.Module):
    """DCGAN's generator."""

    width: int
    precision: str = "float32"

    @nn.compact
    def __call__(self, z: jax.Array) -> jax.Array:
        """[B, 100] -> [B, 64, 64, 3] in [0, 1]."""
        x = nn.Dense(4 * 4 * 8 * self.width, kernel_init=SPATIAL_INIT, name="project")(z)
        x = x.reshape(len(z), 4, 4, -1)
        for layer, features in enumerate((4 * self.width, 2 * self.width, self.width, 3)):
            x = nn.relu(sample_norm(f"norm{layer}")(x))
            x = Resample(features, SPATIAL_INIT, self.precision, up=True, name=f"conv{layer}")(x)
        return nn.sigmoid(x + self.param("bias", nn.initializers.zeros, (3,)))


class Gan(nn.Module):
    """Both networks, with parameters `generator`, `encoder`, `realness` and `latent`."""

    width: int
    precision: str = "float32"

    def setup(self) -> None:
        self.generator = Generator(self.width, self.precision)
        self.encoder = Trunk(self.width, self.precision)
        self.realness = nn.Dense(1, kernel_init=SPATIAL_INIT)
        self.latent = nn.Dense(LATENT_SIZE, kernel_init=SPATIAL_INIT)

    def generate(self, z: jax.Array) -> jax.Array:
        """[B, 100] -> [B, 64, 64, 3] in [0, 1]."""
        return self.generator(z)

    def discriminate(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        """[B, 64, 64, 3] -> the logit that each is real [B], and a z to reconstruct it [B, 100]."""
        top = self.encoder(images)[-1].reshape(len(images), -1)
        return self.realness(top)[:, 0], self.latent(top)

    def __call__(self, images: jax.Array) -> jax.Array:
        """Reconstructs images through z."""
        return self.generate(self.discriminate(images)[1])
