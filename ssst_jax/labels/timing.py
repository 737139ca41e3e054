"""Turns annotations into the one thing that they all mean: phase ids over seconds."""

from collections.abc import Callable

import numpy as np

from ssst_jax.labels import naming, units
from ssst_jax.labels.annotations import OPEN, Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError

Timebase = Callable[[np.ndarray], np.ndarray]  # From a file's numbers to seconds.


def timebase(
    annotations: Annotations, label_fps: float | None, video: Timebase | None = None
) -> Timebase:
    """Frame numbers go by the file's own rate, else `label_fps`, else the video's frame times."""
    if video and annotations.in_frames and not (annotations.rate or label_fps):
        return video
    rate = units_per_second(annotations, label_fps)
    return lambda numbers: numbers / rate


def units_per_second(annotations: Annotations, label_fps: float | None) -> float:
    """What to divide the file's numbers by to get seconds, where there is no video to ask."""
    if not annotations.in_frames:
        return 1.0
    return annotations.rate or label_fps or rate_from_step(annotations.file, annotations.step)


def rate_from_step(name: str, step: int) -> float:
    """The rate of frame numbers that come with no video, where their spacing tells it."""
    if step != 25:
        raise UserError(
            f"{name}: the frame numbers could count at 1 fps, 25 fps or another rate. "
            "Say which with --label_fps."
        )
    return 25.0


def to_intervals(annotations: Annotations, phases: Phases, seconds_of: Timebase) -> Intervals:
    """Turns names into ids, and the file's numbers into seconds."""
    ids, spans = naming.phase_ids(annotations, phases), annotations.spans
    known = spans.end != OPEN
    ends = np.full(len(spans), OPEN)
    ends[known] = seconds_of(spans.end[known])
    intervals = Intervals(seconds_of(spans.start), ends, np.array([ids[n] for n in spans.name]))
    units.check_limit(annotations, intervals)
    return intervals
