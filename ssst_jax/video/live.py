"""Reads timed frames from a pipe or a capture device, as they arrive."""

import math
import sys
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.video.damage import Skips
from ssst_jax.video.display import Display, Layout, Pixels
from ssst_jax.video.images import MAX_PIXELS
from ssst_jax.video.timestamps import FrameTimer, tick_of

STDIN = Path("-")
_OPTIONS = {
    # Formats that hold their own frames and times: a playlist could point at other files or hosts.
    "format_whitelist": "nut,matroska,mpegts,mpeg,flv,mov,yuv4mpegpipe,v4l2",
    # FFmpeg would otherwise watch five seconds of the stream before it gave the first frame.
    "analyzeduration": "100000",
    "fpsprobesize": "0",
}
_REORDERED_FRAMES = 16  # The most that a decoder holds back.
_JITTER_SECONDS = Fraction(1, 10)
_REMEDY = "Send MPEG-TS, Matroska, NUT or Y4M, as in `ffmpeg -i INPUT -c:v copy -f mpegts -`."


class Frame(NamedTuple):
    pixels: Pixels
    seconds: Fraction  # From the start of the earliest stream.
    until: Fraction  # When it leaves the screen, if no other follows.
    after_hole: bool  # Whether data was lost since the last frame, so that nothing shows that time.


def frames(source: Path) -> Generator[Frame, None, None]:
    """Yields each frame once it is decoded, until the source ends."""
    name = "standard input" if source == STDIN else str(source)
    frame = None
    try:
        with _open(source) as container:
            for frame in _timed(container, name):
                yield frame
    except av.FFmpegError as error:
        if frame:
            raise UserError(
                f"{name}: the video breaks at {float(frame.until):.1f} s ({error.strerror}). "
                "Check the sender or the device, and start again."
            ) from error
        remedy = "Check the device, and that nothing else uses it."
        remedy = remedy if source.is_char_device() else _REMEDY
        raise UserError(f"{name}: no video can be read ({error.strerror}). {remedy}") from error
    if not frame:
        raise UserError(f"{name}: it ended before its first frame. {_REMEDY}")


def check_source(source: Path) -> None:
    """Refuses what could never give frames."""
    if source == STDIN:
        if sys.stdin.isatty():
            raise UserError(f"standard input: it is a terminal, not a pipe. {_REMEDY}")
    elif not source.exists() or source.is_dir():
        raise UserError(
            f"{source}: no such pipe or device. Give - for standard input, a named pipe or "
            "/dev/videoN. For a network stream, let ffmpeg receive it and write to a pipe."
        )
    elif source.is_char_device() and sys.platform != "linux":
        raise UserError(f"{source}: devices are read on Linux only. Let ffmpeg write to a pipe.")


def _open(source: Path) -> InputContainer:
    url, kind = f"file:{source}", None
    if source == STDIN:
        url = "pipe:0"
    elif source.is_char_device():
        url, kind = str(source.absolute()), "v4l2"
    return av.open(url, "r", kind, container_options=_OPTIONS)


def _timed(container: InputContainer, name: str) -> Iterator[Frame]:
    if not (stream := next(iter(container.streams.video), None)) or not stream.codec_context:
        raise UserError(f"{name}: it holds no video that can be decoded. {_REMEDY}")
    timer, display, tick = FrameTimer(stream), Display(stream, name), tick_of(stream)
    layout, previous, until = Layout(), None, Fraction(0)
    for frame, near_loss in _decoded(container, stream, timer, name):
        seconds, layout = timer.advance(frame, until), layout.updated(frame)
        duration = frame.duration * tick or (0 if previous is None else seconds - previous)
        if after_hole := near_loss and previous is not None and seconds > until + _JITTER_SECONDS:
            note(f"{name}: data is missing from {float(until):.1f} s to {float(seconds):.1f} s.")
            duration = frame.duration * tick
        until = seconds + duration
        # As in a file, the first frame also stands for any time before it.
        since = Fraction(0) if previous is None else seconds
        yield Frame(display.pixels(frame, layout), since, until, after_hole)
        previous = seconds


def _decoded(
    container: InputContainer, stream: av.VideoStream, timer: FrameTimer, name: str
) -> Iterator[tuple[av.VideoFrame, bool]]:
    """Yields each frame, and whether a sign of lost data came shortly before it."""
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.codec_context.thread_type = "SLICE"  # Each frame thread would hold a frame back.
    skips, second = Skips(stream), 1 / (tick_of(stream) or 1)
    noted, since_loss, latest = False, math.inf, -math.inf
    for packet in container.demux():
        skips.see(packet)
        if packet.is_corrupt:
            skips.suspect()
        if packet.stream is not stream:
            continue
        since_loss = 0 if skips.follows_hole(packet) or skips.suspected else since_loss
        timer.see(packet)
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:  # A stream may be joined midway, and cannot be sent again.
            if not noted:
                note(f"{name}: passing over data that cannot be decoded.")
            noted, since_loss, frames = True, 0, []
        for frame in frames:
            if frame.pts is not None:
                # A decoder may give frames from before a hole among those after it. Unlike at a
                # restart of the timestamps, the packets' own times have then not gone back.
                if frame.pts < min(latest, packet.dts or frame.pts) - second:
                    continue
                latest = frame.pts
            yield frame, since_loss < _REORDERED_FRAMES
            since_loss += 1
