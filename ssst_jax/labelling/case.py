"""One recording: its labels, and all that has been worked out about it."""

import contextlib
import dataclasses
import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ssst_datasets.source_cache import Decoded
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labelling.marks import Marks, table, within
from ssst_jax.labelling.proposal import Proposal
from ssst_jax.labelling.table_file import TableFile
from ssst_jax.reports.recording.review import rounded
from ssst_jax.runtime.errors import UserError, explained
from ssst_jax.runtime.progress import note


class Conflict(UserError):
    """The labels have changed since the page that edited them was given them."""


class Labels(NamedTuple):
    revision: str  # It changes with the file's content.
    marks: Marks | None  # None if there is a fault, or they cannot be placed in time yet.
    fault: str = ""


@dataclasses.dataclass(eq=False)
class Case:
    recording: Recording
    file: TableFile
    # From the file's content, or from None to the source's own labels. Gives None for labels that
    # may count frames, until the recording is decoded.
    parse: Callable[[Case, bytes | None], Marks | None]
    decoded: Decoded | None = None
    encoded: bool = False  # Whether its features are in the cache.
    activity: str = ""  # What is being done to it.
    fault: str = ""  # Why it cannot be prepared.
    proposal: Proposal | None = None
    saves: int = 0
    marks: Marks = ()  # As they were last read or saved. Empty while they cannot be read.
    _labels: Labels | None = None
    _saved_seconds: float = 0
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

    def refresh(self) -> Labels:
        """Looks at the file again, whoever wrote it last."""
        with self._lock:
            stamp = _stamp_of(self.file.path), self.seconds
            if not self._labels or stamp != self._stamp:
                self._labels, self._stamp = self._read(), stamp
                self.marks = self._labels.marks or ()
            return self._labels

    def save(self, labels: Marks, seconds: float, revision: str) -> list[Path]:
        """Replaces that revision. Gives the copies that were made of the person's own tables."""
        with self._lock:
            if (current := self.refresh()).revision != revision:
                raise Conflict(f"The labels of {self.name} were changed in another tab or program.")
            if current.marks is None:
                raise UserError(current.fault or f"Wait until {self.name} has been read.")
            self._saved_seconds = seconds = self.seconds or seconds
            labels = within(labels, seconds)
            copies = self.file.write(table(labels, seconds) if labels else b"")
            self._labels, self.saves = None, self.saves + 1
            self.refresh()
            return copies

    def set_decoded(self, decoded: Decoded) -> None:
        """Labels saved before now have the browser's length, which the sound may have stretched."""
        with self._lock:
            self.decoded = decoded
            revision, found, _ = self.refresh()
            if found and self._saved_seconds > decoded.clock.seconds + 1:
                self.save(found, decoded.clock.seconds, revision)

    def _read(self) -> Labels:
        try:
            content = self.file.read()
            found = self.parse(self, content)
        except (UserError, OSError) as error:
            return Labels("", None, explained(error))
        revision = "none" if content is None else hashlib.sha256(content).hexdigest()[:16]
        return Labels(revision, found and within(found, self.seconds or math.inf))


def _stamp_of(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_ctime_ns)
