"""Where a source's annotations meet its recordings' frames."""

from collections.abc import Mapping

import numpy as np

from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels import naming, timing, units
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.intervals import Intervals, Points
from ssst_jax.labels.phases import UNLABELLED, Phases, known_phases
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.clock import Clock


class SourceLabels:
    """The recordings' labels by name, checked before any video is decoded."""

    def __init__(
        self,
        annotations: Mapping[str, Annotations],
        phases: Phases | None,
        label_fps: float | None,
        usual_fps: float | None = None,
    ) -> None:
        """`usual_fps` is the rate of a data set's own frame numbers, if not the videos'."""
        self.annotations = annotations
        files = list(self.annotations.values())
        # A rate that was given for a tool's own frames says nothing of other files' frames.
        for_tool = any(file.rate_question and not file.rate for file in files)
        self._tool_fps, self._table_fps = (
            label_fps,
            usual_fps if for_tool else label_fps or usual_fps,
        )
        self.phases = phases or naming.infer_phases(files)
        self.order_known = bool(phases or known_phases(self.phases))
        for file in files:
            naming.phase_ids(file, self.phases)
            timing.check_rate_known(file, label_fps)
        if not phases:
            naming.check_counting(files, self.phases)

    def ids(self, recording: Recording, clock: Clock, samples: int, fps: float) -> np.ndarray:
        """The phase that intervals give each sample: [T]."""
        if recording.name not in self.annotations:
            return np.full(samples, UNLABELLED)
        return self._intervals(recording, clock, fps).at(np.arange(samples) / fps)

    def points(self, recording: Recording, clock: Clock, samples: int, fps: float) -> Points:
        if recording.name not in self.annotations:
            return ()
        return self._intervals(recording, clock, fps).points(samples, fps)

    def _intervals(self, recording: Recording, clock: Clock, fps: float) -> Intervals:
        return self.fitted(self.annotations[recording.name], self.phases, recording, clock, fps)

    def fitted(
        self, written: Annotations, phases: Phases, recording: Recording, clock: Clock, fps: float
    ) -> Intervals:
        """Any labels of the recording, in seconds. Refuses those that do not fit its length."""
        label_fps = self._tool_fps if written.rate_question else self._table_fps
        annotations = timing.likelier_reading(written, label_fps, clock.seconds)
        seconds_of = _timebase(annotations, recording, clock, label_fps)
        try:
            return _fitted(annotations, phases, seconds_of, clock, 1 / fps)
        except UserError as error:
            if not recording.frame_numbers:
                raise
            raise UserError(
                f"{error} If the images' numbers count at a rate of their own, give --image_fps."
            ) from error


def labelled_frames(
    recording: Recording, clock: Clock, label_fps: float | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's frame number and time in seconds, if the recording has a per-frame label file."""
    try:
        annotations = recording.labels.read_labels() if recording.labels else None
    except UserError:  # It only has the video's name, as notes on the case might.
        return None
    if annotations is None or annotations.frames is None:
        return None
    seconds_of = _timebase(annotations, recording, clock, label_fps)
    _fitted(annotations, tuple(annotations.names), seconds_of, clock)
    return annotations.frames.astype(int), seconds_of(annotations.frames)


def _timebase(
    annotations: Annotations, recording: Recording, clock: Clock, label_fps: float | None
) -> timing.Timebase:
    seconds_of = timing.timebase(annotations, label_fps, clock.seconds_of)
    if not (annotations.in_frames and (images := recording.frame_numbers)):
        return seconds_of
    if annotations.origin is None:
        if annotations.frames is None or len(annotations.frames) != len(images):
            return seconds_of
        edges = np.append(images, images[0] + clock.frame_count) - images[0]  # A line per image.
        return lambda lines: clock.seconds_of(np.interp(lines, np.arange(len(edges)), edges))
    # A folder of images starts at its first image, whatever that one's number.
    if images[0] and (rate := recording.image_fps) and (annotations.rate or label_fps):
        # The two count apart, so the recording's first image is number 0 or 1.
        return lambda numbers: seconds_of(numbers) - (images[0] - 1) / rate
    first = images[0] - annotations.origin
    return lambda numbers: seconds_of(numbers - first)


def _fitted(
    annotations: Annotations,
    phases: Phases,
    seconds_of: timing.Timebase,
    clock: Clock,
    sample_seconds: float = 0.0,
) -> Intervals:
    """The labels on the recording's clock. Refuses any that do not fit its length."""
    intervals = timing.to_intervals(annotations, phases, seconds_of)
    row_seconds = np.ptp(seconds_of(np.array([-annotations.step, 0.0])))
    extent = units.Extent(annotations, intervals)
    units.check_against_video(extent, clock.seconds, max(sample_seconds, row_seconds))
    return intervals
