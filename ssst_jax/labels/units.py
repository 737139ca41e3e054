"""Refuses labels whose times cannot be seconds from the recording's start, and says why."""

import dataclasses

import numpy as np

from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS

LENGTH_TOLERANCE_SECONDS = 10.0
_MINUTES_SHARE = 1 / 40  # Minutes read as seconds fill a 60th of a recording, or more if rounded.
_LEAST_SHARE = 1 / 20  # Seconds read as frames fill about a 25th, and so do times written as 0950.
_LAST_TIME_OF_DAY = 2400  # Whether it is written 24:00 or 2400.
_HOUR = 3600

_MINUTES = "Its times look like minutes, or hours and minutes. Give seconds, mm:ss or h:mm:ss."
_TIMES_OF_DAY = "Its times look like times of day, or a timecode. Count from the video's start."
_EXCEL = (
    "Its times look like mm:ss that Excel or another spreadsheet took for hours and minutes. "
    "Type 24:30 as 0:24:30, or give seconds."
)
_MINUTES_AND_FRAMES = "Its times look like mm:ss:frames. Put 00: before each, and give --label_fps."
_MILLISECONDS = "Its times look like milliseconds. Give seconds."
_FRAMES = (
    "Its times look like frame numbers. Head their columns 'start_frame' and 'end_frame', and "
    "give --label_fps."
)
_MILLISECONDS_OR_FRAMES = (
    "Give seconds, not milliseconds. If these are frame numbers, head their columns 'start_frame' "
    "and 'end_frame'."
)


@dataclasses.dataclass(frozen=True)
class Extent:
    """The part of a recording that a file's labels cover."""

    annotations: Annotations
    intervals: Intervals

    @property
    def start(self) -> float:
        return float(self.intervals.labelled().starts[0])

    @property
    def reach(self) -> float:
        return self.intervals.reach

    def too_compressed(self, seconds: float) -> bool:
        """Whether it is squeezed into a moment of a recording that lasts that long."""
        if self.annotations.from_tool:
            return False
        starts = self.intervals.starts
        may_be_times_of_day = len(starts) > 1 and self.reach <= _LAST_TIME_OF_DAY
        first = starts[0] if may_be_times_of_day else 0
        share = _LEAST_SHARE if self.annotations.in_frames or first >= 60 else _MINUTES_SHARE
        return 0 < self.reach - first < share * seconds

    def hours_past(self, seconds: float) -> bool:
        """Whether times of day, frames, milliseconds or Excel would explain how late it ends."""
        if not seconds or self.reach < _HOUR:
            return False
        ratio = self.reach / seconds
        other_in_minutes = 1 / _MINUTES_SHARE < ratio < 500 and not _whole_minutes(self.intervals)
        starts_late = self.start > seconds and self.start >= _HOUR
        return starts_late or (ratio > 1 / _LEAST_SHARE and not other_in_minutes)

    def _likely_cause(self, seconds: float) -> str:
        """Why it might not fit a recording that lasts that long, with the remedy."""
        ratio, late = self.reach / seconds, self.start > max(60, self.reach - self.start)
        if self.annotations.in_frames and not self.annotations.rate:
            rate = self.annotations.spans.end[np.isfinite(self.annotations.spans.end)].max(
                initial=0
            )
            fits = f": they would fill it at about {rate / seconds:.3g} fps" if rate else ""
            return (
                f"Check that they belong together, and give the frames' rate as --label_fps{fits}."
            )
        if self.annotations.from_tool:
            return (
                "Check that they were made on this very video, and not on a longer or joined one."
            )
        if late and (ratio > 1 or self.too_compressed(seconds)):
            return _TIMES_OF_DAY
        if ratio < _MINUTES_SHARE:
            return _MINUTES
        if ratio > 10 and _whole_minutes(self.intervals):
            return _EXCEL
        if (
            50 < ratio < 70
            and (self.intervals.starts % 60 < 30).all()
            and len(self.intervals.starts) > 3
        ):
            return _MINUTES_AND_FRAMES
        if ratio > 10:
            return _FRAMES if ratio < 100 else _MILLISECONDS
        return "Check that they belong together, and that times are seconds, mm:ss or h:mm:ss."

    def misfit(self, other: str, seconds: float) -> UserError:
        """The error for labels that do not fit `other`, which lasts that long."""
        cause = self._likely_cause(seconds)
        if self.reach < seconds and self.annotations.origin is not None:
            cause += f" If they are right, add a row with no phase that reaches {seconds:.0f} s."
        place = self.annotations.place_of(self.annotations.spans[-1])
        start = f"start at {self.start:.0f} s and " if self.start >= 1 else ""
        return UserError(
            f"{place}: the labels {start}reach {self.reach:.0f} s, but {other} lasts "
            f"{seconds:.0f} s. {cause}"
        )


def check_limit(annotations: Annotations, intervals: Intervals) -> None:
    if intervals.reach > MAX_HOURS * _HOUR:
        cause = _EXCEL if _whole_minutes(intervals) else _MILLISECONDS_OR_FRAMES
        if annotations.in_frames or annotations.from_tool:
            cause = "Check its times, and any --label_fps."
        place = annotations.place_of(annotations.spans[-1])
        raise UserError(f"{place}: past the limit of {MAX_HOURS} hours. {cause}")


def check_against_video(labels: Extent, seconds: float, sample_seconds: float) -> None:
    """Refuses labels whose length says that they count in other units, or suit another video."""
    tolerance = max(LENGTH_TOLERANCE_SECONDS, sample_seconds)
    # Intervals may leave the end of a video unlabelled, but hardly most of it.
    shortest = seconds if labels.annotations.frames is not None else seconds / 2
    start, end = labels.intervals.starts[-1], labels.intervals.ends[-1]
    # A last point may lie anywhere in a long last phase.
    short = start < end < shortest - tolerance or labels.too_compressed(seconds)
    if (short and not labels.annotations.from_tool) or labels.reach > seconds + tolerance:
        raise labels.misfit("the video", seconds)


def _whole_minutes(intervals: Intervals) -> bool:
    return not np.append(intervals.starts % 60, intervals.reach % 60).any()
