"""Finds the z whose generated image is closest to a frame (the paper's Fig. 4)."""

import functools

import jax
import jax.numpy as jnp
import optax

from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.runtime.types import Params

_OPTIMIZER = optax.adam(0.05)


@functools.partial(jax.jit, static_argnums=0)
def _update(
    gan: GanStage, params: Params, images: jax.Array, z: jax.Array, state: optax.OptState
) -> tuple[optax.Params, optax.OptState]:
    gradient = jax.grad(lambda z: jnp.abs(gan.generate(params, z) - images).mean())(z)
    updates, state = _OPTIMIZER.update(gradient, state)
    return optax.apply_updates(z, updates), state


def invert(gan: GanStage, params: Params, images: jax.Array, steps: int) -> jax.Array:
    """[B, 64, 64, 3] in [0, 1] -> z [B, 100], by descent on L1 from the discriminator's guess."""
    _, z = gan.discriminate(params, images)
    state = _OPTIMIZER.init(z)
    for _ in range(steps):
        z, state = _update(gan, params, images, z, state)
    return z
