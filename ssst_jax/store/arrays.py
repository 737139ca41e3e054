"""Every orbax call. One process saves and loads NumPy arrays, which open on any devices."""

import contextlib
import logging
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as v0
from etils import epath
from orbax.checkpoint import v1 as ocp


def save(path: epath.Path, parts: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Through the v0 interface: v1's `save` needs every process, whatever it is told."""
    alone = _alone().multiprocessing.v0()
    handlers = {name: v0.PyTreeCheckpointHandler(multiprocessing_options=alone) for name in parts}
    options = v0.CompositeOptions(multiprocessing_options=alone)
    composite = v0.CompositeCheckpointHandler(composite_options=options, **handlers)
    arguments = v0.args.Composite(**{name: v0.args.PyTreeSave(parts[name]) for name in parts})
    with (
        _quiet_failure(),
        v0.Checkpointer(composite, multiprocessing_options=alone) as checkpointer,
    ):
        checkpointer.save(path, arguments, force=True, custom_metadata=metadata)


def load(path: epath.Path, parts: dict[str, Any]) -> dict[str, Any]:
    with _quiet_failure(), _alone():
        return {
            name: ocp.load(path, like, checkpointable_name=name) for name, like in parts.items()
        }


def checksums(parts: dict[str, Any]) -> dict[str, int]:
    found = dict.fromkeys(parts, 0)
    for name, tree in parts.items():
        for leaf in jax.tree.leaves(tree):
            found[name] = zlib.crc32(np.ascontiguousarray(leaf).data, found[name])
    return found


@contextlib.contextmanager
def _quiet_failure() -> Iterator[None]:
    """Hides the tracebacks of orbax's abandoned tasks, during the block and after it fails.

    When one array fails, orbax raises that error and closes its event loop. Each other array's task
    would then print its own failure, or that the loop is closed.
    """
    before, logger = sys.unraisablehook, logging.getLogger("asyncio")

    def hook(error: Any) -> None:
        if str(error.exc_value) != "Event loop is closed":
            before(error)

    def wanted(record: logging.LogRecord) -> bool:
        return "was never retrieved" not in record.getMessage()

    sys.unraisablehook = hook
    logger.addFilter(wanted)
    yield
    logger.removeFilter(wanted)
    sys.unraisablehook = before


def _alone() -> ocp.Context:
    """Tells orbax not to wait for other processes."""
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    return context
