"""Where a recording's labels are kept, and how that file is replaced without loss."""

import dataclasses
import hashlib
import itertools
import os
from pathlib import Path, PurePosixPath
from typing import Self

from ssst_jax.data.sources.excerpts import Excerpt
from ssst_jax.data.sources.listing import SourceFile, is_by_product
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.formats import table
from ssst_jax.runtime.files import replacing, write_text


@dataclasses.dataclass(frozen=True)
class TableFile:
    path: Path
    checksum: Path  # Of what was last written here. Any other table is the person's own.
    overrides: bool = False  # Whether it lies outside the source, where `--labels` finds it.
    supersedes: Path | None = None  # The recording's table in the source, under another name.

    @classmethod
    def of(cls, recording: Recording, elsewhere: Path, source_is_ours: bool) -> Self:
        """Beside the recording, or else in `elsewhere`.

        The source is left alone if it is read-only, an archive or a public data set's layout, or
        if the recording's labels are in an annotation tool's file or in one that others share.
        """
        name, first, brought = _table_name(recording.name), recording.media[0], recording.labels
        checksum = elsewhere.with_name("checksums") / f"{recording.name}.sha256"
        folder = (brought or first).location.parent
        if len(recording.media) > 1 and not brought:  # The recording is that whole folder.
            folder = folder.parent
        own = not brought or (brought.suffix in table.SUFFIXES and not isinstance(brought, Excerpt))
        writable = source_is_ours and not first.archive and os.access(folder, os.W_OK)
        if brought and brought.location.exists():
            writable &= os.access(brought.location, os.W_OK)
        if (elsewhere / name).exists() or not (own and writable):
            return cls(elsewhere / name, checksum, overrides=True)
        if brought and brought.suffix == ".csv":
            return cls(brought.location, checksum)
        path = brought.location.with_suffix(".csv") if brought else folder / name
        return cls(path, checksum, supersedes=brought.location if brought else None)

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def write(self, content: bytes) -> list[Path]:
        """Replaces the labels, or with no content removes them. Gives the copies that it made."""
        old = [path for path in (self.path, self.supersedes) if path and path.exists()]
        copies = [_copy(path) for path in old if self._is_brought(path.read_bytes())]
        if content or self.overrides:  # An empty file hides the source's labels.
            _write_to_disk(self.path, content)
        else:
            self.path.unlink(missing_ok=True)
        if self.supersedes:
            self.supersedes.unlink(missing_ok=True)
        write_text(self.checksum, hashlib.sha256(content).hexdigest())
        return copies

    def _is_brought(self, content: bytes) -> bool:
        """Its columns cannot tell: a colleague's table, or a review page's, has the same."""
        ours = self.checksum.exists() and self.checksum.read_text()
        return bool(content) and hashlib.sha256(content).hexdigest() != ours


def _table_name(recording: str) -> str:
    """A plain case1_scores.csv or readme.csv would never be read as labels."""
    plain = SourceFile(Path(), PurePosixPath(name := f"{recording}.csv"), size=0, stamp="")
    is_read = plain.is_labels and plain.subject == recording and not is_by_product(name)
    return name if is_read else f"{recording}-phase.csv"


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
