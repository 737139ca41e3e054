"""A recording's prepared frames, from the cache that `train` uses or else from the recording."""

import contextlib
import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Self

from ssst_datasets.source_cache import Decoded, SourceCache
from ssst_jax.data.builds import frame_files
from ssst_jax.data.builds.data_dir import FEATURE_CACHE, data_root
from ssst_jax.data.builds.frame_files import FrameFile
from ssst_jax.data.operation import Task
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.threads import read_ahead
from ssst_jax.video.clock import Clock

_SAMPLES_AHEAD = 1024  # About 20 MB of JPEGs.


class Samples:
    """A context. Entering it starts to read, and any fault is raised by `jpegs` in its turn.

    Frames are patients' data, so they and their features are kept only in a `data_dir` that is
    given. Without one, the default one is read, and nothing is written.
    """

    jpegs: Iterable[bytes]  # To be read once.
    clock: Clock  # Known once they have been.
    keyframe_lag = 0.0  # Seconds, as far as they have been decoded.

    def __init__(
        self,
        recording: Recording,
        task: Task,
        data_dir: str | os.PathLike[str] | None = None,
        label_fps: float | None = None,
        keyframes: bool | None = None,
    ) -> None:
        """`keyframes` overrides the task's sampling."""
        self.recording, self._fps, self._label_fps = recording, task.fps, label_fps
        self._settings = task.preprocessing.with_keyframes(keyframes)
        self._root, self.keeps = data_root(data_dir), bool(data_dir)
        self._sources = SourceCache(self._root, task.fps, label_fps, self._settings, self.keeps)
        self.feature_cache = str(self._root / FEATURE_CACHE)
        self.digest: str | None = None  # Of the frames, once the cache knows them.
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if known := self._known():
            self.digest = known.frames.digest
        self.jpegs = self._held.enter_context(read_ahead(self._read(known), _SAMPLES_AHEAD))
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _known(self) -> Decoded | None:
        if on_bucket(self._root) and not self.keeps:  # Nobody asked for the network.
            return None
        with contextlib.suppress(UserError, OSError):  # Decoding says what is wrong with a file.
            if not any(file.has_changed() for file in self.recording.media):  # Since it was listed.
                return self._sources.find(self.recording, lambda size: None)
        return None

    def _read(self, known: Decoded | None) -> Generator[bytes]:
        if known:
            file, indices = FrameFile(self._root, known.frames.digest), range(known.frames.samples)
            if file.holds(indices):
                self.clock, self.keyframe_lag = known.clock, known.clock.keyframe_lag
                yield from file.read(indices)
                return
        if not self.keeps:
            yield from self._decoded()
            return
        # The file has no name, so even a kill leaves no frames behind, and it needs no lock.
        with tempfile.TemporaryFile() as spool:
            frames = yield from frame_files.writing(spool, self._decoded())
            try:
                self._sources.add(self.recording, Decoded(frames, self.clock), lambda size: None)
                FrameFile(self._root, frames.digest).copy_from(spool)
            except OSError as error:
                note(f"{self._root}: frames cannot be kept there ({error.strerror}).")
            self.digest = frames.digest

    def _decoded(self) -> Iterator[bytes]:
        first = self.recording.media[0]
        if not first.archive and not first.location.is_file():
            raise UserError(f"{first}: no such video file. Check the path. A pipe needs --live.")
        with tempfile.TemporaryDirectory() as scratch:
            player = Player(self.recording, self._label_fps, Path(scratch))
            for jpeg in player.prepared(self._fps, self._settings):
                self.keyframe_lag = player.lag.seconds if player.lag else 0.0
                yield jpeg
        self.clock = player.clock
        self.keyframe_lag = self.clock.keyframe_lag
