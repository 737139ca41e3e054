"""Runs an encoder with fixed parameters on all of this host's cores and devices."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.encoders import views
from ssst_jax.encoders.protocol import CachedEncoder, Encoder
from ssst_jax.encoders.tuned import TunedEncoder
from ssst_jax.runtime.threads import map_ahead
from ssst_jax.runtime.types import Params
from ssst_jax.temporal import chunks

VIEWS = 2  # Of an augmented frame: a random crop, and another one mirrored.
_ACCELERATOR_BATCH, _CPU_LARGER_BATCH = 64, 16


class Runner[Stored]:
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
        self._larger_batch = _CPU_LARGER_BATCH if on_cpu else _ACCELERATOR_BATCH
        devices = jax.local_devices()[: 1 if on_cpu else None]
        self._copies = [jax.device_put(params, device) for device in devices]

    @functools.cached_property
    def embedding_size(self) -> int:
        return self._encoder.embedding_size(self._copies[0])

    def one(self, frame: Stored) -> np.ndarray:
        """A frame's features, [D]."""
        return self._run(_centred, self._copies[0], [self._decoded(frame)], batch=1)[0]

    def each(self, frames: Iterable[Stored]) -> Iterator[np.ndarray]:
        """Yields each frame's features, [D]."""
        return self._map(_centred, self._decoded, zip(frames), self.batch)

    def each_augmented(self, frames: Iterable[Stored], keys: np.ndarray) -> Iterator[np.ndarray]:
        """Yields each frame's features [VIEWS, D], given a random key for each: uint32 [T, 2]."""
        inputs = zip(frames, keys, strict=True)
        return self._map(_augmented, self._decoded, inputs, self._larger_batch)

    def each_from_trunk(self, rows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yields a tuned encoder's features [D], given each frame's from its trunk."""
        return self._map(_from_trunk, lambda row: (row,), zip(rows), self._larger_batch)

    def _decoded(self, frame: Stored, *others: Any) -> tuple[Any, ...]:
        return self._decode(frame, self._encoder.frame_size), *others

    def _map(
        self, encode: Any, prepare: Any, inputs: Iterable[tuple[Any, ...]], batch: int
    ) -> Iterator[np.ndarray]:
        """On every core, `prepare` turns each input into what `encode` takes for one frame."""

        def run(job: tuple[Params, tuple[Any, ...]]) -> np.ndarray:
            return self._run(encode, job[0], list(itertools.starmap(prepare, job[1])), batch)

        jobs = zip(itertools.cycle(self._copies), itertools.batched(inputs, batch))
        for features in map_ahead(run, jobs):
            yield from features

    def _run(self, encode: Any, params: Params, inputs: list[Any], batch: int) -> np.ndarray:
        padded = (chunks.padded(rows, batch) for rows in zip(*inputs, strict=True))
        return np.array(encode(self._encoder, self._precision, params, *padded))[: len(inputs)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _centred(encoder: Encoder, precision: str, params: Params, frames: jax.Array) -> jax.Array:
    features = encoder.features(params, views.centre(frames, encoder.image_size), precision)
    # Rounded as the cache stores them, so that cached and fresh features are the same.
    return features.astype(jnp.float16) if isinstance(encoder, CachedEncoder) else features


@functools.partial(jax.jit, static_argnums=(0, 1))
def _augmented(
    encoder: Encoder, precision: str, params: Params, frames: jax.Array, keys: jax.Array
) -> jax.Array:
    def augment(frame: jax.Array, key: jax.Array) -> jax.Array:
        mirror = jnp.arange(VIEWS) % 2 == 1
        return views.augment(key, jnp.stack([frame] * VIEWS), encoder.image_size, mirror)

    images = jax.lax.collapse(jax.vmap(augment)(frames, keys), 0, 2)
    return encoder.features(params, images, precision).reshape(len(frames), VIEWS, -1)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _from_trunk(encoder: TunedEncoder, precision: str, params: Params, rows: jax.Array) -> Any:
    return encoder.from_trunk(params, rows, precision).astype(jnp.float16)
