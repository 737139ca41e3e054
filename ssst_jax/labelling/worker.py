"""Work that goes on behind the page, a step at a time."""

import abc
import contextlib
import threading
from collections.abc import Iterator

from ssst_jax.runtime.errors import UserError, explained
from ssst_jax.runtime.progress import note

_IDLE_SECONDS = 0.3
_PATIENCE_SECONDS = 20  # For a step that cannot be abandoned, such as a download.


class Abandoned(Exception):
    """Ends a step that is no longer the most urgent."""


class Worker(abc.ABC):
    def __init__(self) -> None:
        self.fault = ""  # Why it has had to give up.
        self._stopping = threading.Event()

    @abc.abstractmethod
    def step(self) -> bool:
        """Does the most urgent thing, and says whether there was one."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        (thread := threading.Thread(target=self._run, daemon=True)).start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(_PATIENCE_SECONDS)

    def carry_on(self, wanted: bool = True) -> None:
        """A long step calls this often."""
        if self._stopping.is_set() or not wanted:
            raise Abandoned

    def _run(self) -> None:
        busy = True
        while not self._stopping.wait(0 if busy else _IDLE_SECONDS):
            try:
                busy = self.step()
            except Abandoned:
                busy = True
            except (UserError, OSError) as error:  # The server goes on, and still saves labels.
                self.fault = explained(error)
                return note(self.fault)
            except Exception as error:
                self.fault = f"The work behind this page has stopped: {error!r}"
                raise
