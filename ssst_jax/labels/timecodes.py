"""Times written `hh:mm:ss:frames`.

Until their rate is known they are numbers whose thousandths are the frames: 00:00:19:24 is 19.024.
"""

import math
import re

import numpy as np

from ssst_jax.labels.annotations import OPEN, Annotations
from ssst_jax.runtime.errors import UserError

TIMECODE = re.compile(r"(\d{1,3}):([0-5]?\d):([0-5]?\d)([:;])(\d{1,3})")

_FRAME = 1e-3
_USUAL_LAST_FRAMES = (23, 24, 29, 49, 59)
_NTSC = 1.001  # 29.97 fps is 30 / 1.001.


def parse(cell: str) -> float:
    if not (match := TIMECODE.fullmatch(cell.strip())):
        return math.nan
    hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
    return 3600 * hours + 60 * minutes + seconds + frames * _FRAME


def closed_ends(spans: np.recarray) -> np.ndarray:
    """The ends, of which each that is one frame before the next start is moved up to it."""
    ends, starts = spans.end[:-1], spans.start[1:]
    wraps = np.isin(_frames(ends), _USUAL_LAST_FRAMES) & (starts == np.ceil(ends))
    touches = wraps | (np.round((starts - ends) / _FRAME) == 1)
    return np.append(np.where(touches, starts, ends), spans.end[-1])


def check_rate(annotations: Annotations, rate: float | None) -> None:
    """Refuses a rate that is missing or too low, unless every time is a whole second."""
    spans = annotations.spans
    last = int(_frames(np.append(spans.start, spans.end[spans.end != OPEN])).max())
    if last and last >= round(rate or 0):
        raise UserError(
            f"{annotations.file}: its times are hh:mm:ss:frames, with frames up to {last}. "
            "Say how many make a second with --label_fps."
        )


def to_seconds(times: np.ndarray, rate: float, drop_frame: bool) -> np.ndarray:
    """At 29.97 fps a timecode's second has 30 frames, and runs slow unless it drops some."""
    slow = not drop_frame and rate > 20 and abs(rate * _NTSC - round(rate)) < 0.005
    return np.floor(times) * (_NTSC if slow else 1) + _frames(times) / rate


def _frames(times: np.ndarray) -> np.ndarray:
    return np.round(times % 1 / _FRAME)
