"""Turns annotations into the one thing that they all mean: phase ids over seconds."""

from collections.abc import Callable

import numpy as np

from ssst_jax.labels import frames, naming, timecodes, units
from ssst_jax.labels.annotations import OPEN, Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError

type Timebase = Callable[[np.ndarray], np.ndarray]  # From a file's numbers to seconds.


def timebase(
    annotations: Annotations, label_fps: float | None, video: Timebase | None = None
) -> Timebase:
    """Frame numbers go by the file's own rate, else `label_fps`, else the video's frame times."""
    if annotations.timecode:
        given = label_fps or (1 / float(np.ptp(video(np.array([-1.0, 0.0])))) if video else None)
        timecodes.check_rate(annotations, given)
        return lambda times: timecodes.to_seconds(times, given or 1, annotations.timecode == ";")
    stated = annotations.rate or label_fps or annotations.rate_question
    if video and annotations.in_frames and not stated:
        return video
    rate = units_per_second(annotations, label_fps)
    return lambda numbers: numbers / rate


def units_per_second(annotations: Annotations, label_fps: float | None) -> float:
    """What to divide the file's numbers by to get seconds, where there is no video to ask."""
    if not annotations.in_frames:
        return 1.0
    check_rate_known(annotations, label_fps)
    step = annotations.step if annotations.frames is not None else 1
    return annotations.rate or label_fps or rate_from_step(annotations.file, step)


def check_rate_known(annotations: Annotations, label_fps: float | None) -> None:
    """Asks for a rate that no video could tell."""
    if annotations.rate_question and not (annotations.rate or label_fps):
        raise UserError(f"{annotations.file}: {annotations.rate_question}")


def likelier_reading(
    annotations: Annotations, label_fps: float | None, seconds: float | None
) -> Annotations:
    """Whole numbers with no heading are seconds, unless only frames fit the recording's length.

    Frames need a sign of their own too: a `label_fps`, or ends that are inclusive.
    """
    if (in_frames := annotations.as_frames) is None:
        return annotations
    reach, inclusive = annotations.spans.end.max(), frames.ends_are_inclusive(annotations.spans)
    if seconds is None:
        return in_frames if label_fps and inclusive else annotations
    too_long = reach > 2 * seconds + units.LENGTH_TOLERANCE_SECONDS
    nearer = label_fps and abs(reach / label_fps - seconds) <= abs(reach - seconds)
    return (
        in_frames
        if (too_long and (label_fps or inclusive)) or (nearer and inclusive)
        else annotations
    )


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
