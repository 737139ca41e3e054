"""Runs an encoder with fixed parameters on all of this host's cores and devices."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.encoders import views
from ssst_jax.encoders.protocol import Encoder, PretrainedEncoder
from ssst_jax.runtime.threads import map_ahead
from ssst_jax.runtime.types import Params
from ssst_jax.temporal import chunks

Stored = TypeVar("Stored")

VIEWS = 2  # Of an augmented frame: a random crop, and another one mirrored.
_ACCELERATOR_BATCH, _CPU_AUGMENTED_BATCH = 64, 16


class Runner(Generic[Stored]):
    def __init__(
        self,
        encoder: Encoder,
        params: Params,
        precision: str,
        decode: Callable[[Stored, int], np.ndarray],
    ) -> None:
        """`decode(frame, size)` gives a stored frame as uint8 [size, size, 3]."""

        def rounded(path: tuple[Any, ...], leaf: np.ndarray) -> np.ndarray:
            """Kernels are rounded once, not at every call."""
            return leaf.astype(jnp.dtype(precision)) if path[-1].key == "kernel" else leaf

        self._encoder, self._precision, self._decode = encoder, precision, decode
        on_cpu, params = jax.default_backend() == "cpu", jax.tree.map_with_path(rounded, params)
        self.batch = encoder.CPU_BATCH if on_cpu else _ACCELERATOR_BATCH
        self._augmented_batch = _CPU_AUGMENTED_BATCH if on_cpu else _ACCELERATOR_BATCH
        devices = jax.local_devices()[: 1 if on_cpu else None]
        self._copies = [jax.device_put(params, device) for device in devices]

    @functools.cached_property
    def feature_size(self) -> int:
        return self._encoder.feature_size(self._copies[0])

    def one(self, frame: Stored) -> np.ndarray:
        """A frame's features, [D]."""
        return self._run(_centred, self._copies[0], [(frame,)], batch=1)[0]

    def each(self, frames: Iterable[Stored]) -> Iterator[np.ndarray]:
        """Yields each frame's features, [D]."""
        return self._map(_centred, zip(frames), self.batch)

    def each_augmented(self, frames: Iterable[Stored], keys: np.ndarray) -> Iterator[np.ndarray]:
        """Yields each frame's features [VIEWS, D], given a random key for each: uint32 [T, 2]."""
        return self._map(_augmented, zip(frames, keys, strict=True), self._augmented_batch)

    def _map(self, encode: Any, inputs: Iterable[Any], batch: int) -> Iterator[np.ndarray]:
        jobs = zip(itertools.cycle(self._copies), chunks.batched(inputs, batch))
        for features in map_ahead(lambda job: self._run(encode, *job, batch), jobs):
            yield from features

    def _run(self, encode: Any, params: Params, inputs: list[Any], batch: int) -> np.ndarray:
        """Each input is a frame, followed by whatever else `encode` takes for that frame."""
        stored, *others = zip(*inputs, strict=True)
        frames = [self._decode(frame, self._encoder.frame_size) for frame in stored]
        padded = (chunks.padded(list(rows), batch) for rows in (frames, *others))
        return np.array(encode(self._encoder, self._precision, params, *padded))[: len(inputs)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _centred(encoder: Encoder, precision: str, params: Params, frames: jax.Array) -> jax.Array:
    features = encoder.features(params, views.centre(frames, encoder.image_size), precision)
    # Rounded as the cache stores them, so that cached and fresh features are the same.
    return features.astype(jnp.float16) if isinstance(encoder, PretrainedEncoder) else features


@functools.partial(jax.jit, static_argnums=(0, 1))
def _augmented(
    encoder: Encoder, precision: str, params: Params, frames: jax.Array, keys: jax.Array
) -> jax.Array:
    def augment(frame: jax.Array, key: jax.Array) -> jax.Array:
        mirror = jnp.arange(VIEWS) % 2 == 1
        return views.augment(key, jnp.stack([frame] * VIEWS), encoder.image_size, mirror)

    images = jax.lax.collapse(jax.vmap(augment)(frames, keys), 0, 2)
    return encoder.features(params, images, precision).reshape(len(frames), VIEWS, -1)
