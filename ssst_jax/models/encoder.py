"""The frame encoder: the convolutional body of the GAN's discriminator."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.models.convolution.layer import Resample

SPATIAL_INIT = nn.initializers.normal(0.02)
LAYERS = 4


def sample_norm(name: str) -> nn.Module:
    """Normalises each image by itself. BatchNorm would let one frame change another's features."""
    return nn.LayerNorm(reduction_axes=(1, 2, 3), name=name)


def feature_size(width: int) -> int:
    """The length of what `pool` gives for an encoder of this width."""
    return 2 * width * (2**LAYERS - 1)


class Encoder(nn.Module):
    """DCGAN's discriminator, up to its last convolution."""

    width: int
    precision: str = "float32"

    @nn.compact
    def __call__(self, images: jax.Array) -> list[jax.Array]:
        """[B, 64, 64, 3] in [0, 1] -> maps from [B, 32, 32, width] to [B, 4, 4, 8 width]."""
        maps, x = [], 2 * images - 1
        for layer in range(LAYERS):
            x = Resample(self.width << layer, SPATIAL_INIT, self.precision, name=f"conv{layer}")(x)
            if layer == 0:
                x += self.param("bias0", nn.initializers.zeros, (self.width,))
            else:
                x = sample_norm(f"norm{layer}")(x)
            x = nn.leaky_relu(x, 0.2)
            maps.append(x)
        return maps


def pool(maps: list[jax.Array]) -> jax.Array:
    """The mean and maximum of every channel of every layer: [B, D]."""
    return jnp.concatenate([f(x, axis=(1, 2)) for f in (jnp.mean, jnp.max) for x in maps], axis=-1)
