"""The TFDS builder that every layout shares."""

import abc
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from ssst_datasets import archives, tfrecords
from ssst_datasets.frame_cache import FrameCache
from ssst_datasets.preparation import Preparation
from ssst_datasets.reader import UNPREPARED, BuildReader, FileFormat, wants_tfrecord
from ssst_jax.data.builds import data_dir as data_dirs
from ssst_jax.data.builds import prepared
from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.data.builds.manifest import Manifest
from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Task
from ssst_jax.data.sources import label_folder
from ssst_jax.data.sources.labelling import SourceLabels
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.video.decoding import check_fps
from ssst_jax.video.preprocess import Preprocessing

_CONFIG = re.compile(
    r"default|fps(?P<fps>\d+(\.\d+)?)(?P<build>_[0-9a-f]{12})?"
    rf"(?P<copy>{data_dirs.TFRECORD_MARK})?"
)


class PhaseBuilder(BuildReader):
    """Prepares a source whose layout a subclass describes."""

    # TFDS's command takes a config only from a builder that lists some, and builds all by default.
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name="default")]
    PHASES: ClassVar[Phases | None] = None
    FPS: ClassVar[float] = 1.0  # Samples per second, by default.
    LABEL_FPS: ClassVar[float | None] = None  # Of frame numbers, if not the video's own rate.
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Give `source`: the data set's folder or archive."

    def __init__(
        self,
        *,
        source: str | os.PathLike[str] | None = None,
        fps: float | None = None,
        phases: Sequence[str] | None = None,
        label_fps: float | None = None,
        image_fps: float | None = None,
        tier: str | None = None,
        labels: str | os.PathLike[str] | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        config: str | tfds.core.BuilderConfig | None = None,
        version: str | tfds.core.Version | None = None,
        file_format: FileFormat = None,
        keyframes: bool | None = None,
    ) -> None:
        """Finds the recordings and reads their labels. Decodes nothing yet.

        Args:
            source: A folder or archive. With none, the builder opens the last build in
                `data_dir`, or else waits for `download_and_prepare` to give it a `manual_dir`.
            fps: Samples per second. By default `FPS`, or with no source the last build's.
            phases: The phases' names in order. By default, what the layout or labels give.
            label_fps: How fast frame numbers count. By default, at the video's own rate.
            image_fps: How fast images' numbers count. By default, as frame numbers do.
            tier: Which tier, track, rater or level to read, where label files hold several.
            labels: A folder of label files, named after recordings, in place of the source's.
            data_dir: The TFDS data folder.
            config: A rate such as `fps2`, or one build's whole name.
            version: As TFDS takes it. There is one version.
            file_format: `array_record`, the default, or `tfrecord` for `tf.data`.
            keyframes: Whether each sample is the latest keyframe, so that nothing else is decoded.
        """
        self._arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        self._root = data_dirs.data_root(data_dir)
        named = self._parse_config(config, fps)
        fps = float(named["fps"]) if named["fps"] and not named["build"] else fps
        check_fps(rate := self.FPS if fps is None else float(fps))
        given = tuple(phases) if phases else None
        reading = label_fps, image_fps, tier, Path(labels).expanduser() if labels else None
        self._settings = DataConfig(
            None, self.name, self._root, fps, given, *reading, keyframes=keyframes
        )
        self._tfrecord = wants_tfrecord(file_format) or bool(named["copy"])
        self.preparation: Preparation | None = None
        self._not_opened: UserError | None = None  # Why an earlier build would not do.
        self.notes: list[str] = []
        task, name = Task(given or self.PHASES or (), rate), None
        if named["build"]:
            task, name = self._earlier(named[0].removesuffix(data_dirs.TFRECORD_MARK))
        elif source is not None:
            self.preparation = self._read_source(Path(source).expanduser())
            task, name = self.preparation.task, self.preparation.finished()
        elif data_dirs.default_pointer(self._root, self.name).exists():
            try:
                task, name = self._earlier(None)
            except UserError as error:
                self._not_opened = error
        self._open(task, name or UNPREPARED, version)
        if name and self._tfrecord and tfrecords.is_copied(self._build):
            self._open_tfrecords()

    def __getstate__(self) -> dict[str, Any]:
        """TFDS unpickles a builder by calling it with these."""
        return {"_original_state": self._arguments | {"data_dir": self._root}}

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether a source with these files is this data set, when `--dataset` is not given."""
        return False

    @abc.abstractmethod
    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        """The layout's recordings. May add to `self.notes`."""

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        """A recording's labels, from its label file."""
        return file.read_labels(tier=self._settings.tier)

    def _listed_phases(self, labels: list[Annotations]) -> Phases | None:
        """The data set's phases in order, or None to infer them."""
        return self.PHASES

    def is_prepared(self) -> bool:
        copied = self.builder_config.name.endswith(data_dirs.TFRECORD_MARK)
        return super().is_prepared() and (copied or not self._tfrecord)

    def download_and_prepare(
        self,
        *,
        download_dir: str | os.PathLike[str] | None = None,
        download_config: tfds.download.DownloadConfig | None = None,
        file_format: FileFormat = None,
        as_default: bool = True,
        **_: Any,
    ) -> None:
        """Builds or mends the data set if need be. With `as_default`, its bare name then opens it.

        A builder with no source reads `download_config.manual_dir`, or if it has no build either,
        `<download_dir>/manual`. TFDS's other options have no effect.
        """
        self._tfrecord = wants_tfrecord(file_format) if file_format else self._tfrecord
        manual = download_config.manual_dir if download_config else None
        if self.preparation is None and (manual or not super().is_prepared()):
            source = Path(manual or Path(download_dir or self._root / "downloads") / "manual")
            if self._not_opened and not manual and not source.exists():
                raise self._not_opened
            self.preparation = self._read_source(source.expanduser())
            self._arguments |= {"source": source}
            for message in self.notes:  # TFDS is the caller, and would not show them.
                note(message)
        if self.preparation:
            self._open(self.preparation.task, UNPREPARED)
            self._open(self._task, self.preparation.run(self._write_info, as_default))
        if self._tfrecord:
            self._open_tfrecords()
            if as_default:
                data_dirs.make_default(self._root, self.name, self.builder_config.name)

    def _download_and_prepare(self, *_: Any, **__: Any) -> None:
        """TFDS's own flow names a build before it is made, and cannot share or mend shards."""
        self.download_and_prepare()

    def _own_labels(self, recording: Recording) -> Annotations | None:
        return self._read_labels(recording, recording.labels) if recording.labels else None

    def _parse_config(self, config: Any, fps: float | None) -> re.Match[str]:
        name = getattr(config, "name", config) or "default"
        if not (named := _CONFIG.fullmatch(name)):
            raise UserError(f"{self.name} has no config {name!r}. Give a rate, such as fps2.")
        if named["fps"] and fps not in (None, float(named["fps"])):
            raise UserError(f"The config {name} contradicts fps={fps}. Give one of them.")
        return named

    def _earlier(self, name: str | None) -> tuple[Task, str]:
        """The task and name of the named build, or of the last one that suits the settings."""
        if name:
            folder = data_dirs.build_folder(self._root, self.name, name)
        else:
            folder = data_dirs.last_build(self._root, [self.name], self._settings.fps)
        data = prepared.find(dataclasses.replace(self._settings, data_dir=folder))
        if path := Manifest.load(data.folder).damaged_info(data.folder):
            raise Damaged(path)
        return data.task, folder.parent.name

    def _read_source(self, source: Path) -> Preparation:
        root, settings = self._root, self._settings
        if not source.exists():
            raise UserError(f"{source} does not exist. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        if Path(root).resolve().is_relative_to(source.resolve()):
            raise UserError(f"{root} is inside the source, {source}. Choose another --data_dir.")
        recordings = self._find_recordings(source, archives.list_source(source, root))
        if settings.image_fps:
            recordings = [dataclasses.replace(r, image_fps=settings.image_fps) for r in recordings]
        names = [recording.name for recording in recordings]
        apart = label_folder.read(settings.labels, names, settings.tier) if settings.labels else {}
        read = {
            r.name: found
            for r in recordings
            if (found := apart[r.name] if r.name in apart else self._own_labels(r))
        }
        phases = settings.phases or self._listed_phases([*read.values()])
        labels = SourceLabels(read, phases, settings.label_fps, self.LABEL_FPS)
        fps = float(settings.fps or self.FPS)
        preprocessing = Preprocessing().with_keyframes(settings.keyframes)
        cache = FrameCache(Path(root), fps, settings.label_fps, preprocessing)
        return Preparation(self.name, recordings, labels, cache)
