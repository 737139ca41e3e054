"""Several processes as one run.

Only the lead process touches the workdir, and it tells the others what it found. So the hosts need
no shared file system, and cannot disagree about its state. Alone, a process is its own lead.
"""

import atexit
import contextlib
import functools
import ipaddress
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from ssst_jax.config import ClusterConfig
from ssst_jax.runtime import progress
from ssst_jax.runtime.errors import UserError
from ssst_jax.training import mesh

T = TypeVar("T")
P = ParamSpec("P")

_PATIENCE_SECONDS = 30  # With a process that has fallen silent.
_START_SECONDS = 3600  # Hosts may take unequal times to prepare their own copies of the data.

_together = False  # Whether every process is now running the same code.


@contextlib.contextmanager
def joined(cluster: ClusterConfig | None) -> Iterator[None]:
    """Connects this process to the others. Call it before anything runs on JAX."""
    global _together
    if cluster is None:
        yield
        return
    # That service would swallow SIGTERM, which the training loop handles itself.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            cluster.coordinator,
            cluster.process_count,
            cluster.process_id,
            cluster_detection_method="deactivate" if cluster.coordinator else None,
            coordinator_bind_address=_loopback(cluster.coordinator),
            initialization_timeout=_START_SECONDS,
            heartbeat_timeout_seconds=_PATIENCE_SECONDS,
            shutdown_timeout_seconds=_PATIENCE_SECONDS,
        )
    except ValueError as error:
        raise UserError(
            f"--distributed found no cluster ({error}) Start it under srun or on a TPU pod, or "
            "give --coordinator, --process_count and --process_id."
        ) from error
    _together = True
    if not is_lead():
        progress.silence()
    try:
        gather(None)  # Gloo allows 30 s to connect, so do that before any process gets ahead.
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "Gloo" not in str(error):
            raise
        atexit.register(os._exit, 1)  # Ahead of JAX's own exit, which would wait for the dead.
        raise UserError("Another process of this run has died. Start them all again.") from error


def _loopback(coordinator: str | None) -> str | None:
    """A coordinator on loopback listens there alone. JAX's default is every interface."""
    host = (coordinator or "").rpartition(":")[0].strip("[]")
    with contextlib.suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return coordinator
    return None


def is_lead() -> bool:
    return not _together or jax.process_index() == 0


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of some work."""
    return items[jax.process_index() :: jax.process_count()] if _together else items


def gather(value: T) -> list[T]:
    """Every process's value, in every process."""
    if not _together:
        return [value]
    content = np.frombuffer(pickle.dumps(value), np.uint8)
    sizes = mesh.sum_over_processes(_in_our_row(np.array([len(content)], np.int32)))
    rows = mesh.sum_over_processes(_in_our_row(_padded(content, sizes.max())))
    return [pickle.loads(row) for row in rows]


def on_lead(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function run in the lead process alone. All get its result, or its error."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        global _together
        if not _together:
            return function(*args, **kwargs)
        outcome: Any = None
        if is_lead():
            _together = False
            try:
                outcome = function(*args, **kwargs)
            except (UserError, OSError) as error:
                outcome = error
            finally:
                _together = True
        outcome = _broadcast(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return call


def _broadcast(value: T) -> T:
    content = np.frombuffer(pickle.dumps(value) if is_lead() else b"", np.uint8)
    size = mesh.sum_over_processes(np.array(len(content), np.int32))
    return pickle.loads(mesh.sum_over_processes(_padded(content, int(size))).tobytes())


def _in_our_row(values: np.ndarray) -> np.ndarray:
    """[N] -> [processes, N], zero in the other processes' rows."""
    rows = np.zeros((jax.process_count(), len(values)), values.dtype)
    rows[jax.process_index()] = values
    return rows


def _padded(content: np.ndarray, size: int) -> np.ndarray:
    """Bytes in one of a few lengths, so that few collectives compile. Pickle ignores the tail."""
    length = max(4096, 1 << int(size - 1).bit_length())
    return np.pad(content, (0, length - len(content)))
