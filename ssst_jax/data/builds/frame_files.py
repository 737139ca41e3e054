"""The frame cache's files, from which shards are written. Each holds one recording's JPEGs."""

import dataclasses
import hashlib
import itertools
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ssst_jax.data.builds.checksums import BLOCK_FRAMES, Damaged, checksum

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

    root: Path  # The TFDS data folder.
    digest: str

    @property
    def path(self) -> Path:
        return self.root / FOLDER / f"v{FORMAT_VERSION}_{self.digest}.zip"

    @property
    def request(self) -> Path:
        """An empty file that asks the next `prepare` to restore this one."""
        return self.path.with_suffix(".wanted")

    def read(self, indices: Iterable[int]) -> Iterator[bytes]:
        try:
            with zipfile.ZipFile(self.path) as archive:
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


def write(path: Path, jpegs: Iterable[bytes]) -> Frames:
    """Writes the file that, renamed, is the `FrameFile` of the returned digest."""
    numbered, digest, checksums = enumerate(jpegs), hashlib.sha256(), []
    with zipfile.ZipFile(path, "w") as archive:
        while block := dict(itertools.islice(numbered, BLOCK_FRAMES)):
            for index, jpeg in block.items():
                archive.writestr(f"{index}.jpg", jpeg)
                digest.update(jpeg)
            checksums.append(checksum(block.values()))
        frames = Frames(len(archive.filelist), digest.hexdigest()[:32], tuple(checksums))
        archive.comment = frames.digest.encode()
    return frames
