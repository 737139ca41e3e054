"""Writes pictures, each with its own time on screen, as an MP4 that any browser plays."""

from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np
from etils import epath
from PIL import Image

TICK = Fraction(1, 90_000)
_WIDEST = 2560
# Without B-frames, a frame's duration in the file is its time on screen.
_X264 = {"preset": "veryfast", "crf": "23", "bf": "0", "g": "50", "colorspace": "smpte170m"}

# uint8 [H, W, 3], and the ticks when it comes and goes.
type TimedFrame = tuple[np.ndarray, int, int]


def write_mp4(path: epath.PathLike, frames: Iterable[TimedFrame], **x264: str) -> None:
    """The frames have one even size, and the first comes at 0. `x264` overrides its options."""
    options = {"movflags": "+faststart"}
    with av.open(f"file:{path}", "w", "mp4", container_options=options) as container:
        stream = container.add_stream("libx264", options=_X264 | x264)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuv420p", TICK
        durations: dict[int | None, int] = {}  # Of the frames that the encoder holds.

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for rgb, start, end in frames:
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            if not start:
                encoder.width, encoder.height = frame.width, frame.height
            frame.pts, frame.time_base, durations[start] = start, TICK, end - start
            encode(frame)
        encode(None)


def even_size(shape: float, height: int) -> tuple[int, int]:
    """The size that H.264 takes for a picture of that height, and of that width over height."""
    return 2 * max(1, round(min(shape * height, _WIDEST) / 2)), max(2, height // 2 * 2)


def letterboxed(picture: Image.Image, aspect: float, size: tuple[int, int]) -> Image.Image:
    """The picture at `size` with square pixels, in the shape that a player gives it."""
    if picture.size == size and aspect == 1:
        return picture
    width, height = picture.width * aspect, picture.height
    scale = min(size[0] / width, size[1] / height)
    inner = max(1, round(width * scale)), max(1, round(height * scale))
    corner = (size[0] - inner[0]) // 2, (size[1] - inner[1]) // 2
    framed = Image.new("RGB", size)
    framed.paste(picture.resize(inner, Image.Resampling.BILINEAR), corner)
    return framed
