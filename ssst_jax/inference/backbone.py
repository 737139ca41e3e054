"""Runs either recipe's frozen encoder on all of this host's cores and devices."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.config import FRAME_SIZE
from ssst_jax.inference import chunks
from ssst_jax.models import Params, dinov2
from ssst_jax.runtime.threads import map_ahead
from ssst_jax.stages import views

Stored = TypeVar("Stored")

_ACCELERATOR_BATCH = 64


@functools.partial(jax.jit, static_argnums=0)
def _paper(width: int, params: Params, frames: jax.Array) -> jax.Array:
    return views.encode(params, views.centre(frames), width)


@functools.partial(jax.jit, static_argnums=0)
def _dinov2(network: dinov2.Dinov2, params: Params, frames: jax.Array) -> jax.Array:
    """Rounded as the cache stores them, so that cached and fresh features are the same."""
    return jnp.asarray(network.apply({"params": params}, frames / 255), jnp.float16)


class Backbone(Generic[Stored]):
    def __init__(
        self,
        params: Params,
        pretrained: bool,
        precision: str,
        decode: Callable[[Stored, int], np.ndarray],
    ) -> None:
        """`decode(frame, size)` gives a stored frame as uint8 [size, size, 3]."""

        def rounded(path: tuple[Any, ...], leaf: np.ndarray) -> np.ndarray:
            """Kernels are rounded once, not at every call."""
            return leaf.astype(jnp.dtype(precision)) if path[-1].key == "kernel" else leaf

        if pretrained:
            network = dinov2.Dinov2.of(params, precision)
            self._encode, self._size = functools.partial(_dinov2, network), dinov2.IMAGE_SIZE
        else:
            self._encode, self._size = functools.partial(_paper, len(params["bias0"])), FRAME_SIZE
        on_cpu, params = jax.default_backend() == "cpu", jax.tree.map_with_path(rounded, params)
        # On a CPU, one frame per core is DINOv2's fastest way, and exactly what a stream computes.
        self.batch = _ACCELERATOR_BATCH if not on_cpu else 1 if pretrained else 8
        devices = jax.local_devices()[: 1 if on_cpu else None]
        self._copies, self._decode = [jax.device_put(params, each) for each in devices], decode

    @functools.cached_property
    def feature_size(self) -> int:
        pixels = jax.ShapeDtypeStruct((self.batch, self._size, self._size, 3), np.uint8)
        return jax.eval_shape(self._encode, self._copies[0], pixels).shape[1]

    def one(self, frame: Stored) -> np.ndarray:
        """A frame's features, [D]."""
        return self._run(self._copies[0], [frame], 1)[0]

    def each(self, frames: Iterable[Stored]) -> Iterator[np.ndarray]:
        """Yields each frame's features, [D]."""
        jobs = zip(itertools.cycle(self._copies), chunks.batched(frames, self.batch))
        for features in map_ahead(lambda job: self._run(*job, self.batch), jobs):
            yield from features

    def _run(self, params: Params, frames: list[Stored], batch: int) -> np.ndarray:
        pixels = chunks.padded([self._decode(frame, self._size) for frame in frames], batch)
        return np.array(self._encode(params, pixels))[: len(frames)]
