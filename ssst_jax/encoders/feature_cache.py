"""Keeps a pre-trained encoder's features between runs, in a file per recording."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Protocol

import numpy as np
from etils import epath
from numpy.lib import format as npy

from ssst_jax.encoders import registry
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.tuned import Trunk
from ssst_jax.runtime.files import children, on_bucket, replacing
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store.migrations import V1_ENCODERS

FORMAT_VERSION = 1
_ENTRY = "features.npy"


class Frames(Protocol):
    """A recording's prepared frames, as far as the cache knows them."""

    @property
    def digest(self) -> str | None: ...  # None until they are all decoded.

    @property
    def feature_cache(self) -> str | None: ...


def path_of(frozen: FrozenEncoder, frames: Frames) -> epath.Path | None:
    """Where the frames' features are kept, if anywhere."""
    if frozen.checksum is None or not frames.feature_cache or not frames.digest:
        return None
    name = f"v{FORMAT_VERSION}_{frozen.checksum:08x}_{frozen.precision}"
    if (constants := registry.to_json(frozen.encoder)) not in V1_ENCODERS.values():
        name += "_" + hashlib.sha256(json.dumps(constants).encode()).hexdigest()[:8]
    return epath.Path(frames.feature_cache) / name / f"{frames.digest}.npz"


@on_lead
def read(path: epath.Path) -> np.ndarray | None:
    """None for a file that is absent or damaged. Zip's own checksum finds the damage."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        return np.load(file)["features"]
    return None


def read_each(path: epath.Path) -> Iterator[np.ndarray] | None:
    """The same, a row at a time."""
    with contextlib.suppress(Exception), path.open("rb") as file, zipfile.ZipFile(file) as archive:
        if archive.namelist() == [_ENTRY] and not archive.testzip():
            return _rows(path)
    return None


@on_lead
def keep(frozen: FrozenEncoder, frames: Frames, features: np.ndarray) -> None:
    _keep(frozen, frames, features)


def keeping(
    frozen: FrozenEncoder, frames: Frames, rows: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    """Yields the rows, and keeps them once they end. Meanwhile they wait on disk."""
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            spool.write(row.tobytes())
            yield row
        if spool.tell():
            _keep(frozen, frames, _Spooled(spool, row.dtype, len(row)))


@on_lead
def write(path: epath.Path, features: np.ndarray) -> None:
    _write(path, features, 0)


class _Spooled:
    """A table that fills a file. Unlike a memory map, it is never resident."""

    def __init__(self, file: IO[bytes], dtype: np.dtype, width: int) -> None:
        self._file, self.dtype, self.nbytes = file, dtype, file.tell()
        self.shape = self.nbytes // (width * dtype.itemsize), width

    def __iter__(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        return _rows_in(self._file, self.shape, self.dtype)


def _keep(frozen: FrozenEncoder, frames: Frames, features: np.ndarray | _Spooled) -> None:
    """A trunk's features end with its encoder's own, which are kept by themselves too."""
    tokens = 0
    if isinstance(trunk := frozen.encoder, Trunk):
        if (path := path_of(frozen, frames)) and _has_room(path.parent, features.nbytes):
            _write(path, features, 0)
        frozen, tokens = dataclasses.replace(frozen, encoder=trunk.base), trunk.token_values
    if path := path_of(frozen, frames):
        _write(path, features, tokens)


def _has_room(folder: epath.Path, size: int) -> bool:
    """Tokens are large, so they never take more of a disk than they leave free."""
    if on_bucket(folder):
        return True
    with contextlib.suppress(OSError):  # Writing says what is wrong.
        folder.mkdir(parents=True, exist_ok=True)
        taken = sum(file.stat().length for file in children(folder))
        if taken + size > shutil.disk_usage(folder).free - size:
            _note_no_room(folder)
            return False
    return True


@functools.cache
def _note_no_room(folder: epath.Path) -> None:
    note(
        f"{folder}: more tokens would take over half of the disk's room, so they are encoded "
        "anew whenever they are needed. To save that time, make room or choose another --data_dir."
    )


def _write(path: epath.Path, features: np.ndarray | _Spooled, first_column: int) -> None:
    """As `np.savez` would, but a row at a time."""
    shape = features.shape[0], features.shape[1] - first_column
    header = {"descr": features.dtype.str, "fortran_order": False, "shape": shape}
    try:
        with (
            replacing(path) as unfinished,
            unfinished.open("wb") as file,
            zipfile.ZipFile(file, "w") as archive,
            archive.open(_ENTRY, "w", force_zip64=True) as entry,
        ):
            npy.write_array_header_1_0(entry, header)
            entry.writelines(row[first_column:].tobytes() for row in features)
    except OSError as error:  # Data folders are often shared, and read-only.
        note(f"{path.parent}: features cannot be kept there ({error.strerror}).")


def _rows(path: epath.Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive, archive.open(_ENTRY) as entry:
        npy.read_magic(entry)
        shape, _, dtype = npy.read_array_header_1_0(entry)
        yield from _rows_in(entry, shape, dtype)


def _rows_in(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> Iterator[np.ndarray]:
    size = math.prod(shape[1:]) * dtype.itemsize
    return (np.frombuffer(file.read(size), dtype) for _ in range(shape[0]))
