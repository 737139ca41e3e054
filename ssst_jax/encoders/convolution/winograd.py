"""The fast scheme of `products.py`: Winograd's F(2x2, 2x2), with 9 products in place of 16.

On 2x2 blocks of pixels, the convolution has a 2x2 kernel and a stride of 1. Along one axis, inputs
(a, b, c) and weights (u, v) give outputs (m + n, n + o), from the three products
m = (a - b) u, n = b (u + v) and o = (c - b) v. Each term has a row for each 2x2 tile of outputs.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from ssst_jax.encoders.convolution.patches import Shape, Terms

type Rule = Callable[..., Sequence[jax.Array]]


def large_terms(large: jax.Array, precision: str) -> Terms:
    """Nine of [B H W / 4, 4 C]."""
    batch, height, width, channels = large.shape
    rows, columns = height // 2, width // 2
    padded = jnp.pad(large, ((0, 0), (1, 1), (1, 1), (0, 0)))
    lines = padded.reshape(batch, rows + 1, 2, columns + 1, -1)
    blocks = jnp.concatenate([lines[:, :, 0], lines[:, :, 1]], axis=-1)  # Faster than a transpose.
    tiles = [
        blocks[:, y : y + rows - 1 : 2, x : x + columns - 1 : 2].reshape(-1, 4 * channels)
        for y in range(3)
        for x in range(3)
    ]
    return [term.astype(precision) for term in _both_ways(tiles, lambda a, b, c: (a - b, b, c - b))]


def to_large(terms: Terms, shape: Shape) -> jax.Array:
    batch, rows, columns = shape
    tiles = [term.reshape(batch, rows // 2, columns // 2, 2, -1).swapaxes(2, 3) for term in terms]

    def overlap(axis: int, a: jax.Array, b: jax.Array, c: jax.Array) -> Sequence[jax.Array]:
        """A tile's last block is the next one's first."""

        def placed(tile: jax.Array, shift: int) -> jax.Array:
            return jnp.pad(tile, [(shift, 1 - shift) if i == axis else (0, 0) for i in range(5)])

        return placed(a, 0) + placed(c, 1), placed(b - a - c, 0)

    blocks = _both_ways(tiles, functools.partial(overlap, 3), functools.partial(overlap, 1))
    return _woven(blocks, 2, 5).reshape(batch, 2 * rows + 4, 2 * columns + 4, -1)[:, 1:-3, 1:-3]


def small_terms(small: jax.Array) -> Terms:
    """Nine of [B H W / 4, F]."""
    _, _, columns, features = small.shape
    tiles = small.reshape(-1, 2, columns // 2, 2, features)
    return _spread([tiles[:, y, :, x].reshape(-1, features) for y in range(2) for x in range(2)])


def to_small(terms: Terms, shape: Shape) -> jax.Array:
    tiles = [term.reshape(-1, shape[2] // 2, term.shape[1]) for term in terms]
    return _woven(_gathered(tiles), 1, 3).reshape(*shape, -1)


def kernel_terms(kernel: jax.Array) -> Terms:
    """Nine of [4 C, F]."""
    features = kernel.shape[-1]
    blocks = kernel.reshape(2, 2, 2, -1, features)
    return _spread([blocks[y, :, x].reshape(-1, features) for y in range(2) for x in range(2)])


def to_kernel(terms: Terms) -> jax.Array:
    features = terms[0].shape[1]
    blocks = _gathered([term.reshape(2, -1, features) for term in terms])
    return _woven(blocks, 0, 2).reshape(4, 4, -1, features)


def _spread(square: Terms) -> Terms:
    return _both_ways(square, lambda u, v: (u, u + v, v))


def _gathered(square: Terms) -> Terms:
    return _both_ways(square, lambda m, n, o: (m + n, n + o))


def _both_ways(square: Terms, across: Rule, downward: Rule | None = None) -> Terms:
    """Applies a rule to each row of a square, which is listed row by row, then to each column."""
    side = round(len(square) ** 0.5)
    rows = [across(*square[first : first + side]) for first in range(0, len(square), side)]
    columns = [(downward or across)(*column) for column in zip(*rows, strict=True)]
    return [term for row in zip(*columns, strict=True) for term in row]


def _woven(square: Terms, row_axis: int, column_axis: int) -> jax.Array:
    """Joins a 2x2 square along two new axes."""
    return jnp.stack([jnp.stack(square[x::2], row_axis) for x in range(2)], column_axis)
