"""Holds a folder where there are no locks, by a file that its owner keeps rewriting.

A lease that stops changing was left by a dead run, and is taken over. Its run may only have been
paused or cut off, though. So each renewal checks who owns it, and writers `confirm` theirs.
"""

import contextlib
import threading
import time
import uuid

from etils import epath

from ssst_jax.runtime import files
from ssst_jax.runtime.errors import UserError

RENEWAL_SECONDS = 10.0

_held: list["_Lease"] = []


def take(path: epath.Path, held: contextlib.ExitStack) -> bool:
    """Takes the lease until `held` closes, unless a live run has it."""
    if (seen := _read(path)) is not None:
        time.sleep(3 * RENEWAL_SECONDS)
        if _read(path) not in (seen, None):
            return False
    lease = _Lease(path)
    time.sleep(RENEWAL_SECONDS / 5)
    if not lease.renew():  # Of two runs that start together, the later writer goes on.
        return False
    released = threading.Event()

    def keep() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with contextlib.suppress(OSError):  # `confirm` reports an outage that lasts.
                lease.renew()

    renewer = threading.Thread(target=keep, daemon=True)
    renewer.start()
    _held.append(lease)
    held.callback(_held.remove, lease)
    held.callback(lease.release)
    held.callback(renewer.join)
    held.callback(released.set)
    return True


def confirm() -> None:
    """Stops a process whose lease another run has taken over. Call it before writing."""
    for lease in tuple(_held):
        if not (lease.is_fresh() or lease.renew()):
            raise UserError(
                f"{lease.path.parent}: another run took it over while this one was paused or cut "
                "off, so this one stops. Wait for the other, or choose another folder."
            )


class _Lease:
    """The file holds its owner's name, and a word that changes with each renewal."""

    def __init__(self, path: epath.Path) -> None:
        self.path, self._owner, self._renewing = path, uuid.uuid4().hex, threading.Lock()
        self._write(time.time())

    def is_fresh(self) -> bool:
        """Whether no other run can have taken it yet. `monotonic` would miss a suspension."""
        return time.time() - self._renewed < 2 * RENEWAL_SECONDS

    def renew(self) -> bool:
        """Says whether it is still ours."""
        with self._renewing:
            started = time.time()
            if ours := self._is_ours():
                self._write(started)
            else:
                self._renewed = -float("inf")
            return ours

    def release(self) -> None:
        with contextlib.suppress(OSError):  # It then runs out.
            if self._is_ours():
                files.delete(self.path)

    def _is_ours(self) -> bool:
        return (_read(self.path) or b"").startswith(self._owner.encode())

    def _write(self, now: float) -> None:
        files.write_text(self.path, f"{self._owner} {uuid.uuid4().hex}")
        self._renewed = now


def _read(path: epath.Path) -> bytes | None:
    with contextlib.suppress(FileNotFoundError):
        return files.read_bytes(path)
    return None
