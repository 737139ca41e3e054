"""Samples video by time. The sample for time t is the frame on display at t."""

import array
import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.threads import cores, map_ahead
from ssst_jax.video import length, skipping
from ssst_jax.video.clock import flicks
from ssst_jax.video.damage import CheckedPackets, Damaged
from ssst_jax.video.display import Display, Layout, Pixels
from ssst_jax.video.images import MAX_PIXELS, check_resolution
from ssst_jax.video.keyframes import Keyframes
from ssst_jax.video.lag import Lag
from ssst_jax.video.timestamps import SPLICED, FrameTimer

MAX_FPS = 120
# Only containers that hold their own frames: a playlist could point at other files or hosts.
_CONTAINERS = "mov,matroska,avi,asf,flv,mxf,mpeg,mpegts"

# Frames in order, each with the second at which it leaves the screen. The first is shown from 0.
type Displayed = Iterator[tuple[Pixels, Fraction]]


def check_fps(fps: float) -> None:
    """Refuses a sampling rate that makes no sense."""
    if not 0.001 <= fps <= MAX_FPS:
        raise UserError(f"The sampling rate must be from 0.001 to {MAX_FPS} fps, not {fps:g}.")


def read_frames(
    video: str | os.PathLike[str], fps: float = 1.0
) -> Iterator[tuple[float, np.ndarray]]:
    """Yields (seconds, uint8 [H, W, 3]) at `fps`: upright, full size and with any border.

    The clock is a player's. Video that is tagged as stereo gives one eye. A damaged file raises
    `UserError` where it breaks.
    """
    check_fps(fps)
    return sample(Video(Path(video), str(video)).displayed(fps), fps)


