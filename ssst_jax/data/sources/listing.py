"""Lists and reads the files of a folder or a zip archive alike. Never writes to either."""

import contextlib
import dataclasses
import enum
import functools
import os
import re
import shutil
import tempfile
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Self

from ssst_jax.labels import registry
from ssst_jax.labels.annotations import Annotations, check_size
from ssst_jax.labels.video_names import VIDEO_SUFFIXES
from ssst_jax.runtime.errors import UserError

MAX_FILE_BYTES = 500 << 30
MAX_EXPANSION = 100  # Of a whole archive, once it unpacks to over 1 GB.
FILE_TIME_STEP = 2.0  # Seconds, on FAT. Other file systems have finer steps.

_NOT_LABELS = re.compile(r".*([-_]timestamp|-tool|_probabilities)|readme|licen[cs]e", re.IGNORECASE)


class ByProduct(enum.StrEnum):
    """The endings of files that commands write, and never read."""

    PROBABILITIES = "_probabilities.csv"
    TIMELINE = "_timeline.svg"
    REVIEW = "_review.html"
    CAPTIONS = "_pred.vtt"
    OVERLAY = "_pred.mp4"
    UNFAMILIAR = "_unfamiliar.csv"
    REMAINING = "_remaining_time.csv"
    DURATIONS = "phase_durations.csv"
    INDEX = "index.html"
    CLIP = "_phaseclip.mp4"
    SCORES = "_scores.csv"
    LABEL_STUDIO_CONFIG = "label_studio.xml"


@dataclasses.dataclass(frozen=True)
class SourceFile:
    """A file in a folder, or an entry of an archive."""

    root: Path
    path: PurePosixPath  # Relative to `root`.
    size: int
    stamp: str  # Costs no reading, and changes whenever the content does (and at other times).
    archive: zipfile.ZipFile | None = None
    entry: str = ""

    @classmethod
    def at(cls, path: Path) -> Self:
        """One file that was named, rather than listed."""
        if path.is_dir():
            raise UserError(f"{path}: it is a folder. Give one of its files.")
        if not path.is_file():
            raise UserError(f"{path}: no such file. Check the path.")
        status = path.stat()
        stamp = f"{path.resolve()} {_size_and_times(status)}"
        return cls(path.parent, PurePosixPath(path.name), status.st_size, stamp)

    def __str__(self) -> str:
        return f"{self.root}/{self.path}"

    @functools.cached_property
    def location(self) -> Path:
        return self.root / self.path

    @functools.cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_table(self) -> bool:
        """Whether it may hold labels or predictions, going by its name."""
        return self.suffix in registry.suffixes() and not _NOT_LABELS.fullmatch(self.path.stem)

    @property
    def is_prediction(self) -> bool:
        return self.path.stem.lower().endswith("_pred")

    @property
    def is_labels(self) -> bool:
        return self.is_table and not self.is_prediction

    @property
    def subject(self) -> str:
        """The name of the recording that a table is about."""
        return re.sub(r"(-phase)?(_pred)?$", "", plain_name(self.path.stem), flags=re.IGNORECASE)

    @property
    def title(self) -> str:
        """What to call it in a message about its source."""
        return str(self.path)

    def has_changed(self) -> bool:
        """Whether the file has been touched since it was listed."""
        if self.archive is not None:
            return False  # Reading an entry checks it against the listed checksum.
        return not self.stamp.endswith(f" {_size_and_times(self.location.stat())}")

    def is_settled(self) -> bool:
        """Whether any further edit would change the stamp, though file times advance in steps."""
        if self.archive is not None:
            return True
        return abs(time.time() - self.location.stat().st_ctime) > FILE_TIME_STEP

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.size > MAX_FILE_BYTES:
            raise UserError(f"{self}: past the limit of {MAX_FILE_BYTES >> 30} GB for one file.")
        if self.archive is None:
            with self.location.open("rb") as stream:
                yield stream
            return
        try:
            with self.archive.open(self.entry) as stream:
                yield stream
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UserError(f"{self}: {error}. Download it again, or unpack it first.") from error

    @contextlib.contextmanager
    def on_disk(self, scratch: Path) -> Iterator[Path]:
        """A path to the content. An entry is unpacked into `scratch`, under a name of our own."""
        if self.archive is None:
            with self.open():
                yield self.location
            return
        with tempfile.NamedTemporaryFile(dir=scratch, suffix=".tmp") as copy:
            with self.open() as stream:
                shutil.copyfileobj(stream, copy, 1 << 20)
            copy.flush()
            yield Path(copy.name)

    def read_labels(self, as_prediction: bool = False, tier: str | None = None) -> Annotations:
        """The labels in the file. Of one that holds a prediction too, either."""
        return registry.choose(str(self), self.read_tiers(), self.subject, as_prediction, tier)

    def read_tiers(self) -> Sequence[Annotations]:
        return registry.read_tiers(str(self), self.label_bytes())

    def label_bytes(self) -> bytes:
        """The content, which must be within the limit for a label file."""
        check_size(str(self), self.size)
        with self.open() as stream:
            return stream.read()


