"""Gets batches to the devices. A batch is some rows of one table, and a function of its step."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from ssst_jax.training import mesh
from ssst_jax.training.stage import Batch

if TYPE_CHECKING:  # So that stepping needs only JAX, Flax and optax.
    from ssst_jax.data.mapped import Table
    from ssst_jax.data.samplers import Sampler

LOG_EVERY = 10  # Steps.
_CPU_BYTES = 64 << 20  # A CPU gains little from holding the table, so its memory stays flat.
_DEVICE_SHARE = 0.25


class Feed:
    """Keeps a table that fits on the devices, and then sends them indices alone."""

    def __init__(
        self, table: "Table", sampler: "Sampler", batch_size: int, seeds: Sequence[int]
    ) -> None:
        self._table, self._sampler, self._size, self._seeds = table, sampler, batch_size, seeds
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
        fits = table.nbytes <= (_DEVICE_SHARE * memory if memory else _CPU_BYTES)
        # Small tables are padded to a few lengths, so that other folds and data compile nothing.
        length = 1 << len(table).bit_length() if table.nbytes <= _CPU_BYTES else len(table)
        self.on_device = mesh.replicate(table[np.arange(length) % len(table)]) if fits else None
        self.steps_per_call = LOG_EVERY * (10 if fits and jax.default_backend() != "cpu" else 1)

    def batches(self, steps: range) -> Batch:
        """A batch for each of these steps, stacked and padded to [steps_per_call, B, ...]."""
        ours = mesh.local_rows(self._size)
        generators = (np.random.default_rng([*self._seeds, step + 1]) for step in steps)
        drawn = [Batch(*self._sampler(rng, self._size)) for rng in generators]
        drawn += drawn[-1:] * (self.steps_per_call - len(drawn))
        indices, targets = jax.tree.map(lambda *batches: np.stack(batches)[:, ours], *drawn)
        inputs = self._table[indices] if self.on_device is None else indices.astype(np.int32)
        return mesh.assemble(Batch(inputs, targets), axis=1)
