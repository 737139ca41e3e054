"""Turns prepared frames into features, with either recipe's frozen encoder."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.config import FRAME_SIZE
from ssst_jax.data.preprocess import decode_frame
from ssst_jax.inference import chunks
from ssst_jax.models import Params, dinov2
from ssst_jax.models.precision import resolve
from ssst_jax.stages import views
from ssst_jax.threads import map_ahead
from ssst_jax.training.checkpoints import Checkpoint

_ACCELERATOR_BATCH = 64


@functools.partial(jax.jit, static_argnums=0)
def _paper(width: int, params: Params, frames: jax.Array) -> jax.Array:
    return views.encode(params, views.centre(frames), width)


@functools.partial(jax.jit, static_argnums=0)
def _dinov2(network: dinov2.Dinov2, params: Params, frames: jax.Array) -> jax.Array:
    """Rounded as the cache stores them, so that cached and fresh features are the same."""
    return jnp.asarray(network.apply({"params": params}, frames / 255), jnp.float16)


class FrameEncoder:
    """The encoder behind a checkpoint. Call `load` before encoding anything."""

    def __init__(self, checkpoint: Checkpoint, precision: str | None = None) -> None:
        self._holder = checkpoint.encoder_holder()
        self.checksum = self._holder.checksums["params"]
        self.pretrained = checkpoint.record.settings["recipe"] == "dinov2"
        self.precision = (
            resolve(precision or checkpoint.record.precision) if self.pretrained else "float32"
        )
        self._copies: list[Params] = []

    def load(self, params: Params | None = None) -> None:
        """Reads the parameters, unless the checkpoint's own `params` hold them."""
        if self._copies:
            return
        encoder = (params if params and "encoder" in params else self._holder.params())["encoder"]
        on_cpu = jax.default_backend() == "cpu"
        if self.pretrained:
            network = dinov2.Dinov2.of(encoder, self.precision)
            self._encode, self._size = functools.partial(_dinov2, network), dinov2.IMAGE_SIZE
            encoder = jax.tree.map_with_path(self._rounded, encoder)
        else:
            self._encode = functools.partial(_paper, self._holder.record.settings["width"])
            self._size = FRAME_SIZE
        # On a CPU, one frame per core is DINOv2's fastest way, and exactly what a stream computes.
        self._batch = _ACCELERATOR_BATCH if not on_cpu else 1 if self.pretrained else 8
        devices = jax.local_devices()[: 1 if on_cpu else None]
        self._copies = [jax.device_put(encoder, device) for device in devices]

    def one(self, jpeg: bytes) -> np.ndarray:
        """A frame's features, [D]."""
        return self._run(self._copies[0], [jpeg], 1)[0]

    def each(self, jpegs: Iterable[bytes]) -> Iterator[np.ndarray]:
        """Yields each frame's features [D], from all of this host's cores and devices."""
        jobs = zip(itertools.cycle(self._copies), chunks.batched(jpegs, self._batch))
        for features in map_ahead(lambda job: self._run(*job, self._batch), jobs):
            yield from features

    def _run(self, params: Params, jpegs: list[bytes], batch: int) -> np.ndarray:
        frames = chunks.padded([decode_frame(jpeg, self._size) for jpeg in jpegs], batch)
        return np.array(self._encode(params, frames))[: len(jpegs)]

    def _rounded(self, path: tuple[Any, ...], leaf: np.ndarray) -> np.ndarray:
        """Kernels are rounded once, not at every call."""
        return leaf.astype(jnp.dtype(self.precision)) if path[-1].key == "kernel" else leaf
