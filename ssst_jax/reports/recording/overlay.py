"""The video with a probability bar per phase (the paper's Fig. 3), as an MP4 for any browser."""

import functools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from etils import epath
from PIL import Image

from ssst_jax.reports.recording.bars import Bars
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.progress import progress
from ssst_jax.video.decoding import Displayed
from ssst_jax.video.encoding import TICK, TimedFrame, even_size, letterboxed, write_mp4

_LOWEST, _HIGHEST = 360, 720  # Lines that leave the bars legible, and are quick to encode.


def render(path: epath.PathLike, prediction: Prediction, displayed: Displayed) -> None:
    """Writes the recording's frames, on their own clock, with the bars beside them."""
    total = prediction.clock.frame_count
    with progress(f"{prediction.name}, overlay", "frame", total=total) as bar:

        def counted() -> Iterator[TimedFrame]:
            for rgb, start, end in _composed(prediction, displayed):
                yield rgb, start, end
                bar.update(end * TICK * total // Fraction(prediction.seconds) - bar.n)

        write_mp4(path, counted())


def _composed(prediction: Prediction, displayed: Displayed) -> Iterator[TimedFrame]:
    timeline, start, size = prediction.timeline, 0, None
    ticks_per_sample = float(1 / TICK) / timeline.fps
    for pixels, until in displayed:
        picture, end = Image.fromarray(pixels()), round(until / TICK)
        if size is None:
            shape = picture.width * pixels.aspect() / picture.height
            size = even_size(shape, min(max(picture.height, _LOWEST), _HIGHEST))
            bars = functools.lru_cache(1)(Bars(timeline, size[1]).draw)
        picture = letterboxed(picture, pixels.aspect(), size)
        while start < end:  # A frame that outlasts a sample is repeated, so that the bars move on.
            sample = min(int((start + 1) / ticks_per_sample), len(timeline.probabilities) - 1)
            stop = min(end, start + round(ticks_per_sample))
            yield np.hstack([np.asarray(picture), bars(sample)]), start, stop
            start = stop
