"""Keeps two runs from writing to one folder."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket, write_text
from ssst_jax.runtime.progress import note

LEASE_SECONDS = 10.0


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
        return _lease(folder / ".lease", held)
    try:
        held.enter_context(filelock.FileLock(folder / ".lock", timeout=0, fallback_to_soft=False))
    except filelock.Timeout:
        return False
    except OSError:  # Some cluster file systems have no locks.
        return _lease(folder / ".lease", held)
    return True


def _lease(path: epath.Path, held: contextlib.ExitStack) -> bool:
    """A file that its holder keeps rewriting. One that stops changing was left by a dead run."""

    def current() -> str | None:
        return path.read_text() if path.exists() else None

    if (seen := current()) is not None:
        time.sleep(3 * LEASE_SECONDS)
        if current() not in (seen, None):
            return False
    write_text(path, ours := uuid.uuid4().hex)
    time.sleep(LEASE_SECONDS / 5)
    if current() != ours:  # Of two runs that start together, the later writer goes on.
        return False
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS):
            write_text(path, uuid.uuid4().hex)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    held.callback(path.unlink, missing_ok=True)
    held.callback(renewer.join)
    held.callback(released.set)
    return True
