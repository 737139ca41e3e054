"""The settings of `ssst prepare`."""

import dataclasses
import os
from pathlib import Path

from ssst_jax.labels.phases import Phases


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """Where the data is. With no `source`, it was prepared earlier in `data_dir`."""

    source: Path | None = None
    dataset: str | None = None
    data_dir: str | os.PathLike[str] | None = None
    fps: float | None = None
    phases: Phases | None = None
    label_fps: float | None = None
    image_fps: float | None = None
    tier: str | None = None
    labels: Path | None = None  # A folder of label files, in place of the source's.
    features: Path | None = None  # A folder of features, in place of any video.
    keyframes: bool | None = None  # By default not, unless a model or the prepared data says so.
