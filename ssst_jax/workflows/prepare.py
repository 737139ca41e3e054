"""Gets the data that a command was given."""

import functools
from pathlib import Path

from ssst_datasets import registry
from ssst_jax.data import prepared
from ssst_jax.data.config import DataConfig
from ssst_jax.data.source import list_files
from ssst_jax.runtime.progress import note


def prepare(config: DataConfig, as_default: bool = True) -> prepared.PreparedData:
    """Prepares `config.source`. With no source, opens the last that was prepared `as_default`."""
    if config.source is None:  # No builder is imported, since training hosts may lack PyAV.
        return prepared.find(config, registry.BUILDERS)
    again = functools.partial(_build, config.source, config, as_default=False)
    return prepared.PreparedData(_build(config.source, config, as_default), prepare_again=again)


def _build(source: Path, config: DataConfig, as_default: bool) -> str:
    """Returns the build's folder."""
    dataset = config.dataset or registry.recognised(list_files(source))
    builder = registry.builder_class(dataset)(
        source=source,
        fps=config.fps,
        phases=config.phases,
        label_fps=config.label_fps,
        data_dir=config.data_dir,
    )
    for message in builder.notes:
        note(message)
    builder.download_and_prepare(as_default=as_default)
    return builder.data_dir
