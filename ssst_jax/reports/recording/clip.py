"""Some stretches of a recording, one after the other."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from ssst_jax.reports.recording.prediction import clock
from ssst_jax.runtime.errors import some
from ssst_jax.runtime.progress import note
from ssst_jax.video.decoding import Displayed
from ssst_jax.video.encoding import TICK, TimedFrame, even_size, letterboxed


def frames(displayed: Displayed, stretches: Sequence[tuple[float, float]]) -> Iterator[TimedFrame]:
    """Cuts at the stated seconds exactly, and reads no further than the last stretch."""
    remaining = collections.deque((round(a / TICK, 0), round(b / TICK, 0)) for a, b in stretches)
    since, written, size = 0, 0, None
    for pixels, seconds in displayed:
        until, ticks = round(seconds / TICK), 0
        while remaining and remaining[0][0] < until:
            start, end = remaining[0]
            ticks += int(min(end, until) - max(start, since))
            if end > until:
                break
            remaining.popleft()
        if ticks > 0:
            picture = Image.fromarray(pixels())
            size = size or even_size(
                picture.width * pixels.aspect() / picture.height, picture.height
            )
            yield np.asarray(letterboxed(picture, pixels.aspect(), size)), written, written + ticks
            written += ticks
        if not remaining:
            return
        since = until
    if written and (missing := [clock(float(a * TICK)) for a, _ in remaining if a >= since]):
        length = clock(float(since * TICK))
        note(f"The video ends at {length}, so the clip lacks what starts at {some(missing)}.")
