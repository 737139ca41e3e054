"""Samples a true and a predicted annotation at the same times."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels import timing
from ssst_jax.labels.annotations import OPEN, Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.labels.units import Extent
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.scores.labelling import Labelling

EARLY_END_SECONDS = 5
_CLOSING_ROW = "a last row with the end time and no phase"


def align(
    truth: Annotations,
    prediction: Annotations,
    phases: Phases,
    label_fps: float | None,
    pred_fps: float | None = None,
) -> Labelling:
    """Compares per-frame tables row by row, and anything else at each whole second."""
    if truth.only_points:
        raise UserError(
            f"{truth.file}: it holds only points, which are never scored against, as they say "
            "nothing of boundaries. Label this video with 'start, end, phase', or leave it out."
        )
    own_fps = pred_fps or label_fps
    truth = timing.likelier_reading(truth, label_fps, _length(prediction, own_fps))
    prediction = timing.likelier_reading(prediction, own_fps, _length(truth, label_fps))
    if label_fps and not pred_fps:
        remedy = "Give the truth's as --label_fps, and the prediction's as --pred_fps."
        check_one_rate((truth, prediction), remedy)
    rate = timing.units_per_second(truth, label_fps)
    true = _extent(truth, phases, label_fps)
    fps, times = 1.0, None
    if truth.frames is not None and prediction.frames is not None:
        if _same_rows(truth.frames, prediction.frames, truth.step == prediction.step):
            times, predicted = truth.frames / rate, _extent(prediction, phases, rate)
            said = predicted.intervals.at(prediction.frames / rate)
            return _labelling(true, predicted, times, said, rate / truth.step)
        if truth.step == prediction.step:
            fps, times = rate / truth.step, truth.frames / rate
    prediction_rate = timing.units_per_second(prediction, own_fps)
    predicted = _extent(prediction, phases, own_fps)
    _check_units(true, predicted)
    if times is None:
        times = np.arange(math.ceil(_end(true, predicted)), dtype=float)
    sample = prediction.step / prediction_rate if prediction.frames is not None else 1.0
    held = _holding_last(predicted.intervals, max(EARLY_END_SECONDS, sample, 1 / fps))
    return _labelling(true, predicted, times, held.at(times), fps)


def check_one_rate(files: Sequence[Annotations], remedy: str) -> None:
    """Refuses one rate for a tool's own frames and for the video's, which seldom agree."""
    asking = (file for file in files if (file.in_frames or file.timecode) and not file.rate)
    by_tool = {bool(file.rate_question): file.file for file in asking}
    if len(by_tool) > 1:
        raise UserError(
            f"{by_tool[True]}: it counts frames at its project's rate, and {by_tool[False]} at a "
            f"rate that may differ. {remedy}"
        )


def _extent(annotations: Annotations, phases: Phases, label_fps: float | None) -> Extent:
    seconds_of = timing.timebase(annotations, label_fps)
    return Extent(annotations, timing.to_intervals(annotations, phases, seconds_of))


def _length(annotations: Annotations, label_fps: float | None) -> float | None:
    """The seconds that a file reaches, if its unit is beyond doubt."""
    if annotations.as_frames or (annotations.in_frames and not (label_fps or annotations.rate)):
        return None
    last = annotations.spans[-1]
    reach = last.start if last.end == OPEN else last.end
    return reach / timing.units_per_second(annotations, label_fps)


def _same_rows(true: np.ndarray, predicted: np.ndarray, same_step: bool) -> bool:
    """Whether two lists of frame numbers are the same samples, however each side counts."""
    if len(true) != len(predicted):
        return False
    return not same_step or np.ptp(true - predicted) <= np.ptp(true) / max(1, len(true) - 1) / 2


def _check_units(true: Extent, predicted: Extent) -> None:
    """Refuses two files whose times cannot be in one unit, and blames the likelier one."""
    for one, other in ((true, predicted), (predicted, true)):
        if one.hours_past(other.reach):
            raise one.misfit(other.annotations.file, other.reach)
    for one, other in ((true, predicted), (predicted, true)):
        if one.too_compressed(other.reach):
            raise one.misfit(other.annotations.file, other.reach)
    may_be_partial = true.annotations.from_tool or true.intervals.labelled().ends[-1] == OPEN
    if not may_be_partial and predicted.reach > 4 * true.reach + 60:
        raise true.misfit(predicted.annotations.file, predicted.reach)


def _end(true: Extent, predicted: Extent) -> float:
    """Where scoring stops. A last phase whose end is open lasts as long as the prediction."""
    labelled = true.intervals.labelled()
    if labelled.ends[-1] != OPEN:
        return float(labelled.ends[-1])
    truth, prediction = true.annotations.file, predicted.annotations.file
    if (last := predicted.intervals.labelled().ends[-1]) == OPEN:
        raise UserError(
            f"{truth}: neither it nor its prediction says where it ends. Add {_CLOSING_ROW}."
        )
    lengths = labelled.ends - labelled.starts
    if last - true.reach <= min(EARLY_END_SECONDS, lengths.min() / 2):
        raise UserError(
            f"{prediction}: it ends at {last:g} s, but the last phase of {truth} only starts at "
            f"{true.reach:g} s. Predict the whole video. If it does end there, give the labels "
            f"{_CLOSING_ROW}."
        )
    note(f"{truth} gives no end, so it is scored up to its prediction's, {predicted.reach:g} s.")
    return predicted.reach


def _holding_last(predicted: Intervals, seconds: float) -> Intervals:
    """The prediction with its last phase held for that much longer."""
    labelled = predicted.labelled()
    ends = np.append(labelled.ends[:-1], labelled.ends[-1] + seconds)
    return dataclasses.replace(labelled, ends=ends)


def _labelling(
    true: Extent, predicted: Extent, times: np.ndarray, said: np.ndarray, fps: float
) -> Labelling:
    """Refuses a prediction that leaves out labelled time."""
    truth, ids = true.annotations.file, true.intervals.at(times)
    if (ids == UNLABELLED).all():
        raise UserError(f"{truth}: no whole second is labelled. Give its times in seconds.")
    if (gaps := times[(ids != UNLABELLED) & (said == UNLABELLED)]).size:
        one_in_frames = true.annotations.in_frames != predicted.annotations.in_frames
        or_rate = ", or check --label_fps" if one_in_frames else ""
        raise UserError(
            f"{predicted.annotations.file}: it predicts nothing at {gaps[0]:g} s, which {truth} "
            f"labels ({len(gaps) / fps:.0f} s are missing in all). "
            f"Predict the whole video{or_rate}."
        )
    return Labelling(ids, said, fps)
