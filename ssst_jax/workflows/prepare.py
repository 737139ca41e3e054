"""Gets the data that a command was given."""

import functools
from typing import TYPE_CHECKING

from ssst_datasets import archives, registry
from ssst_jax.data.builds import prepared
from ssst_jax.data.builds.data_dir import data_root
from ssst_jax.data.config import DataConfig
from ssst_jax.data.features.folder import FeatureFolder
from ssst_jax.data.operation import DataSet
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import corrections

if TYPE_CHECKING:
    from ssst_datasets.base import PhaseBuilder


def open_data(config: DataConfig, as_default: bool = True) -> DataSet:
    """A folder of features, or else prepared videos."""
    if config.features is None:
        return prepare(config, as_default)
    for flag in ("source", "dataset", "labels", "label_fps", "image_fps", "tier"):
        if getattr(config, flag):
            raise UserError(f"--{flag} is for video, and --features has none. Give only one.")
    return FeatureFolder(config.features, config.phases, config.fps)


def prepare(config: DataConfig, as_default: bool = True) -> prepared.PreparedData:
    """Prepares `config.source`. With no source, opens the last that was prepared `as_default`."""
    if config.source is None:  # No builder is imported, since training hosts may lack PyAV.
        return prepared.find(config, registry.BUILDERS)
    files = archives.list_source(config.source, data_root(config.data_dir))
    build = functools.partial(_build, config.dataset or registry.recognised(files), config)
    data = prepared.PreparedData(build(as_default), functools.partial(build, as_default=False))
    corrections.note_unused(files, (op.name for op in data.operations if not op.annotated))
    return data


def _build(dataset: str, config: DataConfig, as_default: bool) -> str:
    """Returns the build's folder."""
    made = builder(dataset, config)
    for message in made.notes:
        note(message)
    made.download_and_prepare(as_default=as_default)
    return made.data_dir


def builder(dataset: str, config: DataConfig) -> "PhaseBuilder":
    """It has found the source's recordings and read their labels, and has decoded nothing."""
    return registry.builder_class(dataset)(
        source=config.source,
        fps=config.fps,
        phases=config.phases,
        label_fps=config.label_fps,
        image_fps=config.image_fps,
        tier=config.tier,
        labels=config.labels,
        data_dir=config.data_dir,
    )
