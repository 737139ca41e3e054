"""A folder that people share with a command, which replaces only its own, unedited files."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping

from etils import epath

from ssst_jax.runtime import files, leases
from ssst_jax.runtime.errors import UserError

_LEDGER = ".ssst"  # A hidden folder with each output's checksum, in a file apiece.


class OutputFolder:
    """Files are named by their paths within the folder."""

    def __init__(self, path: epath.PathLike) -> None:
        self.path = epath.Path(path)

    def was_written(self, name: str) -> bool:
        """Whether a command has written a file of this name, whatever it holds now."""
        return self._entry(name).exists()

    def is_unedited(self, name: str) -> bool:
        """Whether the file is just as a command left it."""
        entry, path = self._entry(name), self.path / name
        return entry.exists() and path.exists() and _checksum(path) in entry.read_bytes()

    def checksum(self, name: str) -> bytes | None:
        return _checksum(path) if (path := self.path / name).exists() else None

    def must_keep(self, name: str, new: str | None = None) -> bool:
        """Whether replacing the file, with any `new` text, could lose someone's work."""
        path = self.path / name
        if not path.exists() or self.is_unedited(name):
            return False
        return new is None or path.read_bytes() != new.encode()

    def check_replaceable(self, name: str, new: str | None = None) -> None:
        if self.must_keep(name, new):
            path = self.path / name
            cause = (
                "it was edited" if self.was_written(name) else "ssst has no record of writing it"
            )
            raise UserError(
                f"{path}: {cause}, so it is kept. Move it away, or write to another folder."
            )

    @contextlib.contextmanager
    def replacing(self, name: str) -> Iterator[epath.Path]:
        """A hidden path to write to, which becomes the file unless that would lose something."""
        leases.confirm()
        path = self.path / name
        with files.replacing(path) as unfinished:
            yield unfinished
            new, old = _checksum(unfinished), _checksum(path) if path.exists() else b""
            if new != old:
                self.check_replaceable(name)
            # Both count as ours until the file is in place, in case the process is killed.
            self._record(name, new + old)
        self._record(name, new)

    def write(self, texts: Mapping[str, str]) -> None:
        """Writes each file, unless any one of them would replace something that must be kept."""
        for name, text in texts.items():
            self.check_replaceable(name, text)
        for name, text in texts.items():
            with self.replacing(name) as unfinished:
                unfinished.write_bytes(text.encode())

    def remove(self, name: str) -> None:
        """Deletes the file if it is unedited, and otherwise leaves it."""
        if self.is_unedited(name):
            files.delete(self.path / name)
            files.delete(self._entry(name))

    def _entry(self, name: str) -> epath.Path:
        """Named by a hash, so that no search for outputs finds it."""
        return self.path / _LEDGER / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]

    def _record(self, name: str, checksums: bytes) -> None:
        with files.replacing(self._entry(name)) as unfinished:
            unfinished.write_bytes(checksums)


def _checksum(path: epath.Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:  # A bucket's file may lack the `readinto` of `file_digest`.
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest().encode() + b"\n"