def list_files(source: Path) -> list[SourceFile]:
    """Every file at any depth, in natural order, less hidden files and by-products."""
    if source.is_dir():
        files = _folder_files(source)
    elif source.is_file():
        files = _zip_files(source)
    else:
        raise UserError(f"{source}: no such folder or zip file.")
    kept = (file for file in files if not is_by_product(file.path.name))
    return sorted(kept, key=lambda file: natural_key(str(file.path)))


def check_expansion(archive: Path, unpacked: int) -> None:
    """Refuses an archive that unpacks to far more bytes than videos or images would."""
    if unpacked > 1 << 30 and unpacked > MAX_EXPANSION * archive.stat().st_size:
        raise UserError(
            f"{archive}: it unpacks to over {MAX_EXPANSION} times its size. Unpack it yourself."
        )


def is_by_product(name: str) -> bool:
    return name.endswith(tuple(ByProduct))


def plain_name(name: str) -> str:
    """A file's name as valid text, spelt the same on every system."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def natural_key(name: str) -> list[str | int]:
    """Sorts `part2` before `part10`."""
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX", "$RECYCLE.BIN", "@eaDir", "#recycle"))


def _folder_files(root: Path) -> Iterator[SourceFile]:
    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := Path(folder).resolve()) in visited:  # A link back to an earlier folder.
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _hidden(name))
        for path in (Path(folder, name) for name in names if not _hidden(name)):
            is_link = path.is_symlink()
            if is_link and not path.exists():
                if path.suffix.lower() in VIDEO_SUFFIXES + registry.suffixes():
                    raise UserError(f"{path}: the link leads nowhere. Mend it or remove it.")
                continue
            status = path.stat()
            stamp = f"{path.resolve() if is_link else real / path.name} {_size_and_times(status)}"
            yield SourceFile(root, PurePosixPath(path.relative_to(root)), status.st_size, stamp)


def _size_and_times(status: os.stat_result) -> str:
    """A program can set a file's modification time back, but not its change time."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _zip_files(root: Path) -> Iterator[SourceFile]:
    try:
        archive = zipfile.ZipFile(root)
    except zipfile.BadZipFile as error:
        raise UserError(
            f"{root}: neither a folder nor a whole zip file. Give the folder that holds the "
            "recordings, or download the archive again."
        ) from error
    check_expansion(root, sum(entry.file_size for entry in archive.infolist()))
    for entry in archive.infolist():
        path = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/"))
        if not entry.is_dir() and not any(map(_hidden, path.parts)):
            stamp = f"{entry.filename} {entry.date_time} {entry.CRC}"
            yield SourceFile(root, path, entry.file_size, stamp, archive, entry.filename)
