"""Gets the data that a command was given."""

import functools
from typing import TYPE_CHECKING

from ssst_datasets import archives, registry
from ssst_jax.data.builds import prepared
from ssst_jax.data.builds.data_dir import data_root
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime import processes
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import corrections

if TYPE_CHECKING:
    from ssst_datasets.base import PhaseBuilder


def prepare(config: DataConfig, as_default: bool = True) -> prepared.PreparedData:
    """Prepares `config.source`. With no source, opens the last that was prepared `as_default`.

    The processes of a job divide the decoding, and each gets the whole data set.
    """
    if config.source is None:  # No builder is imported, since training hosts may lack PyAV.
        with processes.apart():
            return prepared.find(config, registry.BUILDERS)
    from ssst_datasets.sharing import decode_together

    with processes.apart():
        files = archives.list_source(config.source, data_root(config.data_dir))
        made = builder(dataset := config.dataset or registry.recognised(files), config)
    for message in made.notes:
        note(message)
    if made.preparation:
        decode_together(made.preparation.cache, made.preparation.recordings)
    with processes.apart():
        made.download_and_prepare(as_default=as_default)
        data = prepared.PreparedData(made.data_dir, functools.partial(_mend, dataset, config))
    corrections.note_unused(files, (op.name for op in data.operations if not op.annotated))
    return data


def _mend(dataset: str, config: DataConfig) -> None:
    builder(dataset, config).download_and_prepare(as_default=False)


def builder(dataset: str, config: DataConfig) -> PhaseBuilder:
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
        keyframes=config.keyframes,
    )
