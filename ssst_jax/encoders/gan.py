"""The paper's frame encoder: the convolutional trunk of the GAN's discriminator."""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.encoders.convolution.layer import Resample
from ssst_jax.encoders.protocol import Encoder
from ssst_jax.runtime.types import Params

SPATIAL_INIT = nn.initializers.normal(0.02)
LAYERS = 4


def sample_norm(name: str) -> nn.Module:
    """Normalises each image by itself. BatchNorm would let one frame change another's features."""
    return nn.LayerNorm(reduction_axes=(1, 2, 3), name=name)


def feature_size(width: int) -> int:
    """The length of the features of an encoder of this width."""
    return 2 * width * (2**LAYERS - 1)


class Trunk(nn.Module):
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


@dataclasses.dataclass(frozen=True)
class GanEncoder(Encoder):
    """Its features are the mean and the maximum of every channel of every layer."""

    CPU_BATCH: ClassVar[int] = 8

    def init(self, key: jax.Array, width: int) -> Params:
        """Parameters at their random start."""
        images = jnp.zeros((1, self.image_size, self.image_size, 3))
        return dict(Trunk(width).init(key, images)["params"])

    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        maps: Any = Trunk(len(params["bias0"]), precision).apply({"params": params}, images)
        return jnp.concatenate([f(x, axis=(1, 2)) for f in (jnp.mean, jnp.max) for x in maps], -1)
