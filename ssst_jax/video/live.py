"""Reads timed frames from a pipe or a capture device, as they arrive."""

import sys
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.video import decoding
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
_REMEDY = "Send MPEG-TS, Matroska, NUT or Y4M, as in `ffmpeg -i INPUT -c:v copy -f mpegts -`."


class Frame(NamedTuple):
    pixels: Pixels
    seconds: Fraction  # From the start of the earliest stream.
    until: Fraction  # When it leaves the screen, if no other follows.


def frames(source: Path) -> Generator[Frame, None, None]:
    """Yields each frame once it is decoded, until the source ends."""
    name = "standard input" if source == STDIN else str(source)
    started = False
    try:
        with _open(source) as container:
            for frame in _timed(container, name):
                started = True
                yield frame
    except av.FFmpegError as error:
        remedy = "Check the device, and that nothing else uses it."
        remedy = remedy if source.is_char_device() else _REMEDY
        raise UserError(f"{name}: no video can be read ({error.strerror}). {remedy}") from error
    if not started:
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
    return av.open(url, "r", kind, container_options=_OPTIONS, **decoding.ANY_TAGS)


def _timed(container: InputContainer, name: str) -> Iterator[Frame]:
    if not (stream := next(iter(container.streams.video), None)) or not stream.codec_context:
        raise UserError(f"{name}: it holds no video that can be decoded. {_REMEDY}")
    timer, display, tick = FrameTimer(stream), Display(stream, name), tick_of(stream)
    layout, previous, until = Layout(), None, Fraction(0)
    for frame in _decoded(container, stream, timer, name):
        seconds, layout = timer.advance(frame, until), layout.updated(frame)
        until = seconds + (frame.duration * tick or (0 if previous is None else seconds - previous))
        # As in a file, the first frame also stands for any time before it.
        since = Fraction(0) if previous is None else seconds
        yield Frame(display.pixels(frame, layout), since, until)
        previous = seconds


def _decoded(
    container: InputContainer, stream: av.VideoStream, timer: FrameTimer, name: str
) -> Iterator[av.VideoFrame]:
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.codec_context.thread_type = "SLICE"  # Each frame thread would hold a frame back.
    noted = False
    for packet in container.demux(stream):
        timer.see(packet)
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:  # A stream may be joined midway, and cannot be sent again.
            if not noted:
                note(f"{name}: passing over data that cannot be decoded.")
            noted = True
