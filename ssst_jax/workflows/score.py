"""Scores a folder of anyone's predictions against a folder of labels."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ssst_jax.data.source import SourceFile, list_files
from ssst_jax.labels import timing
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import UNLABELLED, Phases, known_phases, name_key
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note
from ssst_jax.scores.metrics import Labelling, Scores, score

EARLY_END_SECONDS = 5


def score_files(
    truth: Path, pred: Path, phases: Phases | None = None, label_fps: float | None = None
) -> Scores:
    """Pairs label tables by name, and scores every video that has a true one."""
    true_files = _by_subject(f for f in list_files(truth) if f.is_labels)
    if not true_files:
        raise UserError(f"{truth}: it holds no label table (.txt, .csv, .tsv or .xlsx).")
    # Where the folders overlap, a file must never be scored against itself.
    own = {file.location.resolve() for file in true_files.values()}
    pred_files = _by_subject(
        f for f in list_files(pred) if f.is_table and f.location.resolve() not in own
    )
    if missing := [file.subject for key, file in true_files.items() if key not in pred_files]:
        raise UserError(
            f"{pred}: no prediction for {some(missing)}. Add <name>_pred.csv or <name>_pred.txt "
            "for each, or give a --truth that holds only the videos to score."
        )
    if unscored := [file.subject for key, file in pred_files.items() if key not in true_files]:
        note(f"Passed over predictions that have no labels: {some(unscored)}.")
    pairs = {
        file.subject: (file.read_labels(), pred_files[key].read_labels(as_prediction=True))
        for key, file in true_files.items()
    }
    names = phases or _phases_of(list(pairs.values()))
    videos = {name: _align(*pair, names, label_fps) for name, pair in pairs.items()}
    return score(videos, names, order_known=bool(phases or known_phases(names)))


def _by_subject(files: Iterable[SourceFile]) -> dict[str, SourceFile]:
    """One table per video: `_pred.csv` before other `_pred` files, and those before the rest."""
    groups: dict[str, list[SourceFile]] = {}
    for file in files:
        groups.setdefault(file.subject.casefold(), []).append(file)

    def rank(file: SourceFile) -> int:
        return file.is_prediction + (file.is_prediction and file.suffix == ".csv")

    for group in groups.values():
        group.sort(key=rank, reverse=True)
        if len(group) > 1 and rank(group[0]) == rank(group[1]):
            raise UserError(f"{group[0]} and {group[1]} are about the same video. Keep one.")
    return {key: group[0] for key, group in groups.items()}


def _phases_of(pairs: list[tuple[Annotations, Annotations]]) -> Phases:
    """The truth's phases. A prediction may add only what a public data set's list holds."""
    phases = timing.infer_phases([truth for truth, _ in pairs])
    if known_phases(phases):
        both = timing.infer_phases([table for pair in pairs for table in pair])
        return both if known_phases(both) else phases
    for _, prediction in pairs:
        numbered = any(name_key(name).isdecimal() for name in set(prediction.spans.name))
        if numbered and not phases[0].isdecimal():
            raise UserError(f"{prediction.file}: it gives ids. List their names with --phases.")
    if phases[0].isdecimal():  # Numbers alone: a wrong one is a wrong answer, not a slip.
        return timing.infer_phases([table for pair in pairs for table in pair])
    return phases


def _align(
    truth: Annotations, prediction: Annotations, phases: Phases, label_fps: float | None
) -> Labelling:
    """Samples both tables at the same times."""
    rate = timing.units_per_second(truth, label_fps)
    true = timing.to_intervals(truth, phases, rate)
    fps, times = 1.0, None
    if truth.frames is not None and prediction.frames is not None:
        if len(truth.frames) == len(prediction.frames):
            return _row_by_row(truth, prediction, phases, rate)
        if truth.step == prediction.step:
            fps, times = rate / truth.step, truth.frames / rate
    prediction_rate = timing.units_per_second(prediction, label_fps)
    predicted = timing.to_intervals(prediction, phases, prediction_rate)
    if times is None:
        times = np.arange(math.ceil(_end(truth, true, predicted)), dtype=float)
    sample = prediction.step / prediction_rate if prediction.frames is not None else 1.0
    said = _holding_last(predicted, max(EARLY_END_SECONDS, sample, 1 / fps)).at(times)
    if 4 * true.ends[-1] + 60 < predicted.ends[-1] < math.inf:
        raise UserError(
            f"{prediction.file}: it lasts {predicted.ends[-1]:.0f} s, and {truth.file} "
            f"{true.ends[-1]:.0f} s. Give both in the same unit. If they are right, add rows with "
            "no phase to the labels, up to the video's end."
        )
    return _complete(Labelling(true.at(times), said, fps), times, truth, prediction)


def _row_by_row(
    truth: Annotations, prediction: Annotations, phases: Phases, rate: float
) -> Labelling:
    assert truth.frames is not None and prediction.frames is not None
    true = timing.to_intervals(truth, phases, rate).at(truth.frames / rate)
    said = timing.to_intervals(prediction, phases, rate).at(prediction.frames / rate)
    return _complete(
        Labelling(true, said, rate / truth.step), truth.frames / rate, truth, prediction
    )


def _end(truth: Annotations, true: timing.Intervals, predicted: timing.Intervals) -> float:
    """Where scoring stops. A starts-only truth does not say, so its prediction must."""
    if math.isfinite(true.ends[-1]):
        return float(true.ends[-1])
    if true.ids[-1] == UNLABELLED:
        return float(true.starts[-1])
    remedy = "Add a last row with the end time and no phase."
    if not math.isfinite(predicted.ends[-1]):
        raise UserError(f"{truth.file}: neither it nor its prediction says where it ends. {remedy}")
    end = float(max(predicted.ends[-1], true.starts[-1] + 1))
    note(f"{truth.file} gives no end, so its last phase is scored up to {end:g} s. {remedy}")
    return end


def _holding_last(predicted: timing.Intervals, seconds: float) -> timing.Intervals:
    """The prediction with its last phase held for that much longer."""
    count = np.flatnonzero(predicted.ids != UNLABELLED)[-1] + 1
    ends = predicted.ends[:count] + seconds * (np.arange(count) == count - 1)
    return dataclasses.replace(
        predicted, starts=predicted.starts[:count], ends=ends, ids=predicted.ids[:count]
    )


def _complete(
    video: Labelling, times: np.ndarray, truth: Annotations, prediction: Annotations
) -> Labelling:
    labelled = video.truth != UNLABELLED
    if not labelled.any():
        raise UserError(f"{truth.file}: no whole second is labelled. Check its units.")
    if (gaps := times[labelled & (video.predicted == UNLABELLED)]).size:
        raise UserError(
            f"{prediction.file}: it predicts nothing at {gaps[0]:g} s, which {truth.file} labels "
            f"({len(gaps) / video.fps:.0f} s are missing in all). Predict the whole video."
        )
    return video
