"""Decodes each recording once, into one file of prepared frames that later builds reuse."""

import concurrent.futures
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ssst_datasets.source_cache import Decoded, OnRead, SourceCache, stamps
from ssst_jax.data.builds import frame_files
from ssst_jax.data.builds.frame_files import FrameFile
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.runtime.progress import progress
from ssst_jax.runtime.threads import cores
from ssst_jax.video.preprocess import Preprocessing


class FrameCache:
    """The frames of one source's recordings. Whoever decodes holds `scratch`'s lock."""

    def __init__(
        self, root: Path, fps: float, label_fps: float | None, preprocessing: Preprocessing
    ) -> None:
        self.root, self.folder = root, root / frame_files.FOLDER
        self.scratch = self.folder  # Holds unfinished files.
        self.fps, self.label_fps, self.preprocessing = fps, label_fps, preprocessing
        self.decoded: dict[str, Decoded] = {}  # By name, for the recordings found so far.
        self._sources = SourceCache(root, fps, label_fps, preprocessing)
        self._written: set[str] = set()  # Those decoded just now.

    def look_up(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Adds to `decoded` the recordings that were decoded before, and returns the others."""
        unknown = [recording for recording in recordings if recording.name not in self.decoded]
        with progress("check", "B", unit_scale=True, delay=2) as bar:
            for recording in unknown:
                if decoded := self._sources.find(recording, bar.update):
                    self.decoded[recording.name] = decoded
        return [recording for recording in unknown if recording.name not in self.decoded]

    def file(self, recording: Recording) -> FrameFile:
        return FrameFile(self.root, self.decoded[recording.name].frames.digest)

    def files(self, recording: Recording) -> list[Path]:
        """All that another data folder needs of a decoded recording. Its frames come first."""
        frames = self.file(recording).path
        return list(map(Path, [frames, *self._sources.files(recording)])) if frames.exists() else []

    def holds(self, recording: Recording, indices: Iterable[int]) -> bool:
        """Whether these frames can be read. What was just written is not read back."""
        return recording.name in self._written or self.file(recording).holds(indices)

    def decode(self, recordings: Sequence[Recording]) -> None:
        """Decodes recordings one per core, largest first. Links to one video count once."""
        keys = [(stamps(r), tuple(r.frame_numbers)) for r in recordings]
        distinct = dict(zip(keys, recordings, strict=True))
        stored = _on_every_core(self._store, list(distinct.values()))
        for key, recording in zip(keys, recordings, strict=True):
            self.decoded[recording.name] = stored[distinct[key].name]
            self._written.add(recording.name)

    def decode_one(self, recording: Recording, on_read: OnRead) -> None:
        """On every core, with no bar. `on_read` may raise, to give up."""
        self.decoded[recording.name] = self._store(recording, cores(), on_read)

    def _store(self, recording: Recording, threads: int, on_read: OnRead) -> Decoded:
        """Writes the recording's file whole, or not at all."""
        with tempfile.TemporaryDirectory(dir=self.scratch, suffix=".tmp") as scratch:
            player = Player(recording, self.label_fps, Path(scratch), threads, on_read)
            unfinished = Path(scratch, "frames.zip")
            frames = frame_files.write(unfinished, player.prepared(self.fps, self.preprocessing))
            decoded = Decoded(frames, player.clock)
            # Hashing comes last, so that a file that is no video is refused without being read.
            self._sources.add(recording, decoded, lambda _: on_read(0))
            unfinished.replace(FrameFile(self.root, frames.digest).path)
        return decoded


def _on_every_core(
    store: Callable[[Recording, int, OnRead], Decoded], recordings: Sequence[Recording]
) -> dict[str, Decoded]:
    """Gives what `store` makes of each recording, by name. The first error stops them all."""
    if not recordings:
        return {}
    sizes = {r.name: r.size for r in recordings}
    workers, queue = cores(), sorted(recordings, key=lambda r: sizes[r.name], reverse=True)
    # The last to start take more than their share, so that no core idles as others finish.
    last = {recording.name for recording in queue[-workers:]}
    share = min(workers, 2 * workers // len(last))
    stop = threading.Event()
    with (
        progress("decode", "B", total=sum(sizes.values()), unit_scale=True) as bar,
        concurrent.futures.ThreadPoolExecutor(workers) as pool,
    ):

        def on_read(size: int) -> None:
            if stop.is_set():
                raise concurrent.futures.CancelledError
            with bar.get_lock():
                bar.update(size)

        jobs = {
            r.name: pool.submit(store, r, share if r.name in last else 1, on_read) for r in queue
        }
        try:
            for job in concurrent.futures.as_completed(jobs.values()):
                job.result()
            bar.update(bar.total - bar.n)  # The containers' own bytes.
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return {name: job.result() for name, job in jobs.items()}
