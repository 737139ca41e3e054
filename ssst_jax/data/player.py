"""Plays a recording, be it one video, several parts or a folder of images."""

import dataclasses
import functools
import itertools
import statistics
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import numpy as np

from ssst_jax.data.recordings import Recording
from ssst_jax.data.source import SourceFile
from ssst_jax.labels import timing
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.runtime.progress import note
from ssst_jax.video import decoding
from ssst_jax.video.clock import Clock, flicks
from ssst_jax.video.images import read_image


@dataclasses.dataclass
class Player:
    """Puts a recording's parts or images on one clock, as `Video` does for one file."""

    recording: Recording
    label_fps: float | None
    scratch: Path  # Where parts are unpacked from a zip file.
    threads: int = 0  # 0 means every core.
    on_read: Callable[[int], object] = lambda size: None  # Told the size of what is read.
    seconds: Fraction = Fraction(0)
    frame_count: int = 0
    _starts: list[np.ndarray] = dataclasses.field(default_factory=list)  # Of each part's frames.

    @property
    def clock(self) -> Clock:
        """The recording's timing, once it has been played to its end."""
        if self._starts:
            return Clock.from_times(np.concatenate(self._starts), self.seconds)
        return Clock(float(self.seconds), self.frame_count)

    def displayed(self, fps: float | None = None) -> decoding.Displayed:
        """Yields frames and when they leave the screen: all, or at least those sampled at `fps`."""
        return self._images() if self.recording.frame_numbers else self._parts(fps)

    def _parts(self, fps: float | None) -> decoding.Displayed:
        for file in self.recording.media:
            with file.on_disk(self.scratch) as path:
                part = decoding.Video(path, str(file), self.threads, self.on_read)
                for pixels, until in part.displayed(fps, self.seconds):
                    yield pixels, self.seconds + until
            self._starts.append(flicks(self.seconds) + np.asarray(part.starts))
            self.seconds += part.seconds
            self.frame_count += part.frame_count

    def _images(self) -> decoding.Displayed:
        files, numbers = self.recording.media, self.recording.frame_numbers
        folder = f"{files[0].root}/{files[0].path.parent}"
        gaps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
        if 0 in gaps:
            raise UserError(f"{files[gaps.index(0)]}: another image has its number. Keep one.")
        step = statistics.median_low(gaps)
        rate = Fraction(self.label_fps or timing.rate_from_step(folder, step)).limit_denominator()
        self.frame_count = numbers[-1] + step - numbers[0]
        self.seconds = self.frame_count / rate
        if self.seconds > MAX_HOURS * 3600:
            raise UserError(f"{folder}: its numbers span over {MAX_HOURS} hours.")
        if max(gaps) > max(5.0 * step, 10.0 * rate):
            held = files[gaps.index(max(gaps))]
            note(f"{held} stands for {float(max(gaps) / rate):.0f} s of missing images.")
        for file, following in zip(files, [*numbers[1:], numbers[-1] + step], strict=True):
            self.on_read(file.size)
            yield functools.partial(_read_image, file), (following - numbers[0]) / rate


def _read_image(file: SourceFile) -> np.ndarray:
    with file.open() as stream:
        return read_image(str(file), stream)
