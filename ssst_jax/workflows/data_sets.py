"""Opens a folder of features, or prepared videos. Only the latter import TFDS."""

from pathlib import Path

from ssst_jax.data.config import DataConfig
from ssst_jax.data.features.folder import FeatureFolder
from ssst_jax.data.operation import DataSet, Task
from ssst_jax.runtime import processes
from ssst_jax.runtime.errors import UserError


def open_data(config: DataConfig, as_default: bool = True) -> DataSet:
    """What a command was given. Videos are prepared first."""
    if config.features is None:
        from ssst_jax.workflows.prepare import prepare

        return prepare(config, as_default)
    for flag in ("source", "dataset", "labels", "label_fps", "image_fps", "tier", "keyframes"):
        if getattr(config, flag):
            raise UserError(f"--{flag} is for video, and --features has none. Give only one.")
    with processes.apart():
        return FeatureFolder(config.features, config.phases, config.fps)


def reopen(folder: str, task: Task) -> DataSet:
    """What a model of that task was trained on."""
    if task.has_frames:
        from ssst_jax.data.builds.prepared import PreparedData

        return PreparedData(folder)
    data = FeatureFolder(Path(folder), task.phases, task.fps)
    task.check_takes(data.task, folder)
    return data
