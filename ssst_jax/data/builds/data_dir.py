"""Where builds lie in a TFDS data folder, and which is each data set's default."""

import os
from collections.abc import Iterable

from etils import epath

from ssst_jax.data.builds.checksums import Damaged, read_object
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import write_json

TFDS_VERSION = "1.0.0"  # Of the examples' features.
SOURCE_CACHE, FEATURE_CACHE = "source_cache", "feature_cache"
TFRECORD_MARK = "_tfrecord"  # Ends the config name of a build's copy for TensorFlow.


def data_root(data_dir: str | os.PathLike[str] | None) -> epath.Path:
    """The TFDS data folder: `data_dir`, else `$TFDS_DATA_DIR`, else `~/tensorflow_datasets`."""
    return epath.Path(
        data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    ).expanduser()


def build_folder(root: epath.Path, dataset: str, config_name: str) -> epath.Path:
    return root / dataset / config_name / TFDS_VERSION


def default_pointer(root: epath.Path, dataset: str, rate: str | None = None) -> epath.Path:
    """Where TFDS looks for the config that a data set's bare name opens.

    A `rate`, such as `fps2`, has its own last build.
    """
    return root / dataset / ".config" / f"{rate or 'metadata'}.json"


def default_config(root: epath.Path, dataset: str, rate: str | None = None) -> str | None:
    """The default build's name, even where the pointer names its TFRecord copy."""
    pointer = default_pointer(root, dataset, rate)
    if not pointer.exists():
        return None
    name = read_object(pointer).get("default_config_name")
    if not (isinstance(name, str) and name.isprintable()):
        raise Damaged(pointer)
    return name.removesuffix(TFRECORD_MARK)


def make_default(root: epath.Path, dataset: str, config_name: str) -> None:
    for rate in (config_name.partition("_")[0], None):
        write_json(default_pointer(root, dataset, rate), {"default_config_name": config_name})


def last_build(root: epath.Path, datasets: Iterable[str], fps: float | None = None) -> epath.Path:
    """The default build of the only one of `datasets` that has been prepared.

    With `fps`, the last at that rate, if there is one.
    """
    found = [name for name in datasets if default_pointer(root, name).exists()]
    if not found:
        raise UserError(f"{root}: no data set is prepared here. Give --source, or --data_dir.")
    if len(found) > 1:
        raise UserError(f"{root} holds {some(found)}. Choose one with --dataset.")
    (dataset,) = found
    at_rate = default_config(root, dataset, f"fps{fps:g}") if fps else None
    folder = build_folder(root, dataset, str(at_rate or default_config(root, dataset)))
    if not folder.exists():
        raise Damaged(default_pointer(root, dataset), f"it names {folder}, which is not there")
    return folder
