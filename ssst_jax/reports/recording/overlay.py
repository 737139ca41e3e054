"""The video with a probability bar per phase (the paper's Fig. 3), as an MP4 for any browser."""

import functools
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from etils import epath
from PIL import Image

from ssst_jax.reports.recording.bars import Bars
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.progress import progress
from ssst_jax.video.decoding import Displayed

_LOWEST, _HIGHEST, _WIDEST = 360, 720, 2560
_TICK = Fraction(1, 90_000)
# Without B-frames, a frame's duration in the file is its time on screen.
_X264 = {"preset": "veryfast", "crf": "23", "bf": "0", "g": "50", "colorspace": "smpte170m"}


def render(path: epath.PathLike, prediction: Prediction, displayed: Displayed) -> None:
    """Writes the recording's frames, on their own clock, with the bars beside them."""
    options = {"movflags": "+faststart"}
    with (
        av.open(f"file:{path}", "w", "mp4", container_options=options) as container,
        progress(f"{prediction.name}, overlay", "frame", total=prediction.clock.frame_count) as bar,
    ):
        stream = container.add_stream("libx264", options=_X264)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TICK
        durations: dict[int | None, int] = {}  # Of the frames that the encoder holds.

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for rgb, start, end in _composed(prediction, displayed):
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            if not start:
                encoder.width, encoder.height = frame.width, frame.height
            frame.pts, frame.time_base, durations[start] = start, _TICK, end - start
            encode(frame)
            bar.update(end * _TICK * bar.total // Fraction(prediction.seconds) - bar.n)
        encode(None)


def _composed(
    prediction: Prediction, displayed: Displayed
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yields uint8 [H, W, 3] frames, each with the ticks at which it comes and goes."""
    timeline, start, size = prediction.timeline, 0, None
    ticks_per_sample = float(1 / _TICK) / timeline.fps
    for pixels, until in displayed:
        picture, end = Image.fromarray(pixels()), round(until / _TICK)
        if size is None:
            size = _fitted(picture.width * pixels.aspect(), picture.height)
            bars = functools.lru_cache(1)(Bars(timeline, size[1]).draw)
        picture = _letterboxed(picture, pixels.aspect(), size)
        while start < end:  # A frame that outlasts a sample is repeated, so that the bars move on.
            sample = min(int((start + 1) / ticks_per_sample), len(timeline.probabilities) - 1)
            stop = min(end, start + round(ticks_per_sample))
            yield np.hstack([np.asarray(picture), bars(sample)]), start, stop
            start = stop


def _letterboxed(picture: Image.Image, aspect: float, size: tuple[int, int]) -> Image.Image:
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


def _fitted(width: float, height: int) -> tuple[int, int]:
    """An even size that leaves the bars legible, and is quick to encode."""
    fitted = min(max(height, _LOWEST), _HIGHEST)
    return 2 * max(1, round(min(width * fitted / height, _WIDEST) / 2)), fitted // 2 * 2
