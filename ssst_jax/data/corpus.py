"""Operations as arrays: all that training knows of the data."""

import hashlib
from collections.abc import Sequence

import numpy as np

from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.progress import progress


class Corpus:
    """Operations laid end to end, so that one index names any sample."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = tuple(operations)
        self.lengths = np.array([len(operation.labels) for operation in operations])  # [V]
        self.starts = np.cumsum(self.lengths) - self.lengths  # [V]
        self.labels = np.concatenate([op.annotations for op in operations])  # [N], with points.
        self.owners = np.repeat(np.arange(len(operations)), self.lengths)  # [N]

    def __len__(self) -> int:
        return len(self.labels)

    def frames(self, size: int) -> MappedArray:
        """Decodes every sample: uint8 [N, size, size, 3]."""
        frames = (frame[None] for op in self.operations for frame in op.frames(size))
        return MappedArray(progress("load", "frame", iterable=frames, total=len(self)))

    @property
    def frames_digest(self) -> str:
        return _digest(" ".join(operation.digest for operation in self.operations).encode())

    @property
    def labels_digest(self) -> str:
        return _digest(self.labels.astype("<i2").tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
