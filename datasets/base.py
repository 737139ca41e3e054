"""The TFDS builder that every layout shares."""

import abc
import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from ssst_datasets.frame_cache import FrameCache
from ssst_jax.data import prepared
from ssst_jax.data.config import DataConfig
from ssst_jax.data.labelling import SourceLabels
from ssst_jax.data.recordings import Recording
from ssst_jax.data.source import SourceFile, list_files
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.video.decoding import check_fps
from ssst_jax.video.preprocess import Preprocessing

_SHARD_FRAMES = 4096  # TFDS holds a shard in memory while it writes it.

Examples = Iterator[tuple[str, dict[str, Any]]]


class PhaseBuilder(tfds.core.ShardBasedBuilder):
    """Frames of operations, each with its video, time and phase.

    A TFDS build never changes, so the config's name is a fingerprint of the source files
    and the settings. `ShardBasedBuilder` is the one base that needs no TensorFlow.
    """

    VERSION = tfds.core.Version(f"{prepared.FORMAT_VERSION}.0.0")
    DESCRIPTION: ClassVar[str]
    HOMEPAGE: ClassVar[str | None] = None
    CITATION: ClassVar[str | None] = None
    LICENSE: ClassVar[str | None] = None
    PHASES: ClassVar[Phases | None] = None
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
            fps: Samples per second. By default 1, or with no source the last build's.
            phases: The phases' names in order. By default, what the layout or labels give.
            label_fps: How fast frame numbers count. By default, at the video's own rate.
            data_dir: The TFDS data folder.
        """
        check_fps(rate := 1.0 if fps is None else float(fps))
        root = prepared.data_root(data_dir)
        self.notes: list[str] = []
        self._cache = FrameCache(Path(root / "frame_cache"), rate, label_fps, Preprocessing())
        if source is None and prepared.default_build(root, self.name):
            asked = fps, tuple(phases) if phases else None, label_fps
            build = prepared.find(DataConfig(None, self.name, root, *asked))
            self._phases, name = build.task.phases, build.folder.parent.name
        else:
            if on_bucket(root):
                raise UserError(f"{root}: prepare into a local --data_dir, and copy that here.")
            self._read_source(Path(source or root / "downloads" / "manual"), Path(root), phases)
            name = f"fps{rate:g}_{self._fingerprint()}"
        config = tfds.core.BuilderConfig(name=name)
        super().__init__(data_dir=root, config=config, file_format="array_record")
        # What TFDS pickles a builder as.
        arguments = {"fps": fps, "phases": phases, "label_fps": label_fps, "data_dir": root}
        self._original_state = {"source": source, **arguments}

    def _read_source(self, source: Path, root: Path, phases: Sequence[str] | None) -> None:
        if not source.exists():
            raise UserError(f"{source} does not exist. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        if root.resolve().is_relative_to(source.resolve()):
            raise UserError(f"{root} is inside the source, {source}. Choose another --data_dir.")
        self._recordings = self._find_recordings(source, list_files(source))
        given = tuple(phases) if phases else self.PHASES
        self._labels = SourceLabels(self._recordings, given, self._cache.label_fps)
        self._phases = self._labels.phases

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether a source with these files is this data set, when `--dataset` is not given."""
        return False

    @abc.abstractmethod
    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        """The layout's recordings. May add to `self.notes`."""

    def download_and_prepare(self, *, as_default: bool = True, **options: Any) -> None:
        """Builds the data set if need be. With `as_default`, its bare name then opens it."""
        is_default = prepared.default_build(self.data_dir_root, self.name) == self.data_path
        if self.is_prepared() and (is_default or not as_default):
            return
        # Every process of a cluster job comes here. One builds, and the rest find it done.
        with locks.exclusive(self._cache.folder, wait=True):
            super().download_and_prepare(**options)
            if as_default:
                prepared.make_default(self.data_path)

    def _log_download_bytes(self) -> None:
        """TFDS would print to standard output, which is kept for results."""

    _log_download_done = _log_download_bytes

    def _fingerprint(self) -> str:
        recordings = [
            (r.name, r.split, r.group, self._cache.key(r), r.labels and r.labels.stamp)
            for r in self._recordings
        ]
        identity = (recordings, self._phases, self._labels.order_known, self._cache.label_fps)
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]

    def _info(self) -> tfds.core.DatasetInfo:
        size = self._cache.preprocessing.size
        features = {
            "image": tfds.features.Image(shape=(size, size, 3), encoding_format="jpeg"),
            "video": tfds.features.Text(),
            "seconds": tfds.features.Scalar(np.float32),
            "phase": tfds.features.ClassLabel(names=self._phases, doc="-1 where unlabelled"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "phase"),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.LICENSE,
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _shard_iterators_per_split(
        self, dl_manager: tfds.download.DownloadManager
    ) -> dict[str, list[Callable[[], Examples]]]:
        self._cache.fill(self._recordings)
        shards: dict[str, list[Callable[[], Examples]]] = {}
        entries = []
        for recording in self._recordings:
            decoded = self._cache.decoded(recording)
            ids = self._labels.ids(recording, decoded.clock, decoded.samples, self._cache.fps)
            for first in range(0, len(ids), _SHARD_FRAMES):
                indices = range(len(ids))[first : first + _SHARD_FRAMES]
                shard = functools.partial(self._examples, recording, indices, ids)
                shards.setdefault(recording.split, []).append(shard)
            entries.append(
                {
                    "name": recording.name,
                    "split": recording.split,
                    "group": recording.group,
                    "digest": decoded.digest,
                    "runs": [[phase, end - start] for start, end, phase in runs(ids)],
                }
            )
        self.info.metadata.update(
            format_version=prepared.FORMAT_VERSION,
            fps=self._cache.fps,
            phases=self._phases,
            order_known=self._labels.order_known,
            preprocessing=dataclasses.asdict(self._cache.preprocessing),
            recordings=entries,
        )
        return shards

    def _examples(self, recording: Recording, indices: range, ids: np.ndarray) -> Examples:
        for index, jpeg in zip(indices, self._cache.frames(recording, indices), strict=True):
            seconds, phase = index / self._cache.fps, int(ids[index])
            example = {"image": jpeg, "video": recording.name, "seconds": seconds, "phase": phase}
            yield f"{recording.name}/{index}", example
