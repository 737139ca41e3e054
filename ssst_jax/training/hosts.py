"""Connects the processes of a cluster job. `runtime.processes` then lets them work together."""

import atexit
import contextlib
import dataclasses
import ipaddress
import os
import re
from collections.abc import Iterator

import jax

from ssst_jax.runtime import processes, progress
from ssst_jax.runtime.errors import UserError

_TIMEOUT_SECONDS = 30  # After which a silent process counts as dead.
_START_SECONDS = 3600  # Hosts may be started by hand, one after another.


@dataclasses.dataclass(frozen=True)
class ClusterConfig:
    """This process's place among several. With none given, JAX asks Slurm or the TPU pod."""

    coordinator: str | None = None
    process_count: int | None = None
    process_id: int | None = None

    def __post_init__(self) -> None:
        if dataclasses.astuple(self) == (None, None, None):
            return
        if self.process_id not in range(self.process_count or 0) or not re.fullmatch(
            r".+:\d{1,5}", self.coordinator or ""
        ):
            raise UserError(
                "Give --coordinator=HOST:PORT, --process_count=N and --process_id=0..N-1."
            )


@contextlib.contextmanager
def joined(cluster: ClusterConfig | None) -> Iterator[None]:
    """Connects this process to the others. Call it before anything runs on JAX."""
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
            heartbeat_timeout_seconds=_TIMEOUT_SECONDS,
            shutdown_timeout_seconds=_TIMEOUT_SECONDS,
        )
    except ValueError as error:
        raise UserError(
            f"--distributed found no cluster ({error}) Start it under srun or on a TPU pod, or "
            "give --coordinator, --process_count and --process_id."
        ) from error
    processes.connect(jax.process_index(), jax.process_count())
    if processes.count() > 1 and jax.default_backend() == "gpu":
        # Only process 0 writes the cache, and the GPU compiler's autotuning waits for every
        # process. If one found a program there and skipped compiling, the rest would hang.
        jax.config.update("jax_enable_compilation_cache", False)
    if not processes.is_lead():
        progress.silence()
    try:
        with _output_to_stderr():  # Gloo announces itself where results go.
            processes.gather(None)  # It allows 30 s to connect: do so before any gets ahead.
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "Gloo" not in str(error):
            raise
        atexit.register(os._exit, 1)  # JAX's own exit handler would wait for the dead process.
        raise UserError("Another process of this run has died. Start them all again.") from error


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _loopback(coordinator: str | None) -> str | None:
    """A coordinator on loopback listens there alone. JAX's default is every interface."""
    host = (coordinator or "").rpartition(":")[0].strip("[]")
    with contextlib.suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return coordinator
    return None
