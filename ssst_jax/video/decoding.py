"""Samples video by time. The sample for time t is the frame on display at t."""

import array
import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.runtime.threads import cores
from ssst_jax.video import skipping
from ssst_jax.video.clock import flicks
from ssst_jax.video.h264 import Unsure
from ssst_jax.video.images import MAX_PIXELS, check_resolution
from ssst_jax.video.packets import SPLICED, Damaged, whole_packets

MAX_FPS = 120
# Only containers that hold their own frames: a playlist could point at other files or hosts.
_CONTAINERS = "mov,matroska,avi,asf,flv,mxf,mpeg,mpegts"
# PyAV 19 reads tags in any encoding. 18, the last for Python 3.11, must be told to.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
_local = threading.local()

# Frames in order: a call that gives the pixels, and the second at which they leave the screen.
Displayed = Iterator[tuple[Callable[[], np.ndarray], Fraction]]


def check_fps(fps: float) -> None:
    """Refuses a sampling rate that makes no sense."""
    if not 0.001 <= fps <= MAX_FPS:
        raise UserError(f"The sampling rate must be from 0.001 to {MAX_FPS} fps, not {fps:g}.")


def read_frames(
    video: str | os.PathLike[str], fps: float = 1.0
) -> Iterator[tuple[float, np.ndarray]]:
    """Yields (seconds, uint8 [H, W, 3]) at `fps`: upright, full size and uncropped.

    The clock starts at the first frame. A damaged file raises `UserError` where it breaks.
    """
    check_fps(fps)
    return sample(Video(Path(video), str(video)).displayed(fps), fps)


