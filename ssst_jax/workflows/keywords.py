"""Reads the Python interface's keywords as the command line reads its flags."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from ssst_datasets.registry import BUILDERS
from ssst_jax.data.config import DataConfig
from ssst_jax.labels.phases import parse_phases
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import located
from ssst_jax.runtime.limits import FRAME_RATES

type PathLike = str | os.PathLike[str]


def divided(source: PathLike | None, flags: dict[str, Any]) -> tuple[DataConfig, dict[str, Any]]:
    """Those about the data, and the recipe's. One that is None is as good as left out."""
    readers: dict[str, Any] = {"phases": parse_phases, "data_dir": located}
    readers |= dict.fromkeys(("source", "labels", "features"), _local)
    readers |= dict.fromkeys(("fps", "label_fps", "image_fps"), float)
    given = {"source": source, **flags}
    settings = {name: value for name, value in given.items() if value is not None}
    about_data = [field.name for field in dataclasses.fields(DataConfig) if field.name in settings]
    data = {name: readers.get(name, _plain)(settings.pop(name)) for name in about_data}
    check_rates(label_fps=data.get("label_fps"), image_fps=data.get("image_fps"))
    if data.get("dataset") not in (None, *BUILDERS):
        raise UserError(f"dataset={data['dataset']!r}: choose one of {', '.join(BUILDERS)}.")
    return DataConfig(**data), {name: _plain(value) for name, value in settings.items()}


def check_rates(**rates: float | None) -> None:
    for name, rate in rates.items():
        if rate is not None and not FRAME_RATES[0] <= rate <= FRAME_RATES[1]:
            raise UserError("{}={}: give {} to {}.".format(name, rate, *FRAME_RATES))


def listed(given: str | int | Iterable[Any]) -> list[str]:
    """Names or numbers in a list, or between commas, each once."""
    items = str(given).split(",") if isinstance(given, str | int | np.integer) else map(str, given)
    return list(dict.fromkeys(filter(None, items)))


def workdir(given: PathLike | None) -> epath.Path:
    if given is None:
        raise UserError("workdir is required: the folder for checkpoints, logs and results.")
    return located(given)


def _local(given: PathLike) -> Path:
    return Path(given).expanduser()


def _plain(given: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given.item() if isinstance(given, np.generic) else given
