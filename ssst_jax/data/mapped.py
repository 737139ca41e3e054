"""An array in a temporary file, so that memory does not grow with the data."""

import errno
import mmap
import tempfile
from collections.abc import Iterable

import numpy as np

from ssst_jax.runtime.errors import UserError

_RESIDENT_BYTES = 128 << 20  # A larger array unmaps its pages as it is read,
_ROWS_AT_ONCE = 64  # after this many rows, since Linux may map 2 MB around each one.


class MappedArray:
    """Read-only and memory-mapped. The file has no name, and ends with the process."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        """Joins blocks [n, ...] along their first axis."""
        try:
            with tempfile.TemporaryFile() as file:
                for block in blocks:
                    file.write(block.tobytes())
                file.flush()
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise UserError(
                f"{tempfile.gettempdir()} is full. Set TMPDIR to a larger disk."
            ) from None
        self._rows = np.frombuffer(self._map, block.dtype).reshape(-1, *block.shape[1:])
        self.shape, self.nbytes = self._rows.shape, self._rows.nbytes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """A copy of the rows at integer `indices` of any shape."""
        if self.nbytes <= _RESIDENT_BYTES:
            return self._rows[indices]
        rows = np.empty((indices.size, *self.shape[1:]), self._rows.dtype)
        for first in range(0, indices.size, _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            rows[block] = self._rows[indices.flat[block]]
            self._map.madvise(mmap.MADV_DONTNEED)
        return rows.reshape(*indices.shape, *self.shape[1:])


Table = np.ndarray | MappedArray  # Whatever batches are drawn from.
