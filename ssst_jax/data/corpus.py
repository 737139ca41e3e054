"""Operations as arrays: all that training knows of the data."""

import errno
import functools
import hashlib
import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Sequence

import numpy as np

from ssst_jax.config import FRAME_SIZE
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import progress


class DiskArray:
    """Rows in a temporary file, so that memory does not grow with the data."""

    def __init__(self, rows: Iterable[np.ndarray]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)
        try:
            for row in rows:
                self._file.write(row.tobytes())
            self._file.flush()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise UserError(
                f"{tempfile.gettempdir()} is full. Set TMPDIR to a larger disk."
            ) from None
        self._shape, self._dtype, self.nbytes = row.shape, row.dtype, self._file.tell()

    def __len__(self) -> int:
        return self.nbytes // (math.prod(self._shape) * self._dtype.itemsize)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """The rows at integer `indices` of any shape."""
        rows = np.empty((indices.size, *self._shape), self._dtype)
        for row, index in zip(rows, indices.ravel().tolist(), strict=True):
            os.preadv(self._file.fileno(), [row], index * row.nbytes)
        return rows.reshape(*indices.shape, *self._shape)


Table = np.ndarray | DiskArray


class Corpus:
    """Operations laid end to end, so that one index names any sample."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = tuple(operations)
        self.lengths = np.array([len(operation.labels) for operation in operations])  # [V]
        self.starts = np.cumsum(self.lengths) - self.lengths  # [V]
        self.labels = np.concatenate([operation.labels for operation in operations])  # [N]
        self.owners = np.repeat(np.arange(len(operations)), self.lengths)  # [N]

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def frames(self) -> DiskArray:
        """uint8 [N, S, S, 3], decoded on first use."""
        frames = (frame for operation in self.operations for frame in operation.frames(FRAME_SIZE))
        return DiskArray(progress("load", "frame", iterable=frames, total=len(self)))

    @property
    def frames_digest(self) -> str:
        return _digest(" ".join(operation.digest for operation in self.operations).encode())

    @property
    def labels_digest(self) -> str:
        return _digest(self.labels.astype("<i2").tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
