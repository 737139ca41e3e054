"""DCGAN's 4x4, stride-2 convolutions."""

import flax.linen as nn
import jax

from ssst_jax.encoders.convolution import products
from ssst_jax.encoders.precision import of_lax


def down(images: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    """Convolves [B, H, W, C] with [4, 4, C, F], giving [B, H/2, W/2, F]."""
    operands, layouts = (
        (images.astype(precision), kernel.astype(precision)),
        ("NHWC", "HWIO", "NHWC"),
    )
    result = jax.lax.conv_general_dilated(
        *operands, (2, 2), "SAME", dimension_numbers=layouts, precision=of_lax(precision)
    )
    return result.astype(images.dtype)


def up(images: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    """The transpose of `down`: [B, H, W, C], [4, 4, F, C] -> [B, 2H, 2W, F]."""
    operands = images.astype(precision), kernel.astype(precision)
    result = jax.lax.conv_transpose(
        *operands, (2, 2), "SAME", transpose_kernel=True, precision=of_lax(precision)
    )
    return result.astype(images.dtype)


class Resample(nn.Module):
    """A bias-free convolution that halves the image, or doubles it when `up`."""

    features: int
    kernel_init: jax.nn.initializers.Initializer
    precision: str
    up: bool = False

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        forms = (products.down, products.up) if jax.default_backend() == "cpu" else (down, up)
        channels = (images.shape[-1], self.features)[:: -1 if self.up else 1]
        kernel = self.param("kernel", self.kernel_init, (4, 4, *channels))
        return forms[self.up](images, kernel, self.precision)
