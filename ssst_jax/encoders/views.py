"""Crops and augmentations of decoded frames."""

import jax
import jax.numpy as jnp
import numpy as np


def centre(frames: jax.Array | np.ndarray, size: int) -> jax.Array:
    """uint8 [..., S, S, 3] -> [..., size, size, 3] in [0, 1]. What prediction sees."""
    margin = (frames.shape[-2] - size) // 2
    return jnp.asarray(frames)[..., margin : margin + size, margin : margin + size, :] / 255


def augment(
    key: jax.Array, frames: jax.Array, size: int, mirror: jax.Array | None = None
) -> jax.Array:
    """uint8 [B, ..., S, S, 3] -> [B, ..., size, size, 3] in [0, 1], with one view per example.

    Each is cropped at random, and mirrored at random unless `mirror` [B] says which to mirror.
    """

    def view(frame: jax.Array, corner: jax.Array, mirrored: jax.Array) -> jax.Array:
        frame = jax.lax.dynamic_slice_in_dim(frame, corner[0], size, axis=-3)
        frame = jax.lax.dynamic_slice_in_dim(frame, corner[1], size, axis=-2)
        return jnp.where(mirrored, frame[..., ::-1, :], frame)

    crop_key, mirror_key = jax.random.split(key)
    corners = jax.random.randint(crop_key, (len(frames), 2), 0, frames.shape[-2] - size + 1)
    if mirror is None:
        mirror = jax.random.bernoulli(mirror_key, shape=(len(frames),))
    return jax.vmap(view)(frames, corners, mirror) / 255


def jitter(key: jax.Array, images: jax.Array, strength: float) -> jax.Array:
    """Varies the saturation, brightness and tint of images [B, S, S, 3], and blanks a square.

    It is differentiable, so a discriminator can see both real and generated images through it.
    """
    draws = jax.random.uniform(key, (len(images), 1, 1, 7), minval=-1)
    saturation, brightness, tint, x, y = jnp.split(draws, (1, 2, 5, 6), axis=-1)
    grey = sum(jnp.split(images, 3, axis=-1)) / 3  # Several times faster than `mean` on a CPU.
    images = grey + (images - grey) * jnp.exp(strength * 0.5 * saturation)
    images *= jnp.exp(strength * (0.4 * brightness + 0.15 * tint))
    place = jnp.linspace(-1, 1, images.shape[1])[:, None]
    blank = jnp.maximum(abs(place[:, None] - y), abs(place - x)) < strength * 0.4
    return jnp.where(blank, 0.3, images)
