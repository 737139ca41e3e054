"""Keeps two runs from writing to one folder."""

import contextlib
import time
from collections.abc import Iterator

import filelock
from etils import epath

from ssst_jax.runtime import leases
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.runtime.progress import note


@contextlib.contextmanager
def exclusive(folder: epath.PathLike, wait: bool = False) -> Iterator[None]:
    """Holds a folder. If another process does, refuses, or waits its turn."""
    folder = epath.Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        waited = False
        while not _acquire(folder, held):
            if not wait:
                raise UserError(f"{folder}: another run is using it. Wait, or choose another.")
            if not waited:
                note(f"Waiting for another run to finish with {folder}.")
            waited = True
            time.sleep(0.2)
        yield


def _acquire(folder: epath.Path, held: contextlib.ExitStack) -> bool:
    """Takes the system's lock, which ends with the process however that ends, or else a lease."""
    if on_bucket(folder):
        return leases.take(folder / ".lease", held)
    try:
        held.enter_context(filelock.FileLock(folder / ".lock", timeout=0, fallback_to_soft=False))
    except filelock.Timeout:
        return False
    except OSError:  # Some cluster file systems have no locks.
        return leases.take(folder / ".lease", held)
    return True
