"""The convolutions of `layer.py`, and their gradients, as matrix products.

XLA's CPU backend is slow at the gradients of strided convolutions and fast at matrix products.
`large` maps are [B, 2H, 2W, C], `small` ones [B, H, W, F], and kernels [4, 4, C, F].

A scheme turns each of the three into a list of matrices, its terms, and has the transposes of those
three linear maps. The products of any two operands' terms are then the terms of the third.
"""

import functools
import math
from types import ModuleType

import jax

from ssst_jax.encoders.convolution import patches, winograd
from ssst_jax.encoders.convolution.patches import Shape, Terms
from ssst_jax.encoders.precision import as_bits, product

type Pair = tuple[jax.Array, jax.Array]
type Saved = tuple[Terms, jax.Array]

_WINOGRAD_SIZE = 1 << 25  # Below this B H W C F, it costs more to compile than it saves.


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def down(large: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    return _down_forward(large, kernel, precision)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def up(small: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    return _up_forward(small, kernel, precision)[0]


def _down_forward(large: jax.Array, kernel: jax.Array, precision: str) -> tuple[jax.Array, Saved]:
    batch, height, width, _ = large.shape
    scheme = _scheme(shape := (batch, height // 2, width // 2), kernel)
    terms = scheme.large_terms(large, precision)
    products = _products("tk,kf->tf", terms, scheme.kernel_terms(kernel), precision)
    return scheme.to_small(products, shape), (terms, kernel)


def _up_forward(small: jax.Array, kernel: jax.Array, precision: str) -> tuple[jax.Array, Saved]:
    scheme = _scheme(shape := small.shape[:3], kernel)
    terms = [term.astype(precision) for term in scheme.small_terms(small)]
    products = _products("tf,kf->tk", terms, scheme.kernel_terms(kernel), precision)
    return scheme.to_large(products, shape), (terms, kernel)


def _down_backward(precision: str, saved: Saved, small: jax.Array) -> Pair:
    large_terms, kernel = saved
    large, (small_terms, _) = _up_forward(small, kernel, precision)
    scheme = _scheme(small.shape[:3], kernel)
    return large, _kernel_gradient(scheme, large_terms, small_terms, precision)


def _up_backward(precision: str, saved: Saved, large: jax.Array) -> Pair:
    small_terms, kernel = saved
    small, (large_terms, _) = _down_forward(large, kernel, precision)
    scheme = _scheme(small.shape[:3], kernel)
    return small, _kernel_gradient(scheme, large_terms, small_terms, precision)


down.defvjp(_down_forward, _down_backward)
up.defvjp(_up_forward, _up_backward)


def _scheme(small: Shape, kernel: jax.Array) -> ModuleType:
    worthwhile = math.prod(small + kernel.shape[2:]) >= _WINOGRAD_SIZE and kernel.shape[2] > 3
    return winograd if worthwhile and small[1] % 2 == small[2] % 2 == 0 else patches


def _products(subscripts: str, first: Terms, second: Terms, precision: str) -> Terms:
    return [product(subscripts, *pair, precision) for pair in zip(first, second, strict=True)]


def _kernel_gradient(scheme: ModuleType, large: Terms, small: Terms, precision: str) -> jax.Array:
    return scheme.to_kernel(_products("kt,tf->kf", [*map(_transposed, large)], small, precision))


def _transposed(matrix: jax.Array) -> jax.Array:
    """XLA folds a plain transpose into the product. Before JAX 0.12, that is three times slower."""
    if jax.__version_info__ >= (0, 12):
        return matrix.T
    flat = jax.lax.optimization_barrier(as_bits(matrix).T.ravel())
    return flat.reshape(matrix.shape[::-1]).view(matrix.dtype)
