"""Where a recording's labels are kept, and how that file is replaced without loss."""

import dataclasses
import itertools
import os
from pathlib import Path, PurePosixPath
from typing import Self

from ssst_jax.data.sources.excerpts import Excerpt
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labelling import marks
from ssst_jax.labels.formats import table
from ssst_jax.runtime.files import replacing


@dataclasses.dataclass(frozen=True)
class TableFile:
    path: Path
    overrides: bool = False  # Whether it lies outside the source, where `--labels` finds it.
    supersedes: Path | None = None  # The recording's table in the source, under another name.

    @classmethod
    def of(cls, recording: Recording, elsewhere: Path, source_is_ours: bool) -> Self:
        """Beside the recording, or else in `elsewhere`.

        The source is left alone if it is read-only, an archive or a public data set's layout, or
        if the recording's labels are in an annotation tool's file or in one that others share.
        """
        name, first, brought = f"{recording.name}.csv", recording.media[0], recording.labels
        folder = (brought or first).location.parent
        if len(recording.media) > 1 and not brought:  # The recording is that whole folder.
            folder = folder.parent
        if brought:
            own = brought.suffix in table.SUFFIXES and not isinstance(brought, Excerpt)
        else:  # A name such as case1_pred.csv would never be read.
            new = SourceFile(folder, PurePosixPath(name), size=0, stamp="")
            own = new.is_labels and new.subject == recording.name
        writable = source_is_ours and not first.archive and os.access(folder, os.W_OK)
        if brought and brought.location.exists():
            writable &= os.access(brought.location, os.W_OK)
        if (elsewhere / name).exists() or not (own and writable):
            return cls(elsewhere / name, overrides=True)
        if brought and brought.suffix == ".csv":
            return cls(brought.location)
        path = brought.location.with_suffix(".csv") if brought else folder / name
        return cls(path, supersedes=brought.location if brought else None)

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def write(self, content: bytes) -> list[Path]:
        """Replaces the labels, or with no content removes them. Gives the copies that it made."""
        old = [path for path in (self.path, self.supersedes) if path and path.exists()]
        copies = [_copy(path) for path in old if _is_someone_elses(path.read_bytes())]
        if content or self.overrides:  # An empty file hides the source's labels.
            _write_to_disk(self.path, content)
        else:
            self.path.unlink(missing_ok=True)
        if self.supersedes:
            self.supersedes.unlink(missing_ok=True)
        return copies


def _is_someone_elses(content: bytes) -> bool:
    return bool(content) and not marks.is_ours(content)


def _copy(path: Path) -> Path:
    """Beside it, under a name that is free, and that no command reads."""
    names = (f"{path.name}.original{number or ''}" for number in itertools.count())
    copy = next(copy for copy in map(path.with_name, names) if not copy.exists())
    _write_to_disk(copy, path.read_bytes())
    return copy


def _write_to_disk(path: Path, content: bytes) -> None:
    """Not even a power cut leaves half a file."""
    with replacing(path) as unfinished, Path(unfinished).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
