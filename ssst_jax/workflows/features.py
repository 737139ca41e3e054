"""Writes each recording's features, with its times and labels."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator

from etils import epath

from ssst_jax.data import splits
from ssst_jax.data.config import DataConfig
from ssst_jax.data.features import writing
from ssst_jax.encoders import registry
from ssst_jax.encoders.feature_store import features_of
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.runtime import division, processes
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.store.workdir import find_checkpoint
from ssst_jax.temporal import keyframe_limit
from ssst_jax.workflows.prepare import prepare


def write_features(
    source: DataConfig,
    out: epath.Path,
    encoder: str | epath.Path,
    precision: str | None = None,
    image_size: int | None = None,
) -> Iterator[epath.Path]:
    """Yields each file as it is written. `encoder` is as `--encoder`, or a model's path.

    The processes of a job divide the decoding and the encoding, and the lead writes the files.
    """
    if isinstance(encoder, str):
        with processes.apart():
            frozen = FrozenEncoder.pretrained(encoder, precision or "auto", image_size)
    else:
        checkpoint = find_checkpoint(encoder)
        checkpoint.record.task.check_given(features=False, where=encoder)
        frozen = FrozenEncoder.of(checkpoint, precision).untuned()
        task = checkpoint.record.task
        keyframes = task.preprocessing.with_keyframes(source.keyframes).keyframes
        source = dataclasses.replace(source, fps=source.fps or task.fps, keyframes=keyframes)
    data, folder = prepare(source, as_default=False), OutputFolder(out)
    keyframe_limit.check_data(data.operations, data.task.fps)
    division.check_same([f"{op.name} with frames {op.digest[:8]}" for op in data.operations])
    operations, lead = data.operations, processes.is_lead()
    if processes.count() > 1:  # Each encodes one at a time, so those of like length go together.
        operations = sorted(operations, key=lambda operation: -len(operation.labels))
    names = [f"{operation.name}{writing.SUFFIX}" for operation in operations]
    with processes.apart():
        if lead:
            # Only frames show re-encoded copies.
            grouped = {op.name: op for op in splits.with_copies_grouped(data.operations)}
            for name in names:
                folder.check_replaceable(name)
    identity = _identity(frozen)
    rows = features_of(frozen, operations)
    for name, operation, features in zip(names, operations, rows, strict=True):
        with processes.apart():
            if lead:
                with folder.replacing(name) as unfinished, unfinished.open("wb") as file:
                    writing.write(file, grouped[operation.name], data.task, features, identity)
        yield folder.path / name


def _identity(frozen: FrozenEncoder) -> str:
    """Equal for encoders whose features may be mixed, whatever their paths or precisions."""
    constants = registry.to_json(frozen.encoder)
    digest = hashlib.sha256(json.dumps([constants, frozen.own_checksum()]).encode())
    return f"{constants['kind']} {digest.hexdigest()[:8]}"
