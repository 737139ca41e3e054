"""The half of a builder that shows a build to TFDS: its features, its splits and its files."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder

from ssst_datasets import tfrecords
from ssst_jax.data.builds.data_dir import TFDS_VERSION, TFRECORD_MARK, build_folder
from ssst_jax.data.builds.manifest import Manifest
from ssst_jax.data.operation import Task
from ssst_jax.runtime.errors import UserError

ARRAY_RECORD = tfds.core.FileFormat.ARRAY_RECORD  # TFDS reads it at random, without TensorFlow.
TFRECORD = tfds.core.FileFormat.TFRECORD
UNPREPARED = "unprepared"

type FileFormat = str | tfds.core.FileFormat | None


def wants_tfrecord(file_format: FileFormat) -> bool:
    name = getattr(file_format, "value", file_format)
    if name not in (None, ARRAY_RECORD.value, TFRECORD.value):
        raise UserError(f"file_format={name} is not written. Give array_record or tfrecord.")
    return name == TFRECORD.value


class BuildReader(FileReaderBuilder):
    """Frames of operations, each with its video, time and phase.

    The config's name is a fingerprint of the frames and labels. Until a source has been prepared,
    that is unknown, and the name is `unprepared`.
    """

    VERSION = tfds.core.Version(TFDS_VERSION)
    DESCRIPTION: ClassVar[str]
    HOMEPAGE: ClassVar[str | None] = None
    CITATION: ClassVar[str | None] = None
    LICENSE: ClassVar[str | None] = None
    code_path = epath.Path(__file__)  # TFDS cannot work this out in a namespace package.

    _root: epath.Path  # The TFDS data folder.

    @functools.cached_property
    def info(self) -> tfds.core.DatasetInfo:
        """TFDS's own is cached for good, but preparing may change the phases and the config."""
        return self._info()

    def is_prepared(self) -> bool:
        return self.builder_config.name != UNPREPARED and self.data_path.exists()

    @property
    def _build(self) -> epath.Path:
        """The folder of the ArrayRecord build that is open, itself or through its copy."""
        name = self.builder_config.name.removesuffix(TFRECORD_MARK)
        return build_folder(self._root, self.name, name)

    def _open(self, task: Task, config_name: str, version: Any = None) -> None:
        """Starts TFDS's part of the builder afresh, on this config's folder."""
        self._task = task
        for cached in ("info", "_example_specs"):
            self.__dict__.pop(cached, None)
        file_format = TFRECORD if config_name.endswith(TFRECORD_MARK) else ARRAY_RECORD
        config = tfds.core.BuilderConfig(name=config_name)
        super().__init__(
            data_dir=self._root, config=config, version=version, file_format=file_format
        )

    def _open_tfrecords(self) -> None:
        """Turns to the open build's TFRecord copy, and writes that if need be."""
        tfrecords.copy(self._build, functools.partial(self._write_info, file_format=TFRECORD))
        self._open(self._task, tfrecords.copy_folder(self._build).parent.name)

    def _as_dataset(self, *arguments: Any, **options: Any) -> Any:
        """`tf.data` cannot read ArrayRecord, and `tfds.load` tells no builder its `file_format`."""
        self._open_tfrecords()
        return super()._as_dataset(*arguments, **options)

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        """TFDS would warn of a config that the class does not list."""
        return builder_config

    def _info(self) -> tfds.core.DatasetInfo:
        size = self._task.preprocessing.size
        features = {
            "image": tfds.features.Image(shape=(size, size, 3), encoding_format="jpeg"),
            "video": tfds.features.Text(),
            "seconds": tfds.features.Scalar(np.float32),
            "phase": tfds.features.ClassLabel(names=self._task.phases, doc="-1 where unlabelled"),
        }
        is_copy = self.builder_config.name.endswith(TFRECORD_MARK)
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "phase"),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.LICENSE,
            disable_shuffling=True,
            alternative_file_formats=[ARRAY_RECORD] if is_copy else None,
        )

    def _write_info(
        self, folder: Path, manifest: Manifest, file_format: tfds.core.FileFormat = ARRAY_RECORD
    ) -> None:
        """Writes the files that tell TFDS about a build's features and shards."""
        info, is_copy = self._info(), file_format == TFRECORD
        info.as_proto.config_name = manifest.config_name + TFRECORD_MARK * is_copy
        info.as_proto.alternative_file_formats[:] = [ARRAY_RECORD.value] * is_copy
        info.set_file_format(file_format)
        splits = []
        for split, lengths in manifest.shard_lengths.items():
            names = (shard.filename for shard in manifest.shards if shard.entry.split == split)
            size = sum((folder / name).stat().st_size for name in names)
            splits.append(tfds.core.SplitInfo(split, lengths, size))
        info.set_splits(tfds.core.SplitDict(splits))
        info.write_to_directory(folder)
