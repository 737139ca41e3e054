"""Gets batches to the devices. A batch is some rows of one table, and a function of its step."""

import operator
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
        self,
        table: "Table | dict[str, Table]",
        sampler: "Sampler",
        batch_size: int,
        seeds: Sequence[int],
    ) -> None:
        """For several tables, the sampler gives indices and targets under each one's name."""
        self._table, self._sampler, self._size, self._seeds = table, sampler, batch_size, seeds
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
        size = sum(each.nbytes for each in jax.tree.leaves(table))
        fits = size <= (_DEVICE_SHARE * memory if memory else _CPU_BYTES)
        self.on_device = mesh.replicate(jax.tree.map(_padded, table)) if fits else None
        self.steps_per_call = LOG_EVERY * (10 if fits and jax.default_backend() != "cpu" else 1)

    def batches(self, steps: range) -> Batch:
        """A batch for each of these steps, stacked and padded to [steps_per_call, B, ...]."""
        ours = mesh.local_rows(self._size)
        generators = (np.random.default_rng([*self._seeds, step + 1]) for step in steps)
        drawn = [Batch(*self._sampler(rng, self._size)) for rng in generators]
        drawn += drawn[-1:] * (self.steps_per_call - len(drawn))
        indices, targets = jax.tree.map(lambda *batches: np.stack(batches)[:, ours], *drawn)
        if self.on_device is None:
            inputs = jax.tree.map(operator.getitem, self._table, indices)
        else:
            inputs = jax.tree.map(lambda each: each.astype(np.int32), indices)
        return mesh.assemble(Batch(inputs, targets), axis=1)


def _padded(table: "Table") -> np.ndarray:
    """Small tables are padded to a few lengths, so that other folds and data compile nothing."""
    length = 1 << len(table).bit_length() if table.nbytes <= _CPU_BYTES else len(table)
    return table[np.arange(length) % len(table)]
