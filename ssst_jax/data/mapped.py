"""Arrays in temporary files, so that memory does not grow with the data."""

import dataclasses
import errno
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ssst_jax.runtime.errors import UserError

_RESIDENT_BYTES = 128 << 20  # A larger array is read from its file, so that no page stays mapped.


class MappedArray:
    """Read-only. The file has no name, and ends with the array."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        """Joins blocks [n, ...] along their first axis."""
        self._edges = [0]
        try:
            with tempfile.TemporaryFile() as file:
                for block in blocks:
                    file.write(block.tobytes())
                    self._edges.append(self._edges[-1] + len(block))
                file.flush()
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._file = os.dup(file.fileno())
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise UserError(
                f"{tempfile.gettempdir()} is full. Set TMPDIR to a larger disk."
            ) from None
        weakref.finalize(self, os.close, self._file)
        self._rows = np.frombuffer(content, block.dtype).reshape(-1, *block.shape[1:])
        self.shape, self.nbytes = self._rows.shape, self._rows.nbytes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """A copy of the rows at integer `indices` of any shape."""
        if self.nbytes <= _RESIDENT_BYTES:
            return self._rows[indices]
        rows = np.empty((*indices.shape, *self.shape[1:]), self._rows.dtype)
        for row, index in zip(rows.reshape(indices.size, -1), indices.flat, strict=True):
            self._read(row, index)
        return rows

    @property
    def blocks(self) -> Sequence[np.ndarray]:
        """The blocks that were joined. Each is read anew whenever it is asked for."""
        return Lazy(self._block, range(len(self._edges) - 1))

    def _block(self, number: int) -> np.ndarray:
        first, end = self._edges[number : number + 2]
        self._read(rows := np.empty_like(self._rows[first:end]), first)
        return rows

    def _read(self, rows: np.ndarray, first: int) -> None:
        if os.preadv(self._file, [rows.data], first * self._rows.strides[0]) != rows.nbytes:
            raise OSError(errno.EIO, "A temporary table was read only in part")


@dataclasses.dataclass(frozen=True)
class Lazy[T](Sequence[T]):
    """`map(function, items)` as a sequence that keeps no result, for videos too many to hold."""

    function: Callable[[Any], T]
    items: Sequence[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Lazy(self.function, self.items[index])
        return self.function(self.items[index])

    def __iter__(self) -> Any:
        return map(self.function, self.items)


type Table = np.ndarray | MappedArray  # Whatever batches are drawn from.
