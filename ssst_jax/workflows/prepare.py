"""Gets the data that a command was given."""

from ssst_jax.data import prepared
from ssst_jax.data.config import DataConfig


def prepare(config: DataConfig, as_default: bool = True) -> prepared.PreparedData:
    """Prepares `config.source`. With no source, opens the last that was prepared `as_default`."""
    if config.source is None:
        return prepared.find(config)
    from ssst_datasets.registry import build  # Training hosts may lack PyAV.

    return build(config.source, config, as_default)
