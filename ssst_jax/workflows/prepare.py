"""Gets the data that a command was given."""

import functools

from ssst_datasets import registry
from ssst_jax.data.builds import prepared
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources.listing import list_files
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import corrections


def prepare(config: DataConfig, as_default: bool = True) -> prepared.PreparedData:
    """Prepares `config.source`. With no source, opens the last that was prepared `as_default`."""
    if config.source is None:  # No builder is imported, since training hosts may lack PyAV.
        return prepared.find(config, registry.BUILDERS)
    files = list_files(config.source)
    build = functools.partial(_build, config.dataset or registry.recognised(files), config)
    data = prepared.PreparedData(build(as_default), functools.partial(build, as_default=False))
    corrections.note_unused(files, (op.name for op in data.operations if not op.annotated))
    return data


def _build(dataset: str, config: DataConfig, as_default: bool) -> str:
    """Returns the build's folder."""
    builder = registry.builder_class(dataset)(
        source=config.source,
        fps=config.fps,
        phases=config.phases,
        label_fps=config.label_fps,
        data_dir=config.data_dir,
    )
    for message in builder.notes:
        note(message)
    builder.download_and_prepare(as_default=as_default)
    return builder.data_dir