def sample(displayed: Displayed, fps: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yields (seconds, uint8 [H, W, 3]) for each multiple of 1 / `fps` that a frame covers."""
    interval, due = _interval(fps), Fraction(0)
    for pixels, until in displayed:
        while due < until:
            yield float(due), pixels()
            due += interval


def _interval(fps: float) -> Fraction:
    return 1 / Fraction(fps).limit_denominator(1_000_000)


def _duration(frame: av.VideoFrame, stream: av.VideoStream) -> Fraction:
    stated = frame.duration * (stream.time_base or Fraction(0))
    return stated or 1 / (stream.guessed_rate or Fraction(25))


def upright(frame: av.VideoFrame, degrees: int) -> np.ndarray:
    if not hasattr(_local, "reformatter"):  # Each frame would otherwise set up its own.
        _local.reformatter = VideoReformatter()
    pixels = _local.reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(degrees / 90)))


@dataclasses.dataclass
class Video:
    """One video file. `seconds` and `frame_count` grow as it is read."""

    path: Path
    name: str  # Stands for the file in messages.
    threads: int = 0  # 0 means every core.
    on_read: Callable[[int], object] = lambda size: None  # Told the size of each packet.
    seconds: Fraction = Fraction(0)
    frame_count: int = 0
    # When each frame comes on display, in flicks.
    starts: array.array = dataclasses.field(default_factory=lambda: array.array("q"))
    _read: int = 0  # The bytes that `on_read` was told of, so that a second pass adds none.

    def displayed(self, fps: float | None = None, start: Fraction = Fraction(0)) -> Displayed:
        """Yields each frame with the time at which it leaves the screen.

        Given `fps`, it is faster, and may leave out frames that `sample` does not take at that
        rate, though never the last. `start` is the sampling clock's reading at the first frame.
        """
        if not self.path.is_file():
            raise UserError(f"{self.name}: no such video file.")
        reached = Fraction(-1)
        if fps is not None:
            # On any doubt, a full decode takes over. It alone judges whether a file is damaged.
            with contextlib.suppress(Unsure, Damaged, av.FFmpegError):
                for pixels, reached in self._skipping(_interval(fps), start):
                    yield pixels, reached
                return
        self.seconds, self.frame_count = Fraction(0), 0
        del self.starts[:]
        try:
            with self._open(self.threads) as (container, stream):
                yield from (item for item in self._timed(container, stream) if item[1] > reached)
        except av.FFmpegError as error:
            raise self._broken(error.strerror or "it cannot be decoded") from error
        except Damaged as error:
            raise self._broken(str(error), error.seconds) from error

    def _skipping(self, interval: Fraction, start: Fraction) -> Displayed:
        with contextlib.ExitStack() as files:

            def another() -> VideoCodecContext:
                # Opening the file again gives a decoder the container's colours and rotation too.
                return files.enter_context(self._open(threads=1))[1].codec_context

            container, stream = files.enter_context(self._open(self.threads))
            packets = self._packets(container, stream)
            spans = skipping.plan(stream, packets, interval, start, self.starts.append)
            frames = skipping.decode(spans, stream.codec_context, another, self.threads or cores())
            with contextlib.closing(frames):
                for frame, shown in frames:
                    self.seconds = shown.until or shown.since + _duration(frame, stream)
                    self.frame_count = shown.number
                    if self.seconds > MAX_HOURS * 3600:
                        raise Unsure("it is too long")
                    yield functools.partial(upright, frame, frame.rotation), self.seconds

    def _timed(self, container: InputContainer, stream: av.VideoStream) -> Displayed:
        kind, tick = container.format.name, stream.time_base or Fraction(0)
        shown: Callable[[], np.ndarray] | None = None
        origin: Fraction | None = None
        duration, rotation = Fraction(0), 0
        for frame in self._frames(container, stream):
            # AVI stores no presentation times, but shows its frames in decoding slots.
            stamp = frame.dts if kind == "avi" else frame.pts
            seconds = self.seconds + duration
            if stamp is not None:
                # Going back by less than a second is jitter, which program streams often have.
                restarted = origin is not None and stamp * tick - origin < self.seconds - 1
                if restarted and kind not in SPLICED:
                    raise Damaged("its timestamps run backwards")
                if origin is None or restarted:
                    origin = stamp * tick - seconds
                seconds = max(self.seconds, stamp * tick - origin)
            if seconds > MAX_HOURS * 3600:
                raise UserError(f"{self.name}: longer than the limit of {MAX_HOURS} hours.")
            self.seconds, self.frame_count = seconds, self.frame_count + 1
            self.starts.append(flicks(seconds))
            if shown:
                yield shown, seconds
            duration, rotation = _duration(frame, stream), frame.rotation or rotation
            shown = functools.partial(upright, frame, rotation)
        if shown is None:
            raise Damaged("it has no frames")
        self.seconds += duration
        yield shown, self.seconds

    def _frames(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        for packet in self._packets(container, stream):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise Damaged("a frame is corrupt")
                yield frame

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        read = 0

        def on_read(size: int) -> None:
            nonlocal read
            read += size
            self.on_read(max(0, read - self._read))
            self._read = max(read, self._read)

        return whole_packets(container, stream, on_read)

    @contextlib.contextmanager
    def _open(self, threads: int) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        options = {"format_whitelist": _CONTAINERS}
        with av.open(f"file:{self.path}", container_options=options, **ANY_TAGS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise UserError(f"{self.name}: it holds no video that can be decoded.")
            decoder = stream.codec_context
            check_resolution(self.name, decoder.width, decoder.height)
            decoder.options = {"max_pixels": str(MAX_PIXELS)}
            decoder.thread_type, decoder.thread_count = "AUTO", threads
            yield container, stream

    def _broken(self, cause: str, seconds: float | None = None) -> UserError:
        if not self.frame_count:
            return UserError(
                f"{self.name}: not a readable video ({cause}). Copy it again, or convert it to MP4."
            )
        return UserError(
            f"{self.name}: the video breaks at {seconds or float(self.seconds):.1f} s ({cause}). "
            "Copy it again, or re-encode it with ffmpeg."
        )
