"""Data parallelism: every device holds all parameters and a share of each batch."""

import functools
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from ssst_jax.runtime.errors import UserError


@functools.cache
def _sharding(*axes: str | None) -> NamedSharding:
    # In order of process, so that each one's share of a batch is one slice of it.
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec(*axes))


def replicated() -> NamedSharding:
    return _sharding()


def replicate(tree: Any) -> Any:
    """Puts on every device a tree that every process holds."""
    return jax.make_array_from_process_local_data(replicated(), jax.device_get(tree))


def local_rows(batch_size: int) -> slice:
    """The rows of a global batch that this process loads."""
    rows = batch_size // jax.process_count()
    return slice(rows * jax.process_index(), rows * (jax.process_index() + 1))


def assemble(tree: Any, axis: int = 0) -> Any:
    """Joins each process's `local_rows` into a global batch, divided between the devices."""
    return jax.make_array_from_process_local_data(_sharding(*[None] * axis, "batch"), tree)


def fetch(tree: Any) -> Any:
    """Replicated arrays as NumPy's, once every device is done with them.

    Reading waits for one device alone, and gloo aborts if the next collective overtakes another's.
    """
    return jax.device_get(jax.block_until_ready(tree))


def check_batch_size(batch_size: int) -> None:
    if batch_size % jax.device_count():
        raise UserError(
            f"--batch_size={batch_size} cannot be shared evenly by {jax.device_count()} devices. "
            f"Give a multiple of {jax.device_count()}."
        )
