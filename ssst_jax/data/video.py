"""Samples video by time. The sample for time t is the frame on display at t."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from ssst_jax.data.images import MAX_PIXELS, check_resolution
from ssst_jax.data.labels import MAX_HOURS
from ssst_jax.data.packets import SPLICED, Damaged, whole_packets
from ssst_jax.errors import UserError

MAX_FPS = 120
# Only containers that hold their own frames: a playlist could point at other files or hosts.
_CONTAINERS = "mov,matroska,avi,asf,flv,mxf,mpeg,mpegts"
# PyAV 19 reads tags in any encoding. 18, the last for Python 3.11, must be told to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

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
    interval = 1 / Fraction(fps).limit_denominator(1_000_000)
    due = Fraction(0)
    for pixels, until in displayed:
        while due < until:
            yield float(due), pixels()
            due += interval


def _upright(frame: av.VideoFrame, degrees: int) -> np.ndarray:
    pixels = frame.to_ndarray(format="rgb24")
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

    def displayed(self, fps: float | None = None, start: Fraction = Fraction(0)) -> Displayed:
        """Yields each frame with the time at which it leaves the screen.

        Given `fps`, only the frames that `sample` takes at that rate need have pixels.
        `start` is the sampling clock's reading at the first frame.
        """
        if not self.path.is_file():
            raise UserError(f"{self.name}: no such video file.")
        options = {"format_whitelist": _CONTAINERS}
        try:
            with av.open(f"file:{self.path}", container_options=options, **_ANY_TAGS) as container:
                yield from self._timed(container, self._video_stream(container))
        except av.FFmpegError as error:
            raise self._broken(error.strerror or "it cannot be decoded") from error
        except Damaged as error:
            raise self._broken(str(error), error.seconds) from error

    def _timed(self, container: InputContainer, stream: av.VideoStream) -> Displayed:
        kind, tick = container.format.name, stream.time_base or Fraction(0)
        usual = 1 / stream.guessed_rate if stream.guessed_rate else Fraction(1, 25)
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
            if shown:
                yield shown, seconds
            duration, rotation = frame.duration * tick or usual, frame.rotation or rotation
            shown = functools.partial(_upright, frame, rotation)
        if shown is None:
            raise Damaged("it has no frames")
        self.seconds += duration
        yield shown, self.seconds

    def _frames(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        for packet in whole_packets(container, stream, self.on_read):
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise Damaged("a frame is corrupt")
                yield frame

    def _video_stream(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise UserError(f"{self.name}: it holds no video that can be decoded.")
        decoder = stream.codec_context
        check_resolution(self.name, decoder.width, decoder.height)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.thread_type, decoder.thread_count = "AUTO", self.threads
        return stream

    def _broken(self, cause: str, seconds: float | None = None) -> UserError:
        if not self.frame_count:
            return UserError(
                f"{self.name}: not a readable video ({cause}). Copy it again, or convert it to MP4."
            )
        return UserError(
            f"{self.name}: the video breaks at {seconds or float(self.seconds):.1f} s ({cause}). "
            "Copy it again, or re-encode it with ffmpeg."
        )
