"""The frame cache's files, from which shards are written. Each holds one recording's JPEGs."""

import dataclasses
import hashlib
import shutil
import zipfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO

from etils import epath

from ssst_jax.data.builds.checksums import BLOCK_FRAMES, Damaged, checksum
from ssst_jax.runtime.files import replacing

FOLDER = "frame_cache"
FORMAT_VERSION = 2  # Raise it when some recording decodes to other frames or times than before.


@dataclasses.dataclass(frozen=True)
class Frames:
    """What identifies a recording's prepared frames."""

    samples: int
    digest: str
    checksums: tuple[int, ...]  # Of each block.


@dataclasses.dataclass(frozen=True)
class FrameFile:
    """An uncompressed zip file, named after its frames' digest."""

    root: Path | epath.Path  # The TFDS data folder.
    digest: str

    @property
    def path(self) -> Path | epath.Path:
        return self.root / FOLDER / f"v{FORMAT_VERSION}_{self.digest}.zip"

    @property
    def request(self) -> Path | epath.Path:
        """An empty file that asks the next `prepare` to restore this one."""
        return self.path.with_suffix(".wanted")

    def read(self, indices: Iterable[int]) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file, zipfile.ZipFile(file) as archive:
                if archive.comment != self.digest.encode():
                    raise zipfile.BadZipFile("another recording's frames")
                yield from (archive.read(f"{index}.jpg") for index in indices)
        except Exception as error:  # Damage makes zipfile raise errors of a dozen kinds.
            raise Damaged(self.path, "it is damaged or missing") from error

    def holds(self, indices: Iterable[int]) -> bool:
        """Whether these frames are there and undamaged. Reads them."""
        try:
            for _ in self.read(indices):
                pass
        except Damaged:
            return False
        return True

    def copy_from(self, written: IO[bytes]) -> None:
        """Takes the content of a file that `writing` filled."""
        written.seek(0)
        with replacing(self.path) as unfinished, unfinished.open("wb") as file:
            shutil.copyfileobj(written, file, 1 << 20)


def write(path: Path, jpegs: Iterable[bytes]) -> Frames:
    """Writes the file that, renamed, is the `FrameFile` of the returned digest."""
    steps = writing(path, jpegs)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def writing(file: Path | IO[bytes], jpegs: Iterable[bytes]) -> Generator[bytes, None, Frames]:
    """The same, but yields each frame as it is written."""
    digest = hashlib.sha256()
    checksums: list[int] = []
    with zipfile.ZipFile(file, "w") as archive:
        for index, jpeg in enumerate(jpegs):
            archive.writestr(f"{index}.jpg", jpeg)
            digest.update(jpeg)
            checksums.append(checksum([jpeg], checksums.pop() if index % BLOCK_FRAMES else 0))
            yield jpeg
        frames = Frames(len(archive.filelist), digest.hexdigest()[:32], tuple(checksums))
        archive.comment = frames.digest.encode()
    return frames
