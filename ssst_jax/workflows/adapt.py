"""What `--init_from` takes from a trained model, and what it refuses."""

import dataclasses
from collections.abc import Container

from etils import epath

from ssst_jax import stored
from ssst_jax.config import ARCHITECTURE, TrainConfig
from ssst_jax.data import splits
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.training import checkpoints
from ssst_jax.training.checkpoints import Checkpoint


def adapted(
    model: epath.Path, config: TrainConfig, data: DataConfig, given: Container[str]
) -> tuple[TrainConfig, DataConfig]:
    """Takes the model's architecture and sampling rate. Settings that were `given` must agree."""
    record = stored.read_record(model)
    kept = {name: record.settings[name] for name in ARCHITECTURE if name in record.settings}
    if None in kept.values():
        raise UserError(f"{model}: a model with no LSTM cannot be adapted.")
    for name, value in kept.items():
        if name in given and getattr(config, name) != value:
            raise UserError(f"{model} has --{name}={value}. Leave that flag out.")
    if data.fps is not None:
        _check_rate(model, record, data.fps)
    fps = record.task.fps if data.source and data.fps is None else data.fps
    return dataclasses.replace(config, **kept), dataclasses.replace(data, fps=fps)


def origin_of(
    model: epath.Path, workdir: epath.Path, split: splits.Split, fps: float
) -> Checkpoint:
    origin = checkpoints.find(model, "classifier")
    if workdir.resolve() in (origin.path.resolve(), *origin.path.resolve().parents[2:3]):
        raise UserError(f"{workdir} is the model to adapt. Choose another --workdir.")
    _check_rate(model, origin.record, fps)
    if seen := [op.name for op in split.test + split.validation if op.digest in origin.record.seen]:
        raise UserError(
            f"{model} was trained on {some(seen)}, which would now score it. Choose other "
            "--test_videos, or give --all_videos."
        )
    return origin


def _check_rate(model: epath.Path, record: stored.Record, fps: float) -> None:
    """At another rate, frames' digests could not tell what the model has seen."""
    if fps != (own := record.task.fps):
        raise UserError(f"{model} samples at {own:g} fps. Prepare the data with --fps={own:g}.")
