"""Reads a prepared TFDS data set."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from etils import epath

from ssst_jax.data.builds import data_dir, frame_files, shards
from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.data.builds.manifest import Manifest, Shard
from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import located, on_bucket, resolved
from ssst_jax.runtime.progress import note
from ssst_jax.video.preprocess import decode_frame


class PreparedData:
    """One build of a data set, in its `<name>/<config>/<version>` folder.

    A shard that proves damaged is written again from the frame cache. If that lacks the frames,
    `prepare_again` is called to restore them from the source.
    """

    def __init__(
        self, folder: epath.PathLike, prepare_again: Callable[[], object] | None = None
    ) -> None:
        folder = located(folder)
        if not _is_build(folder):
            raise UserError(f"{folder}: no prepared data set here. Prepare it again with --source.")
        self.folder = resolved(folder)
        self._prepare_again = prepare_again
        stored = Manifest.load(self.folder)
        if path := stored.damaged_info(self.folder):
            note(str(Damaged(path, "it is damaged or missing, so only ssst can read this build")))
        self.task = stored.task
        self._shards = collections.defaultdict(list)
        for shard in stored.shards:
            self._shards[shard.entry.name].append(shard)
        # Builds in one data folder share features. A build that was copied out keeps its own.
        self._root = _data_root(self.folder)
        cache = str((self._root or self.folder) / data_dir.FEATURE_CACHE)
        self.operations: list[Operation] = []
        for entry in stored.entries:
            jpegs = functools.partial(self._jpegs, entry.name)
            identity = entry.name, entry.labels.copy(), entry.digest
            details = entry.group, entry.points, entry.surgeon
            lag = entry.keyframe_lag
            self.operations.append(
                Operation(*identity, jpegs, entry.split, cache, *details, keyframe_lag=lag)
            )

    def frame(self, operation: Operation, index: int, size: int) -> np.ndarray:
        """One sample of a recording: uint8 [size, size, 3]."""
        return decode_frame(next(self._jpegs(operation.name, index)), size)

    def shard_jpegs(self, shard: Shard) -> Iterator[bytes]:
        jpegs = self._jpegs(shard.entry.name, shard.samples.start)
        return itertools.islice(jpegs, len(shard.samples))

    def _jpegs(self, name: str, index: int = 0) -> Iterator[bytes]:
        """A recording's frames from `index` on."""
        for shard in self._shards[name]:
            if index not in shard.samples:
                continue
            path = self.folder / shard.filename
            try:
                for jpeg in shards.read(path, shard, index):
                    yield jpeg
                    index += 1
            except Damaged:
                if not self._mend(shard):
                    raise
                yield from shards.read(path, shard, index)
                index = shard.samples.stop

    def _mend(self, shard: Shard) -> bool:
        """Tries to write a shard again."""
        # With no checksums, the damage may be in the labels that the shard was compared with.
        if not shard.entry.checksums or self._root is None or on_bucket(self._root):
            return False
        cached = frame_files.FrameFile(Path(self._root), shard.entry.digest)
        if not cached.holds(shard.samples):
            with contextlib.suppress(OSError):
                cached.path.parent.mkdir(exist_ok=True)
                cached.request.touch()
            if self._prepare_again:
                self._prepare_again()
            if not cached.holds(shard.samples):
                return False
        try:
            shards.write(self.folder, shard, cached.read(shard.samples))
        except OSError:  # The data folder may be read-only.
            return False
        note(f"{self.folder / shard.filename} was damaged or missing, and has been written again.")
        return True

    def summary(self) -> str:
        """A line per recording: its split, length, labelled share and phases."""
        width = max(len(operation.name) for operation in self.operations)
        lines = [f"{'':{width}}  split        length  labelled  phases"]
        for operation in self.operations:
            share = np.mean(operation.labels != UNLABELLED)
            minutes, seconds = divmod(round(len(operation.labels) / self.task.fps), 60)
            ids = dict.fromkeys(operation.annotations.tolist())
            phases = " ".join(str(phase) for phase in ids if phase != UNLABELLED)
            points = f" (points: {len(operation.points)})" if operation.points else ""
            lines.append(
                f"{operation.name:{width}}  {operation.split:10}  {minutes:4}:{seconds:02}  "
                f"{share:8.0%}  {phases}{points}".rstrip()
            )
        legend = ", ".join(f"{index} {name}" for index, name in enumerate(self.task.phases))
        return "\n".join([*lines, f"Phases: {legend or 'none'}", f"Prepared in {self.folder}"])


def find(config: DataConfig, datasets: Iterable[str] = ()) -> PreparedData:
    """Opens the build that `config.data_dir` is, or the last one prepared in it.

    The last build is sought for `config.dataset`, or else among `datasets`.
    """
    root = located(data_dir.data_root(config.data_dir))
    wanted = [config.dataset] if config.dataset else datasets
    data = PreparedData(root if _is_build(root) else data_dir.last_build(root, wanted))
    if config.fps not in (None, data.task.fps) or config.phases not in (None, data.task.phases):
        raise UserError(
            f"{data.folder} was prepared at {data.task.fps:g} fps, with the phases "
            f"{some(data.task.phases)}. Give --source to prepare it another way."
        )
    if config.keyframes not in (None, keyframes := data.task.preprocessing.keyframes):
        raise UserError(
            f"{data.folder} was prepared {'with' if keyframes else 'without'} --keyframes. "
            "Give --source to prepare it another way."
        )
    for flag in ("label_fps", "image_fps", "tier", "labels"):
        if getattr(config, flag):
            raise UserError(f"--{flag} takes effect while preparing. Give --source with it.")
    return data


def _is_build(folder: epath.Path) -> bool:
    """Whether the folder is a TFDS build, even if it has lost a file."""
    return any((folder / name).exists() for name in ("dataset_info.json", "features.json"))


def _data_root(folder: epath.Path) -> epath.Path | None:
    """The data folder that a build was prepared in, if it still lies there."""
    root = folder.parent.parent.parent
    if on_bucket(folder) and len(root.parts) < 3:  # Above its own bucket: ("/", "gs").
        return None
    caches = frame_files.FOLDER, data_dir.SOURCE_CACHE
    return root if any((root / name).exists() for name in caches) else None
