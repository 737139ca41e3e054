"""The convolutions of `conv.py`, and their gradients, each as one matrix product.

XLA's CPU backend is slow at the gradients of strided convolutions and fast at matrix products.
`large` maps are [B, 2H, 2W, C], `small` ones [B, H, W, F], and kernels [4, 4, C, F].
"""

import functools

import jax
import jax.numpy as jnp

from ssst_jax.models.precision import product

Pair = tuple[jax.Array, jax.Array]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def down(large: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    return _gathered(_patches(large, precision), kernel, precision)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def up(small: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    return _scattered(small, kernel, precision)


def _down_forward(large: jax.Array, kernel: jax.Array, precision: str) -> tuple[jax.Array, Pair]:
    patches = _patches(large, precision)
    return _gathered(patches, kernel, precision), (patches, kernel)


def _down_backward(precision: str, saved: Pair, small: jax.Array) -> Pair:
    patches, kernel = saved
    return _scattered(small, kernel, precision), _kernel_gradient(patches, small, precision)


def _up_forward(small: jax.Array, kernel: jax.Array, precision: str) -> tuple[jax.Array, Pair]:
    return _scattered(small, kernel, precision), (small, kernel)


def _up_backward(precision: str, saved: Pair, large: jax.Array) -> Pair:
    (small, kernel), patches = saved, _patches(large, precision)
    return _gathered(patches, kernel, precision), _kernel_gradient(patches, small, precision)


down.defvjp(_down_forward, _down_backward)
up.defvjp(_up_forward, _up_backward)


def _rows(array: jax.Array) -> jax.Array:
    return array.reshape(-1, array.shape[-1])


def _patches(large: jax.Array, precision: str) -> jax.Array:
    """Lists each output's inputs: [B, H, W, 16 C]."""
    batch, height, width, channels = large.shape
    rows, columns, rounded = height // 2, width // 2, large.astype(precision)
    # Moved as integers, since XLA would widen bfloat16 again to copy it.
    padded = jnp.pad(rounded.view(f"uint{8 * rounded.itemsize}"), ((0, 0), (1, 1), (1, 1), (0, 0)))
    # Space to depth. A patch is then a 2x2 neighbourhood of 2x2 blocks.
    blocks = padded.reshape(batch, rows + 1, 2, columns + 1, 2 * channels)
    strips = [
        blocks[:, y // 2 : y // 2 + rows, y % 2, x : x + columns]
        for y in range(4)
        for x in range(2)
    ]
    return jnp.concatenate(strips, axis=-1).view(precision)


def _gathered(patches: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    flat = product("mk,kf->mf", _rows(patches), _rows(kernel), precision)
    return flat.reshape(*patches.shape[:-1], -1)


def _scattered(small: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    """Draws a patch for each position, and adds them up where they overlap."""
    batch, rows, columns, _ = small.shape
    flat = product("mf,kf->mk", _rows(small), _rows(kernel), precision)
    strips = flat.reshape(batch, rows, columns, 4, 2, -1)

    def placed(y: int, x: int) -> jax.Array:
        return jnp.pad(strips[:, :, :, y, x], ((0, 0), (y // 2, 1 - y // 2), (x, 1 - x), (0, 0)))

    lines = [placed(y, 0) + placed(y, 1) + placed(y + 2, 0) + placed(y + 2, 1) for y in range(2)]
    return jnp.stack(lines, axis=2).reshape(batch, 2 * rows + 2, 2 * columns + 2, -1)[:, 1:-1, 1:-1]


def _kernel_gradient(patches: jax.Array, small: jax.Array, precision: str) -> jax.Array:
    """Either the patches or the result must be transposed in memory. This picks the cheaper."""
    patches, small = _rows(patches), _rows(small)
    if len(small) <= 4 * small.shape[1]:
        gradient = product("mk,mf->kf", patches.astype(jnp.float32), small, precision)
    else:
        flipped = product("mf,mk->fk", small, patches, precision)
        # Without the barrier, XLA would turn this back into the other form.
        gradient = jax.lax.optimization_barrier(flipped.ravel()).reshape(flipped.shape).T
    return gradient.reshape(4, 4, -1, small.shape[1])
