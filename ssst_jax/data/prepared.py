"""Reads a prepared TFDS data set."""

import collections
import functools
import json
import os
from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import write_json
from ssst_jax.video.preprocess import Preprocessing, decode_frame

FORMAT_VERSION = 1
_DEFAULT_CONFIG = ".config/metadata.json"  # Where TFDS looks for a default config.


class PreparedData:
    """One build of a data set, in its `<name>/<config>/<version>` folder."""

    def __init__(self, folder: epath.PathLike) -> None:
        folder = epath.Path(folder)
        if not (folder / "metadata.json").exists():
            raise UserError(f"{folder}: no prepared data set here. Prepare it again with --source.")
        metadata = json.loads((folder / "metadata.json").read_text())
        if metadata.get("format_version") != FORMAT_VERSION:
            raise UserError(f"{folder}: not in a format that this version reads. Upgrade ssst-jax.")
        self.folder = folder.resolve()
        self.task = Task(
            tuple(metadata["phases"]),
            metadata["fps"],
            metadata["order_known"],
            Preprocessing.from_json(metadata["preprocessing"]),
        )
        # Builds in one data folder share features. A build that was copied out keeps its own.
        root = self.folder.parent.parent.parent
        cache = (root if (root / "frame_cache").exists() else self.folder) / "feature_cache"
        self.operations: list[Operation] = []
        self._rows: dict[str, range] = {}  # Each recording's examples within its split.
        split_sizes: collections.Counter[str] = collections.Counter()
        for entry in metadata["recordings"]:
            ids, counts = np.transpose(entry["runs"])
            labels, split = np.repeat(ids, counts), entry["split"]
            self._rows[entry["name"]] = range(split_sizes[split], split_sizes[split] + len(labels))
            split_sizes[split] += len(labels)
            jpegs = functools.partial(self._jpegs, split, self._rows[entry["name"]])
            name, digest, group = entry["name"], entry["digest"], entry.get("group")
            self.operations.append(Operation(name, labels, digest, jpegs, split, str(cache), group))

    def frame(self, operation: Operation, index: int, size: int) -> np.ndarray:
        """One sample of a recording: uint8 [size, size, 3]."""
        rows = self._rows[operation.name][index : index + 1]
        return decode_frame(next(self._jpegs(operation.split, rows)), size)

    @functools.cached_property
    def _builder(self) -> tfds.core.DatasetBuilder:
        return tfds.builder_from_directory(self.folder)

    def _jpegs(self, split: str, indices: range) -> Iterator[bytes]:
        source = self._builder.as_data_source(split, decoders={"image": tfds.decode.SkipDecoding()})
        for first in range(0, len(indices), 256):
            for example in source.__getitems__(list(indices[first : first + 256])):
                yield example["image"]

    def summary(self) -> str:
        """A line per recording: its split, length, labelled share and phases."""
        width = max(len(operation.name) for operation in self.operations)
        lines = [f"{'':{width}}  split        length  labelled  phases"]
        for operation in self.operations:
            labelled = operation.labels[operation.labels != UNLABELLED]
            minutes, seconds = divmod(round(len(operation.labels) / self.task.fps), 60)
            phases = " ".join(map(str, dict.fromkeys(labelled.tolist())))
            lines.append(
                f"{operation.name:{width}}  {operation.split:10}  {minutes:4}:{seconds:02}  "
                f"{len(labelled) / len(operation.labels):8.0%}  {phases}".rstrip()
            )
        legend = ", ".join(f"{index} {name}" for index, name in enumerate(self.task.phases))
        return "\n".join([*lines, f"Phases: {legend or 'none'}", f"Prepared in {self.folder}"])


def data_root(data_dir: str | os.PathLike[str] | None) -> epath.Path:
    """The TFDS data folder: `data_dir`, else `$TFDS_DATA_DIR`, else `~/tensorflow_datasets`."""
    return epath.Path(
        data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    ).expanduser()


def make_default(folder: epath.Path) -> None:
    """Makes the build in `folder` the one that its data set's bare name opens."""
    write_json(folder.parent.parent / _DEFAULT_CONFIG, {"default_config_name": folder.parent.name})


def find(config: DataConfig, datasets: Iterable[str] = ()) -> PreparedData:
    """Opens the build that `config.data_dir` is, or the last one prepared in it.

    The last build is sought for `config.dataset`, or else among `datasets`.
    """
    root = data_root(config.data_dir)
    wanted = [config.dataset] if config.dataset else datasets
    data = PreparedData(root if (root / "dataset_info.json").exists() else _latest(root, wanted))
    if config.fps not in (None, data.task.fps) or config.phases not in (None, data.task.phases):
        raise UserError(
            f"{data.folder} was prepared at {data.task.fps:g} fps, with the phases "
            f"{some(data.task.phases)}. Give --source to prepare it another way."
        )
    if config.label_fps:
        raise UserError("--label_fps takes effect while preparing. Give --source with it.")
    return data


def default_build(root: epath.Path, dataset: str) -> epath.Path | None:
    """The folder of the data set's last build."""
    pointer = root / dataset / _DEFAULT_CONFIG
    if not pointer.exists():
        return None
    config = json.loads(pointer.read_text())["default_config_name"]
    return root / dataset / config / f"{FORMAT_VERSION}.0.0"


def _latest(root: epath.Path, wanted: Iterable[str]) -> epath.Path:
    builds = {name: folder for name in wanted if (folder := default_build(root, name))}
    if not builds:
        raise UserError(f"{root}: no data set is prepared here. Give --source, or --data_dir.")
    if len(builds) > 1:
        raise UserError(f"{root} holds {some(builds)}. Choose one with --dataset.")
    return builds.popitem()[1]