def sample(displayed: Displayed, fps: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yields (seconds, uint8 [H, W, 3]) for each multiple of 1 / `fps` that a frame covers."""
    return ((seconds, pixels()) for seconds, pixels in sample_lazily(displayed, fps))


def sample_lazily(displayed: Displayed, fps: float) -> Iterator[tuple[float, Pixels]]:
    interval, due = interval_of(fps), Fraction(0)
    for pixels, until in displayed:
        while due < until:
            yield float(due), pixels
            due += interval


def interval_of(fps: float) -> Fraction:
    return 1 / Fraction(fps).limit_denominator(1_000_000)


def _duration(frame: av.VideoFrame, stream: av.VideoStream) -> Fraction:
    base = stream.time_base
    if frame.duration and base:
        return Fraction(frame.duration * base.numerator, base.denominator)
    return 1 / (stream.guessed_rate or Fraction(25))


@dataclasses.dataclass
class Video:
    """One video file. The fields from `seconds` on are filled in as it is read."""

    path: Path
    name: str  # Stands for the file in messages.
    threads: int = 0  # 0 means every core.
    on_read: Callable[[int], object] = lambda size: None  # Told the size of each packet.
    limit: length.LengthLimit | None = None  # That of the whole recording, if this is a part.
    lag: Lag | None = None  # If it is given, each keyframe stays on display until the next.
    first_sample: int = 0  # The second, on the sampling clock, before which none is needed.
    seconds: Fraction = Fraction(0)
    frame_count: int = 0
    # When each frame comes on display, in flicks.
    starts: array.array = dataclasses.field(default_factory=lambda: array.array("q"))
    sound_after: Fraction = Fraction(0)  # For how many seconds sound outlasts the picture.
    _stated: float = 0.0  # The header's length, in seconds.
    _demuxed: float = 0.0  # The seconds read so far, which run ahead of decoding.
    _read: int = 0  # The bytes that `on_read` was told of, so that a second pass adds none.

    def displayed(self, fps: float | None = None, start: Fraction = Fraction(0)) -> Displayed:
        """Yields each frame with the time at which it leaves the screen.

        Given `fps`, it is faster, and may leave out frames that `sample` does not take at that
        rate, though never the last. `start` is the sampling clock's reading where the file begins.
        """
        if not self.path.is_file():
            raise UserError(f"{self.name}: no such video file.")
        size = self.path.stat().st_size
        self.limit = self.limit or length.LengthLimit(self.name, size, self.measure)
        offset = float(start)
        for pixels, until in self._displayed(fps, start):
            self.limit.check(offset + float(until), offset + self._demuxed, offset + self._stated)
            yield pixels, until

    def measure(self) -> float:
        """Its seconds, without decoding. A damaged file gives 0: decoding says what is wrong."""
        with contextlib.suppress(av.FFmpegError), self._open(threads=1) as (container, stream):
            return length.measured_seconds(container, stream)
        return 0.0

    def _displayed(self, fps: float | None, start: Fraction) -> Displayed:
        reached = Fraction(-1)
        if fps is not None:
            # On any doubt, a full decode takes over. It alone judges whether a file is damaged.
            with contextlib.suppress(skipping.NeedsFullDecode, Damaged, av.FFmpegError):
                faster = self._keyframes if self.lag else self._skipping
                for pixels, reached in faster(interval_of(fps), start):
                    yield pixels, reached
                return
        self.seconds, self.frame_count = Fraction(0), 0
        del self.starts[:]
        try:
            with self._open(self.threads) as (container, stream):
                shown = self._full(container, stream, start)
                yield from (item for item in shown if item[1] > reached)
        except av.FFmpegError as error:
            raise self._broken(error.strerror or "it cannot be decoded") from error
        except Damaged as error:
            raise self._broken(str(error), error.seconds) from error

    def _skipping(self, interval: Fraction, start: Fraction) -> Displayed:
        with contextlib.ExitStack() as files:
            new_context = functools.partial(self._new_context, files)
            container, stream = files.enter_context(self._open(self.threads))
            packets, threads = self._packets(container, stream), self.threads or cores()
            first = max(Fraction(0), self.first_sample - start)
            spans = skipping.plan(stream, packets, interval, start, self.starts.append, first)
            frames = skipping.decode(spans, stream.codec_context, new_context, threads)
            display = Display(stream, self.name)
            with contextlib.closing(frames):
                for frame, layout, timing in frames:
                    self.seconds = timing.until or timing.since + _duration(frame, stream)
                    self.frame_count = timing.number
                    yield display.pixels(frame, layout), self.seconds

    def _keyframes(self, interval: Fraction, start: Fraction) -> Displayed:
        with contextlib.ExitStack() as files:
            new_context = functools.partial(self._new_context, files)
            container, stream = files.enter_context(self._open(threads=1))
            keyframes = Keyframes(stream, self._packets(container, stream))
            frames = map_ahead(
                lambda keyframe: (keyframes.decode(keyframe, new_context), keyframe.until),
                keyframes.sampled(interval, start, functools.partial(self._count, flicks(start))),
                min(self.threads or cores(), skipping.MOST_DECODERS),
            )
            display, layout = Display(stream, self.name), Layout().updated(keyframes.first)
            with contextlib.closing(frames):
                for frame, self.seconds in frames:
                    layout = layout.updated(frame)
                    yield display.pixels(frame, layout), self.seconds

    def _count(self, offset: int, since: int, is_keyframe: bool) -> None:
        """Notes a frame that comes on display `since` flicks after the file's `offset`."""
        self.starts.append(since)
        self.frame_count = len(self.starts)
        if self.lag:
            self.lag.see(offset + since, is_keyframe)

    def _new_context(self, files: contextlib.ExitStack) -> VideoCodecContext:
        """Opening the file again gives a decoder the container's colours and layout too."""
        return files.enter_context(self._open(threads=1))[1].codec_context

    def _full(
        self, container: InputContainer, stream: av.VideoStream, start: Fraction
    ) -> Displayed:
        timer, display = FrameTimer(stream), Display(stream, self.name)
        layout, shown, due = Layout(), None, Fraction(0)
        for packet in self._packets(container, stream):
            timer.see(packet)
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise Damaged("a frame is corrupt")
                seconds = timer.advance(frame, due)
                if timer.restarted and container.format.name not in SPLICED:
                    raise Damaged("its timestamps run backwards")
                self.seconds, replaces = seconds, not (self.lag and shown) or frame.key_frame
                self._count(flicks(start), flicks(seconds), replaces)
                due, layout = seconds + _duration(frame, stream), layout.updated(frame)
                if replaces:
                    if shown:
                        yield shown, seconds
                    shown = display.pixels(frame, layout)
        if shown is None:
            raise Damaged("it has no frames")
        self.seconds = due
        yield shown, due

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        read, self._stated = 0, length.stated_seconds(container)

        def on_read(size: int) -> None:
            nonlocal read
            read += size
            if read > self._read and self.limit:
                self.on_read(read - self._read)
                self.limit.read += read - self._read
                self._read = read

        first = (container.start_time or 0) / av.time_base
        with self.path.open("rb") as file:
            packets = CheckedPackets(container, stream, file, on_read)
            for packet in packets:
                self._demuxed = packets.reached - first
                yield packet
        self.sound_after = packets.sound_after

    @contextlib.contextmanager
    def _open(self, threads: int) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        options = {"format_whitelist": _CONTAINERS}
        with av.open(f"file:{self.path}", container_options=options) as container:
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
