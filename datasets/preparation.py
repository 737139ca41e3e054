"""The steps from a source's recordings to a finished build, each taken only if it is needed."""

import collections
import contextlib
import errno
from collections.abc import Callable, Sequence
from pathlib import Path

from etils import epath

from ssst_datasets import leftovers
from ssst_datasets.builds import CONFIG_NAME, Build
from ssst_datasets.frame_cache import FrameCache
from ssst_datasets.source_cache import Decoded
from ssst_jax.data.builds import data_dir
from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.data.builds.manifest import Entry, Manifest
from ssst_jax.data.operation import Task
from ssst_jax.data.sources.labelling import SourceLabels
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.intervals import runs
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Preparation:
    """One source, on its way into a data folder."""

    def __init__(
        self, dataset: str, recordings: Sequence[Recording], labels: SourceLabels, cache: FrameCache
    ) -> None:
        self.task = Task(labels.phases, cache.fps, labels.order_known, cache.preprocessing)
        self._dataset, self.recordings, self.labels = dataset, recordings, labels
        self.cache, self._root = cache, cache.root
        self._entries: dict[tuple[str, Decoded], Entry] = {}

    def finished(self) -> str | None:
        """The build's config name, if it is there and whole."""
        if self.cache.look_up(self.recordings):
            return None
        build = self._build()
        return build.plan.config_name if build.is_whole() else None

    def run(self, write_info: Callable[[Path, Manifest], None], as_default: bool) -> str:
        """Returns the build's config name. With nothing to do, takes no lock and writes nothing."""
        default = self._default() if as_default else None
        name = self.finished()
        if name and (name == default or not as_default) and not self._requested():
            if leftovers.find(self._root, self._dataset):
                # If the lock is taken, they are a running process's.
                with contextlib.suppress(UserError, OSError), locks.exclusive(self.cache.folder):
                    leftovers.clear(self._root, self._dataset)
            return name
        try:
            # Every process of a cluster job comes here. One builds, and the rest find it done.
            with locks.exclusive(self.cache.folder, wait=True):
                leftovers.clear(self._root, self._dataset)
                self.cache.decode(self.cache.look_up(self.recordings))
                self._restore_requested()
                name = self.finished() or self._write(write_info)
                if as_default:
                    data_dir.make_default(epath.Path(self._root), self._dataset, name)
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            raise UserError(
                f"{error.filename or self._root}: {error.strerror}. Make room, or choose another "
                "--data_dir. The videos that are already decoded are kept."
            ) from error
        return name

    def _build(self) -> Build:
        entries = [self._entry(recording) for recording in self.recordings]
        return Build(self._root, Manifest.plan(self._dataset, self.task, entries))

    def _entry(self, recording: Recording) -> Entry:
        decoded = self.cache.decoded[name := recording.name]
        if (name, decoded) not in self._entries:
            frames = decoded.frames
            sampling = recording, decoded.clock, frames.samples, self.task.fps
            ids, points = self.labels.ids(*sampling), self.labels.points(*sampling)
            lengths = [[phase, end - start] for start, end, phase in runs(ids)]
            self._entries[name, decoded] = Entry(
                name,
                recording.split,
                frames.digest,
                lengths,
                recording.group,
                frames.checksums,
                points,
                recording.surgeon,
                decoded.clock.keyframe_lag,
            )
        return self._entries[name, decoded]

    def _write(self, write_info: Callable[[Path, Manifest], None]) -> str:
        build = self._build()
        existing = build.existing_shards()
        needed: dict[str, list[int]] = collections.defaultdict(list)  # Samples, by recording.
        for shard in build.plan.shards:
            if shard.filename not in existing:
                needed[shard.entry.name].extend(shard.samples)
        users = (recording for recording in self.recordings if recording.name in needed)
        if lost := [r for r in users if not self.cache.holds(r, needed[r.name])]:
            self.cache.decode(lost)
            build = self._build()  # Another FFmpeg may give other frames.
            existing = build.existing_shards()
        damaged = build.folder.exists()
        build.write(existing, write_info)
        if damaged:
            note(f"{build.folder} had damaged or missing files, which have been written again.")
        return build.plan.config_name

    def _requested(self) -> list[Recording]:
        """The recordings whose cached frames a reader needed, to mend a shard, and did not find."""
        return [r for r in self.recordings if self.cache.file(r).request.exists()]

    def _restore_requested(self) -> None:
        files = {recording: self.cache.file(recording) for recording in self._requested()}
        counts = {r: self.cache.decoded[r.name].frames.samples for r in files}
        self.cache.decode([r for r, file in files.items() if not file.holds(range(counts[r]))])
        for file in files.values():
            file.request.unlink(missing_ok=True)

    def _default(self) -> str | None:
        """The default config's name. Another program's data set of this name is left alone."""
        try:
            name = data_dir.default_config(epath.Path(self._root), self._dataset)
        except Damaged:
            return None
        folder = self._root / self._dataset
        if (
            name
            and not CONFIG_NAME.fullmatch(name)
            and any((folder / name).glob("*/features.json"))
        ):
            raise UserError(
                f"{folder} is a data set that ssst did not prepare. Choose another --data_dir."
            )
        return name
