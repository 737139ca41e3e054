"""Decodes each recording once, into one file of prepared frames that later builds reuse."""

import concurrent.futures
import dataclasses
import hashlib
import json
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ssst_jax.data.player import Player
from ssst_jax.data.recordings import Recording
from ssst_jax.runtime.progress import progress
from ssst_jax.runtime.threads import cores
from ssst_jax.video import decoding
from ssst_jax.video.clock import Clock
from ssst_jax.video.preprocess import FramePreparer, Preprocessing

FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Decoded:
    """What decoding a recording showed."""

    samples: int
    digest: str  # Of the prepared frames.
    clock: Clock


@dataclasses.dataclass(frozen=True)
class FrameCache:
    """A folder of uncompressed zip files, each with one recording's JPEGs."""

    folder: Path
    fps: float
    label_fps: float | None
    preprocessing: Preprocessing

    def key(self, recording: Recording) -> str:
        """Changes with the recording's media and the settings, but not with its labels."""
        files = [(file.size, file.stamp) for file in recording.media]
        clock = (numbers := recording.frame_numbers) and (numbers, self.label_fps)
        identity = (FORMAT_VERSION, files, self.fps, clock, dataclasses.astuple(self.preprocessing))
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]

    def decoded(self, recording: Recording) -> Decoded:
        with zipfile.ZipFile(self._path(recording)) as archive:
            return Decoded(
                **json.loads(archive.comment), clock=Clock.from_bytes(archive.read("clock"))
            )

    def frames(self, recording: Recording, indices: range) -> Iterator[bytes]:
        with zipfile.ZipFile(self._path(recording)) as archive:
            yield from (archive.read(f"{index}.jpg") for index in indices)

    def fill(self, recordings: Sequence[Recording]) -> None:
        """Decodes the recordings that are not cached yet, one per core, largest first.

        The caller holds the folder's lock.
        """
        distinct = {self._path(recording): recording for recording in recordings}
        sizes = {
            recording: sum(file.size for file in recording.media)
            for path, recording in distinct.items()
            if not path.exists()
        }
        if not sizes:
            return
        for killed in self.folder.glob("*.tmp"):
            shutil.rmtree(killed)
        workers, queue = cores(), sorted(sizes, key=sizes.__getitem__, reverse=True)
        # The last to start take more than their share, so that no core idles as others finish.
        last = queue[-workers:]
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

            jobs = [
                pool.submit(self._store, recording, share if recording in last else 1, on_read)
                for recording in queue
            ]
            try:
                for job in concurrent.futures.as_completed(jobs):
                    job.result()
                bar.update(bar.total - bar.n)  # The containers' own bytes.
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def _path(self, recording: Recording) -> Path:
        return self.folder / f"{self.key(recording)}.zip"

    def _store(self, recording: Recording, threads: int, on_read: Callable[[int], None]) -> None:
        """Writes the recording's file whole, or not at all."""
        prepare, digest = FramePreparer(self.preprocessing), hashlib.sha256()
        with tempfile.TemporaryDirectory(dir=self.folder, suffix=".tmp") as scratch:
            player = Player(recording, self.label_fps, Path(scratch), threads, on_read)
            samples = decoding.sample(player.displayed(self.fps), self.fps)
            unfinished = Path(scratch, "frames.zip")
            with zipfile.ZipFile(unfinished, "w") as archive:
                for index, (_, rgb) in enumerate(samples):
                    archive.writestr(f"{index}.jpg", jpeg := prepare(rgb))
                    digest.update(jpeg)
                facts = {"samples": len(archive.filelist), "digest": digest.hexdigest()[:32]}
                archive.comment = json.dumps(facts).encode()
                archive.writestr("clock", player.clock.to_bytes())
            unfinished.replace(self._path(recording))
