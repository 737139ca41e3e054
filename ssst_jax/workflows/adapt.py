"""What `--init_from` takes from a trained model, and what it refuses."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import DataSet, Operation
from ssst_jax.data.splits import Split
from ssst_jax.recipes.registry import recipe_named
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import resolved
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.workdir import Workdir, find_checkpoint


def adapted(
    model: epath.Path, given: Mapping[str, Any], data: DataConfig
) -> tuple[dict[str, Any], DataConfig]:
    """Takes the model's architecture and sampling rate. Settings that were `given` must agree."""
    record = find_checkpoint(model).record
    record.task.check_given(bool(data.features), model)
    kept = {
        name: record.settings[name] for name in recipe_named(record.recipe).config.architecture()
    }
    for name, value in kept.items():
        if given.get(name, value) != value:
            raise UserError(f"{model} has --{name}={value}. Leave that flag out.")
    if data.fps is not None:
        _check_rate(model, record, data.fps)
    fps = record.task.fps if (data.source or data.features) and data.fps is None else data.fps
    if data.keyframes not in (None, keyframes := record.task.preprocessing.keyframes):
        # Under the other sampling, fingerprints could not tell what the model has seen.
        raise UserError(
            f"{model} was trained {'with' if keyframes else 'without'} --keyframes, and is "
            "adapted in the same way. Leave that flag out."
        )
    return {**given, **kept}, dataclasses.replace(data, fps=fps, keyframes=keyframes)


def origin_of(
    model: epath.Path,
    workdir: Workdir,
    operations: Sequence[Operation],
    split: Split,
    data: DataSet,
) -> Checkpoint:
    origin = find_checkpoint(model)
    if resolved(workdir.path) == (resolved(model) if origin.exported else Workdir.of(origin).path):
        raise UserError(f"{workdir} is the model to adapt. Choose another --workdir.")
    origin.record.task.check_takes(data.task, str(data.folder))
    _check_rate(model, origin.record, data.task.fps)
    held_out = {operation.name for operation in split.test + split.validation}
    if seen := [op.name for op in origin.record.trained_on(operations) if op.name in held_out]:
        raise UserError(
            f"{model} was trained on {some(seen)}, or on a copy or another of the same group. "
            "Choose other --test_videos, or give --all_videos."
        )
    return origin


def _check_rate(model: epath.Path, record: Record, fps: float) -> None:
    """At another rate, fingerprints could not tell what the model has seen."""
    if fps != (own := record.task.fps):
        raise UserError(f"{model} samples at {own:g} fps. Prepare the data with --fps={own:g}.")
