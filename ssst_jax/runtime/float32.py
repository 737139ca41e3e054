"""Left to itself, JAX multiplies float32 matrices in TF32 on a GPU, and in bfloat16 on a TPU."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """A decorator too. It holds in this thread, for products that name no precision themselves."""
    with jax.default_matmul_precision("float32"):
        yield
