"""The plain scheme of `products.py`. Its one term has a row for each position of the small map."""

import jax
import jax.numpy as jnp

from ssst_jax.encoders.precision import as_bits

type Terms = list[jax.Array]
type Shape = tuple[int, ...]  # The small map's B, H and W.


def large_terms(large: jax.Array, precision: str) -> Terms:
    """Lists each position's inputs: [B H W, 16 C]."""
    batch, height, width, channels = large.shape
    rows, columns = height // 2, width // 2
    padded = jnp.pad(as_bits(large.astype(precision)), ((0, 0), (1, 1), (1, 1), (0, 0)))
    # Space to depth. A patch is then a 2x2 neighbourhood of 2x2 blocks.
    blocks = padded.reshape(batch, rows + 1, 2, columns + 1, 2 * channels)
    strips = [
        blocks[:, y // 2 : y // 2 + rows, y % 2, x : x + columns]
        for y in range(4)
        for x in range(2)
    ]
    return [jnp.concatenate(strips, axis=-1).view(precision).reshape(-1, 16 * channels)]


def to_large(terms: Terms, shape: Shape) -> jax.Array:
    """Adds the patches up where they overlap."""
    batch, rows, columns = shape
    strips = terms[0].reshape(*shape, 4, 2, -1)

    def placed(y: int, x: int) -> jax.Array:
        return jnp.pad(strips[:, :, :, y, x], ((0, 0), (y // 2, 1 - y // 2), (x, 1 - x), (0, 0)))

    lines = [placed(y, 0) + placed(y, 1) + placed(y + 2, 0) + placed(y + 2, 1) for y in range(2)]
    return jnp.stack(lines, axis=2).reshape(batch, 2 * rows + 2, 2 * columns + 2, -1)[:, 1:-1, 1:-1]


def small_terms(small: jax.Array) -> Terms:
    return [small.reshape(-1, small.shape[-1])]


def to_small(terms: Terms, shape: Shape) -> jax.Array:
    return terms[0].reshape(*shape, -1)


def kernel_terms(kernel: jax.Array) -> Terms:
    return [kernel.reshape(-1, kernel.shape[-1])]


def to_kernel(terms: Terms) -> jax.Array:
    return terms[0].reshape(4, 4, -1, terms[0].shape[-1])
