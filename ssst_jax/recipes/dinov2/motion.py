"""Where, and which way, the picture has moved since the last sample.

Stored models depend on these definitions, as they do on a network's.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.video.preprocess import decode_frame

_SIDE = 56
THUMBNAIL_VALUES = _SIDE**2
SIZE = 8**2 + 2 * 7**2
_FLAT = 20  # Squared grey levels. A cell with less contrast than this shows no flow.
_FLOW_SCALE = 6  # Brings the flow to the spread of the differences.


def thumbnail(jpeg: bytes) -> np.ndarray:
    """A frame in grey, flattened."""
    return decode_frame(jpeg, _SIDE).mean(axis=2).ravel().astype(np.float16)


def between(before: jax.Array, after: jax.Array) -> jax.Array:
    """Two thumbnails each, [T, ...] -> [T, SIZE]: each cell's mean difference, and normal flow."""
    before, after = (each.reshape(-1, _SIDE, _SIDE, 1).astype(float) for each in (before, after))
    differences = jnp.log1p(_pooled(abs(after - before), 7))
    change = _pooled(after - before, 2)
    slopes = jnp.concatenate(jnp.gradient(_pooled(after + before, 2) / 2, axis=(1, 2)), axis=-1)
    contrast = _pooled((slopes**2).sum(axis=-1, keepdims=True) + change**2, 4)
    flow = _FLOW_SCALE * _pooled(change * slopes, 4) / (contrast + _FLAT)
    return jnp.hstack([each.reshape(len(each), -1) for each in (differences, flow)])


def _pooled(maps: jax.Array, cell: int) -> jax.Array:
    return nn.avg_pool(maps, (cell, cell), (cell, cell))
