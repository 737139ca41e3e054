"""The `.npz` file that `ssst features` writes. docs/features.md lists its arrays."""

from typing import IO, Any

import numpy as np

from ssst_jax.data.operation import Operation, Task

FORMAT_VERSION = 1
SUFFIX = ".npz"


def write(
    file: IO[bytes], operation: Operation, task: Task, features: np.ndarray, encoder: str
) -> None:
    """Beside the features [T, D], it keeps all that training and splitting know of a recording."""
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "features": features.astype(np.float32),
        "seconds": np.arange(len(features)) / task.fps,
        "labels": operation.labels.astype(np.int32),
        "phases": np.array(task.phases, str),
        "order_known": task.order_known,
        "encoder": encoder,
        "split": operation.split,
    }
    others = {"points": operation.points, "group": operation.group, "surgeon": operation.surgeon}
    arrays |= {name: value for name, value in others.items() if value}
    np.savez(file, **arrays)
