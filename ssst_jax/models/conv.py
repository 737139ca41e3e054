"""DCGAN's 4x4, stride-2 convolutions, each as one matrix product.

XLA's CPU backend is slow at the gradients of strided convolutions and fast at
matrix products. Kernels have `lax.conv`'s layout, so parameters suit any backend.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.models.precision import product

Initializer = jax.nn.initializers.Initializer


def _patches(images: jax.Array) -> jax.Array:
    """Lists each output's inputs: [B, H, W, C] -> [B, H/2, W/2, 16 C]."""
    batch, height, width, channels = images.shape
    rows, columns = height // 2, width // 2
    padded = jnp.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    # Space to depth. A patch is then a 2x2 neighbourhood of 2x2 blocks.
    blocks = padded.reshape(batch, rows + 1, 2, columns + 1, 2 * channels)
    strips = [
        blocks[:, y // 2 : y // 2 + rows, y % 2, x : x + columns]
        for y in range(4)
        for x in range(2)
    ]
    return jnp.concatenate(strips, axis=-1)


def conv_down(images: jax.Array, kernel: jax.Array, precision: str = "float32") -> jax.Array:
    """Convolves [B, H, W, C] with [4, 4, C, F], giving [B, H/2, W/2, F]."""
    patches = _patches(images.astype(precision))
    flat = product(
        "ij,jk->ik",
        patches.reshape(-1, patches.shape[-1]),
        kernel.reshape(-1, kernel.shape[-1]),
        precision,
    )
    return flat.reshape(*patches.shape[:-1], -1)


def conv_up(images: jax.Array, kernel: jax.Array, precision: str = "float32") -> jax.Array:
    """The transpose of `conv_down`: [B, H, W, C], [4, 4, F, C] -> [B, 2H, 2W, F]."""
    batch, height, width, channels = images.shape
    output = jax.ShapeDtypeStruct((batch, 2 * height, 2 * width, kernel.shape[2]), images.dtype)
    flat = product(
        "ij,kj->ik", images.reshape(-1, channels), kernel.reshape(-1, channels), precision
    )
    return jax.linear_transpose(_patches, output)(flat.reshape(batch, height, width, -1))[0]


class Resample(nn.Module):
    """A bias-free convolution that halves the image, or doubles it when `up`."""

    features: int
    kernel_init: Initializer
    precision: str
    up: bool = False

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        channels = (images.shape[-1], self.features)
        if self.up:
            return conv_up(
                images,
                self.param("kernel", self.kernel_init, (4, 4, *channels[::-1])),
                self.precision,
            )
        return conv_down(
            images, self.param("kernel", self.kernel_init, (4, 4, *channels)), self.precision
        )
