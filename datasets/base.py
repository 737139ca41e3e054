"""The TFDS builder that every layout shares."""

import abc
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder

from ssst_datasets.frame_cache import FrameCache
from ssst_datasets.preparation import Preparation
from ssst_jax.data.builds import prepared
from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.data.builds.data_dir import TFDS_VERSION, build_folder, data_root, default_pointer
from ssst_jax.data.builds.manifest import Manifest
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources.labelling import SourceLabels
from ssst_jax.data.sources.listing import SourceFile, list_files
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.video.decoding import check_fps
from ssst_jax.video.preprocess import Preprocessing

_FILE_FORMAT = "array_record"  # The one that TFDS reads at random without TensorFlow.


class PhaseBuilder(FileReaderBuilder):
    """Frames of operations, each with its video, time and phase.

    The config's name is a fingerprint of the frames and labels. Until a source has been prepared,
    that is unknown, and the name is `unprepared`.
    """

    VERSION = tfds.core.Version(TFDS_VERSION)
    DESCRIPTION: ClassVar[str]
    HOMEPAGE: ClassVar[str | None] = None
    CITATION: ClassVar[str | None] = None
    LICENSE: ClassVar[str | None] = None
    PHASES: ClassVar[Phases | None] = None
    FPS: ClassVar[float] = 1.0  # Samples per second, by default.
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Give `source`: the data set's folder or zip file."
    code_path = epath.Path(__file__)  # TFDS cannot work this out in a namespace package.

    def __init__(
        self,
        *,
        source: str | os.PathLike[str] | None = None,
        fps: float | None = None,
        phases: Sequence[str] | None = None,
        label_fps: float | None = None,
        data_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        """Finds the recordings and reads their labels. Decodes nothing yet.

        Args:
            source: A folder or zip file. With none, the builder opens the last build in
                `data_dir`, or else looks in TFDS's `<data_dir>/downloads/manual`.
            fps: Samples per second. By default `FPS`, or with no source the last build's.
            phases: The phases' names in order. By default, what the layout or labels give.
            label_fps: How fast frame numbers count. By default, at the video's own rate.
            data_dir: The TFDS data folder.
        """
        check_fps(rate := self.FPS if fps is None else float(fps))
        root, given = data_root(data_dir), tuple(phases) if phases else None
        self.notes: list[str] = []
        self._preparation: Preparation | None = None
        if source is None and default_pointer(root, self.name).exists():
            last = prepared.find(DataConfig(None, self.name, root, fps, given, label_fps))
            if path := Manifest.load(last.folder).damaged_info(last.folder):
                raise Damaged(path)
            self._task, name = last.task, last.folder.parent.name
        else:
            if on_bucket(root):
                raise UserError(f"{root}: prepare into a local --data_dir, and copy that here.")
            recordings = self._read_source(Path(source or root / "downloads/manual"), Path(root))
            read = {r.name: self._read_labels(r, r.labels) for r in recordings if r.labels}
            labels = SourceLabels(read, given or self._listed_phases([*read.values()]), label_fps)
            cache = FrameCache(Path(root), rate, label_fps, Preprocessing())
            self._preparation = Preparation(self.name, recordings, labels, cache)
            self._task, name = self._preparation.task, self._preparation.finished() or "unprepared"
        config = tfds.core.BuilderConfig(name=name)
        super().__init__(data_dir=root, config=config, file_format=_FILE_FORMAT)
        # What TFDS pickles a builder as.
        arguments = {"fps": fps, "phases": phases, "label_fps": label_fps, "data_dir": root}
        self._original_state = {"source": source, **arguments}

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether a source with these files is this data set, when `--dataset` is not given."""
        return False

    @abc.abstractmethod
    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        """The layout's recordings. May add to `self.notes`."""

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        """A recording's labels, from its label file."""
        return file.read_labels()

    def _listed_phases(self, labels: list[Annotations]) -> Phases | None:
        """The data set's phases in order, or None to infer them."""
        return self.PHASES

    def download_and_prepare(self, *, as_default: bool = True, **options: Any) -> None:
        """Builds or mends the data set if need be. With `as_default`, its bare name then opens it.

        TFDS's `options` have no effect: nothing is downloaded, and a build is never out of date.
        """
        if self._preparation is None:
            return
        name = self._preparation.run(self._write_info, as_default)
        self._builder_config = tfds.core.BuilderConfig(name=name)
        self._data_dir = os.fspath(build_folder(self.data_dir_root, self.name, name))
        self.info.as_proto.config_name = name
        self.info.read_from_directory(self.data_dir)

    def _download_and_prepare(self, *_: Any, **__: Any) -> None:
        """TFDS's own flow names a build before it is made, and cannot share or mend shards."""
        self.download_and_prepare()

    def _read_source(self, source: Path, root: Path) -> list[Recording]:
        if not source.exists():
            raise UserError(f"{source} does not exist. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        if root.resolve().is_relative_to(source.resolve()):
            raise UserError(f"{root} is inside the source, {source}. Choose another --data_dir.")
        return self._find_recordings(source, list_files(source))

    def _info(self) -> tfds.core.DatasetInfo:
        size = self._task.preprocessing.size
        features = {
            "image": tfds.features.Image(shape=(size, size, 3), encoding_format="jpeg"),
            "video": tfds.features.Text(),
            "seconds": tfds.features.Scalar(np.float32),
            "phase": tfds.features.ClassLabel(names=self._task.phases, doc="-1 where unlabelled"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "phase"),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.LICENSE,
            disable_shuffling=True,
        )

    def _write_info(self, folder: Path, manifest: Manifest) -> None:
        """Writes the files that tell TFDS about a build's features and shards."""
        info = self._info()
        info.as_proto.config_name = manifest.config_name
        info.set_file_format(_FILE_FORMAT)
        splits = []
        for split, lengths in manifest.shard_lengths.items():
            names = (shard.filename for shard in manifest.shards if shard.entry.split == split)
            size = sum(manifest.shard_sizes[name] for name in names)
            splits.append(tfds.core.SplitInfo(split, lengths, size))
        info.set_splits(tfds.core.SplitDict(splits))
        info.write_to_directory(folder)
