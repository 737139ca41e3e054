"""Plays a recording, be it one video, several parts or a folder of images."""

import dataclasses
import functools
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels import timing
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.runtime.progress import note
from ssst_jax.video import decoding, images
from ssst_jax.video.clock import Clock, flicks
from ssst_jax.video.display import Pixels
from ssst_jax.video.lag import Lag
from ssst_jax.video.length import LengthLimit
from ssst_jax.video.preprocess import FramePreparer, Preprocessing

_IMAGES_FOR_DEPTH = 16  # Spread over the recording.


@dataclasses.dataclass
class Player:
    """Puts a recording's parts or images on one clock, as `Video` does for one file."""

    recording: Recording
    label_fps: float | None
    scratch: Path  # Where parts are unpacked from a zip file.
    threads: int = 0  # 0 means every core.
    on_read: Callable[[int], object] = lambda size: None  # Told the size of what is read.
    first_sample: int = 0  # The second before which no sample is needed.
    seconds: Fraction = Fraction(0)
    frame_count: int = 0
    lag: Lag | None = None  # While only keyframes are shown.
    _starts: list[np.ndarray] = dataclasses.field(default_factory=list)  # Of each part's frames.

    @property
    def clock(self) -> Clock:
        """The recording's timing, once it has been played to its end."""
        if not self._starts:
            return Clock(float(self.seconds), self.frame_count)
        clock = Clock.from_times(np.concatenate(self._starts), self.seconds)
        return dataclasses.replace(clock, keyframe_lag=self.lag.seconds if self.lag else 0.0)

    def prepared(self, fps: float, preprocessing: Preprocessing) -> Iterator[bytes]:
        """Yields each sample's JPEG. The samples that one keyframe serves get the very same."""
        prepare, last = FramePreparer(preprocessing), None
        self.lag = Lag(decoding.interval_of(fps)) if preprocessing.keyframes else None
        for _, pixels in decoding.sample_lazily(self.displayed(fps), fps):
            if not (self.lag and pixels is last):
                jpeg, last = prepare(pixels()), pixels
            yield jpeg
        if self.lag:
            self.lag.end(self.seconds)

    def displayed(self, fps: float | None = None) -> decoding.Displayed:
        """Yields frames and when they leave the screen: all, or at least those sampled at `fps`."""
        return self._images() if self.recording.frame_numbers else self._parts(fps)

    def _parts(self, fps: float | None) -> decoding.Displayed:
        files = self.recording.media
        whole = LengthLimit(self._folder, sum(file.size for file in files), self._measure)
        limit = whole if len(files) > 1 else None
        for file in files:
            with file.on_disk(self.scratch) as path:
                part = decoding.Video(
                    path, str(file), self.threads, self.on_read, limit, self.lag, self.first_sample
                )
                for pixels, until in part.displayed(fps, self.seconds):
                    yield pixels, self.seconds + until
            self._starts.append(flicks(self.seconds) + np.asarray(part.starts))
            self.seconds += part.seconds
            self.frame_count += part.frame_count
            if part.sound_after and file is not files[-1]:  # A player waits for the sound to end.
                self.seconds += part.sound_after
                whole.check(float(self.seconds))
                yield pixels, self.seconds

    def _measure(self) -> float:
        """The seconds of all the parts, without decoding them."""
        seconds = 0.0
        for file in self.recording.media:
            with file.on_disk(self.scratch) as path:
                seconds += decoding.Video(path, str(file)).measure()
        return seconds

    @property
    def _folder(self) -> str:
        first = self.recording.media[0]
        return f"{first.root}/{first.path.parent}"

    def _images(self) -> decoding.Displayed:
        files, numbers, folder = self.recording.media, self.recording.frame_numbers, self._folder
        gaps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
        if 0 in gaps:
            raise UserError(f"{files[gaps.index(0)]}: another image has its number. Keep one.")
        step = statistics.median_low(gaps)
        given = self.recording.image_fps or self.label_fps
        rate = Fraction(given or timing.rate_from_step(folder, step)).limit_denominator()
        self.frame_count = numbers[-1] + step - numbers[0]
        self.seconds = self.frame_count / rate
        if self.seconds > MAX_HOURS * 3600:
            raise UserError(f"{folder}: its numbers span over {MAX_HOURS} hours.")
        if max(gaps) > max(5.0 * step, 10.0 * rate):
            held = files[gaps.index(max(gaps))]
            note(f"{held} stands for {float(max(gaps) / rate):.0f} s of missing images.")
        white = _white_level(files)
        for file, following in zip(files, [*numbers[1:], numbers[-1] + step], strict=True):
            self.on_read(file.size)
            pixels = Pixels(functools.partial(_read_image, file, white))
            yield pixels, (following - numbers[0]) / rate


def _read_image(file: SourceFile, least_white: float) -> np.ndarray:
    with file.open() as stream:
        return images.read_image(str(file), stream, least_white)


def _white_level(files: Sequence[SourceFile]) -> float:
    """One level for all of a recording's deep images, so that a dark one stays dark."""
    level = 0.0
    for file in files[:: math.ceil(len(files) / _IMAGES_FOR_DEPTH)]:
        with file.open() as stream:
            level = max(level, images.white_level(str(file), stream))
    return level
