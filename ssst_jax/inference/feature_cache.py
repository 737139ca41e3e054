"""Encodes prepared operations, sharing them between hosts. DINOv2's features are kept on disk."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from etils import epath
from tqdm import tqdm

from ssst_jax.data.operation import Operation
from ssst_jax.inference import chunks
from ssst_jax.inference.encoder import FrameEncoder
from ssst_jax.runtime.files import replacing
from ssst_jax.runtime.progress import note, progress
from ssst_jax.training import hosts

FORMAT_VERSION = 1


def features_of(encoder: FrameEncoder, operations: Sequence[Operation]) -> Iterator[np.ndarray]:
    """Yields each operation's features [T, D], in every process."""
    with progress(
        "features", "frame", total=sum(len(op.labels) for op in operations), delay=1
    ) as bar:
        for group in chunks.batched(operations, jax.process_count()):
            found: dict[str, Any] = {op.digest: _read(_path(encoder, op)) for op in group}
            missing = [operation for operation in group if found[operation.digest] is None]
            ours = hosts.share(missing)
            bar.total -= sum(len(op.labels) for op in group if op not in ours)
            if missing:
                encode = encoder.load().each
                made = {op.digest: np.stack([*_counted(encode(op.jpegs()), bar)]) for op in ours}
                found |= collections.ChainMap(*hosts.gather(made))
            for operation in missing:
                _write(_path(encoder, operation), found[operation.digest])
            yield from (found[operation.digest] for operation in group)


def _counted(rows: Iterator[np.ndarray], bar: tqdm) -> Iterator[np.ndarray]:
    for row in rows:
        bar.update()
        yield row


def _path(encoder: FrameEncoder, operation: Operation) -> epath.Path | None:
    if not (encoder.pretrained and operation.feature_cache):
        return None
    name = f"v{FORMAT_VERSION}_{encoder.checksum:08x}_{encoder.precision}"
    return epath.Path(operation.feature_cache) / name / f"{operation.digest}.npz"


@hosts.on_lead
def _read(path: epath.Path | None) -> np.ndarray | None:
    """A file that is absent or damaged is only made again. Zip's checksum tells."""
    with contextlib.suppress(Exception):
        if path:
            with path.open("rb") as file:
                return np.load(file)["features"]
    return None


@hosts.on_lead
def _write(path: epath.Path | None, features: np.ndarray) -> None:
    if not path:
        return
    try:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, features=features)
    except OSError as error:  # Data folders are often shared, and read-only.
        note(f"{path.parent}: features cannot be kept there ({error.strerror}).")
