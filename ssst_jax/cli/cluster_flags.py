"""The flags that make a command one process of several."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from ssst_jax.training.hosts import ClusterConfig


def define(values: flags.FlagValues) -> None:
    text = "Joins the other processes of a Slurm job or a TPU pod."
    flags.DEFINE_bool("distributed", False, text, values)
    flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, on other clusters.", values)
    flags.DEFINE_integer("process_count", None, "With --coordinator.", flag_values=values)
    flags.DEFINE_integer("process_id", None, "With --coordinator, from 0.", flag_values=values)


def config(values: flags.FlagValues) -> ClusterConfig | None:
    place = values.coordinator, values.process_count, values.process_id
    if not values.distributed and place == (None, None, None):
        return None
    from ssst_jax.training.hosts import ClusterConfig  # It imports JAX.

    return ClusterConfig(*place)


@contextlib.contextmanager
def joined(values: flags.FlagValues) -> Iterator[bool]:
    """Joins any other processes. Gives whether this one is to print the results."""
    if not (cluster := config(values)):
        yield True
        return
    from ssst_jax.runtime.processes import is_lead
    from ssst_jax.training import hosts

    with hosts.joined(cluster):
        yield is_lead()
