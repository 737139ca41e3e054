"""Runs the paper's frozen encoder once per frame and view, so that no training step has to."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.data.corpus import Corpus, DiskArray
from ssst_jax.data.samplers import Sampler
from ssst_jax.models import Params
from ssst_jax.runtime.progress import progress
from ssst_jax.stages.views import augment, encode
from ssst_jax.training import mesh

_VIEWS = 2  # A random crop, and another one mirrored.
_FRAMES_PER_DEVICE = 16
_LEAST_DEVIATION = 1e-3


@functools.partial(jax.jit, static_argnames="width")
def _encode_views(encoder: Params, frames: jax.Array, key: jax.Array, width: int) -> jax.Array:
    """uint8 [B, 72, 72, 3] -> [B, _VIEWS, D]. Every frame's key is its own, in `key` [B, 2]."""

    def views(frame: jax.Array, key: jax.Array) -> jax.Array:
        return augment(key, jnp.stack([frame] * _VIEWS), mirror=jnp.arange(_VIEWS) % 2 == 1)

    features = encode(encoder, jax.vmap(views)(frames, key), width)
    return jax.lax.with_sharding_constraint(features, mesh.replicated())  # Every host keeps all.


class ViewFeatures:
    """Every training frame's features in each view, and their statistics.

    Sample i's view v is `rows[_VIEWS * i + v]`.
    """

    def __init__(self, corpus: Corpus, encoder: Params, width: int, seed: int) -> None:
        self._sums = np.zeros((2, 1))  # Of the features, and of their squares.
        self.rows = DiskArray(self._encode(corpus, encoder, width, seed))
        mean, square = self._sums / (_VIEWS * len(corpus))
        deviation = np.sqrt(np.maximum(square - mean**2, _LEAST_DEVIATION**2))
        self.normalizer = {"mean": np.float32(mean), "deviation": np.float32(deviation)}

    def _encode(
        self, corpus: Corpus, encoder: Params, width: int, seed: int
    ) -> Iterator[np.ndarray]:
        size = _FRAMES_PER_DEVICE * jax.device_count()
        encoder = mesh.replicate(encoder)
        keys = np.random.default_rng(seed).integers(2**32, size=(len(corpus), 2), dtype=np.uint32)
        frames = corpus.frames
        with progress("features", "frame", total=len(corpus)) as bar:
            for first in range(0, len(corpus), size):
                # The last batch repeats its last frame, so that one shape is compiled.
                indices = np.arange(first, first + size)[mesh.local_rows(size)].clip(
                    max=len(corpus) - 1
                )
                inputs = mesh.assemble((frames[indices], keys[indices]))
                features = mesh.fetch(_encode_views(encoder, *inputs, width))[: len(corpus) - first]
                rows = features.reshape(-1, features.shape[-1])
                wide = rows.astype(np.float64)
                self._sums = self._sums + np.stack([wide.sum(axis=0), (wide**2).sum(axis=0)])
                yield from rows
                bar.update(len(features))


def in_views(sampler: Sampler) -> Sampler:
    """Turns samples [B, T] into rows of a `ViewFeatures`, in one view per example."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        indices, targets = sampler(rng, size)
        return _VIEWS * indices + rng.integers(_VIEWS, size=size)[:, None], targets

    return sample
