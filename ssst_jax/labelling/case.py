"""One recording: its labels, and all that has been worked out about it."""

import contextlib
import dataclasses
import hashlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ssst_datasets.source_cache import Decoded
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labelling import marks
from ssst_jax.labelling.marks import Marks
from ssst_jax.labelling.proposal import Proposal
from ssst_jax.labelling.table_file import TableFile
from ssst_jax.reports.recording.review import rounded
from ssst_jax.runtime.errors import UserError, explained
from ssst_jax.runtime.progress import note


class Conflict(UserError):
    """The labels have changed since the page that edited them was given them."""


@dataclasses.dataclass(eq=False)
class Case:
    recording: Recording
    file: TableFile
    # From the file's content, or from None to the source's own labels. Gives None for labels that
    # may count frames, until the recording is decoded.
    parse: Callable[["Case", bytes | None], Marks | None]
    decoded: Decoded | None = None
    encoded: bool = False  # Whether its features are in the cache.
    activity: str = ""  # What is being done to it.
    fault: str = ""  # Why it cannot be prepared.
    proposal: Proposal | None = None
    saves: int = 0
    _known: tuple[str, Marks | None] = ("", None)
    _stamp: object = None
    _lock: threading.RLock = dataclasses.field(default_factory=threading.RLock)

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def seconds(self) -> float | None:
        return rounded(self.decoded.clock.seconds) if self.decoded else None

    @contextlib.contextmanager
    def worked_on(self) -> Iterator[None]:
        """A recording that cannot be read is reported, and the others go on."""
        try:
            yield
        except (UserError, OSError) as error:
            self.fault = explained(error)
            note(self.fault)
        finally:
            self.activity = ""

    def labels(self) -> tuple[str, Marks | None]:
        """The revision and the marks of the file as it is now, whoever wrote it."""
        with self._lock:
            if (stamp := (_stamp_of(self.file.path), self.seconds)) != self._stamp:
                content = self.file.read()
                found = self.parse(self, content)
                found = found and marks.within(found, self.seconds or np.inf)
                self._known, self._stamp = (_revision(content), found), stamp
            return self._known

    def save(self, labels: Marks, seconds: float, revision: str) -> list[Path]:
        """Replaces that revision. Gives the copies that were made of the person's own tables."""
        with self._lock:
            current, known = self.labels()
            if revision != current or known is None:
                raise Conflict(f"The labels of {self.name} were changed in another tab or program.")
            seconds = self.seconds or seconds
            labels = marks.within(labels, seconds)
            copies = self.file.write(marks.table(labels, seconds) if labels else b"")
            self._stamp, self.saves = None, self.saves + 1
            return copies


def _revision(content: bytes | None) -> str:
    return "none" if content is None else hashlib.sha256(content).hexdigest()[:16]


def _stamp_of(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_ctime_ns)
