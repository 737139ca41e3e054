"""The number format of matrix products. Parameters, sums and everything else stay float32."""

from pathlib import Path

import jax
import jax.numpy as jnp


def resolve(precision: str) -> str:
    """Turns `auto` into bfloat16 where this machine has instructions for it."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        about = Path("/proc/cpuinfo")
        native = about.exists() and "avx512_bf16" in about.read_text()
    else:  # NVIDIA's have had it since compute capability 8.0.
        native = not str(getattr(device, "compute_capability", "")).startswith(("5.", "6.", "7."))
    return "bfloat16" if native else "float32"


def of_lax(precision: str) -> jax.lax.Precision:
    """Without HIGHEST, a GPU rounds float32 inputs to TF32, and a TPU to bfloat16."""
    return jax.lax.Precision.HIGHEST if precision == "float32" else jax.lax.Precision.DEFAULT


def product(subscripts: str, first: jax.Array, second: jax.Array, precision: str) -> jax.Array:
    """An einsum whose inputs are rounded to `precision`, and whose result is float32."""
    operands = first.astype(precision), second.astype(precision)
    return jnp.einsum(
        subscripts, *operands, precision=of_lax(precision), preferred_element_type=jnp.float32
    )


def as_bits(array: jax.Array) -> jax.Array:
    """The array as integers, to move it: XLA's CPU backend would widen bfloat16 to copy it."""
    return array.view(f"uint{8 * array.itemsize}")
