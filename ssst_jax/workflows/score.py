"""Scores anyone's predictions against labels."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.features.folder import feature_files, holds_features
from ssst_jax.data.features.reading import labels_in_seconds
from ssst_jax.data.features.writing import SUFFIX
from ssst_jax.data.operation import Operation
from ssst_jax.data.sources import excerpts
from ssst_jax.data.sources.label_file import Labels
from ssst_jax.data.sources.listing import SourceFile, list_files
from ssst_jax.data.sources.public import autolaparo, cataract101, jigsaws
from ssst_jax.labels import registry
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases, parse_phases
from ssst_jax.labels.video_names import VIDEO_SUFFIXES
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.evaluation.methods import Methods
from ssst_jax.reports.evaluation.table_files import table_files
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note
from ssst_jax.scores.metrics import Scores
from ssst_jax.scores.pairs import score_pairs
from ssst_jax.workflows.keywords import check_rates

type One = str | os.PathLike[str] | Timeline | Labels
type Side = One | Mapping[str, One]  # One video's, a folder or zip file, or each video's by name.


class _Entry(NamedTuple):
    """One video's labels or prediction, not yet read."""

    video: str
    read: Callable[[], Annotations]
    location: Path | None = None
    phases: Phases = ()  # Those of the model that made a timeline.


class _Scored(SourceFile):
    """With no video at hand, `case1.mp4.csv` can only be about `case1`."""

    @property
    def subject(self) -> str:
        name = super().subject
        return name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name


def score(
    truth: Side,
    pred: Side | Sequence[Side],
    phases: str | Sequence[str] | None = None,
    label_fps: float | None = None,
    group_by: str | None = None,
    tier: str | None = None,
    pred_fps: float | None = None,
) -> dict[str, Any]:
    """What `ssst score --json` prints. A list as `pred` holds several methods' predictions."""
    methods = pred if isinstance(pred, list | tuple) else [pred]
    for side in (truth, *(methods or [pred])):
        for one in side.values() if isinstance(side, Mapping) else [side]:
            if not isinstance(one, str | os.PathLike | Timeline | Labels):
                raise UserError(
                    f"score was given a {type(one).__name__}. Give paths, timelines or labels, or "
                    "a dict of them by video. Timeline(names, fps, probabilities) wraps an array."
                )
    check_rates(label_fps=label_fps, pred_fps=pred_fps)
    names = parse_phases(phases) if phases else None
    return score_methods(truth, methods, names, label_fps, group_by, tier, pred_fps).to_json()


def score_methods(
    truth: Side,
    methods: Sequence[Any],
    phases: Phases | None = None,
    label_fps: float | None = None,
    group_by: str | None = None,
    tier: str | None = None,
    pred_fps: float | None = None,
) -> Methods:
    """Pairs videos by name, and scores each method on every video that has true labels."""
    true = _of_features(truth, label_fps)
    true = true or _entries(truth, False, _videos_in(methods[0]) if methods else [], tier)
    if not true:
        raise UserError(f"{truth}: it holds no label file ({', '.join(registry.suffixes())}).")
    labels = {key: entry.read() for key, entry in true.items()}
    scores: dict[str, Scores] = {}
    for number, pred in enumerate(methods, start=1):
        name = os.fspath(pred) if isinstance(pred, str | os.PathLike) else f"method {number}"
        if name in scores:
            raise UserError(f"{name} is given twice. Give each method's predictions once.")
        said = _paired(true, pred, name, _is_one(truth), tier)
        pairs = {entry.video: (labels[key], said[key].read()) for key, entry in true.items()}
        possible = next(iter(said.values())).phases
        if any(jigsaws.eyes(video) for video in pairs):  # Few trials have every gesture.
            possible += jigsaws.GESTURES
        scores[name] = score_pairs(
            pairs, phases, label_fps, tuple(dict.fromkeys(possible)), pred_fps
        )
    if len(scores) == 1:
        return Methods(scores)
    videos = [Operation(entry.video, np.zeros(0, int), "", tuple) for entry in true.values()]
    return Methods(scores, groups.indices(groups.assign(videos, group_by)))


def write_tables(methods: Methods, out: Path) -> None:
    OutputFolder(out).write(table_files(methods.tables(), folder=""))
    note(f"The tables are in {out}, as CSV and LaTeX.")


def _paired(
    true: dict[str, _Entry], pred: Side, name: str, one_truth: bool, tier: str | None
) -> dict[str, _Entry]:
    # Where the folders overlap, a file must never be scored against itself.
    videos, locations = [e.video for e in true.values()], {e.location for e in true.values()}
    said = _entries(pred, True, videos, tier, passed_over=locations)
    for key in true.keys() - said.keys():
        if eye := next((eye for eye in jigsaws.eyes(key) if eye in said), None):
            said[key] = said.pop(eye)
    if len(true) == len(said) == 1 and _is_one(pred) and (one_truth or "" in said):
        return dict(zip(true, said.values(), strict=True))
    if "" in said or "" in true:
        raise UserError("Nothing says which video a timeline is of. Give {name: timeline}.")
    if missing := [entry.video for key, entry in true.items() if key not in said]:
        raise UserError(
            f"{name}: no prediction for {some(missing)}. Add <name>_pred.csv or <name>_pred.txt "
            "for each, or give a --truth that holds only the videos to score."
        )
    if unscored := [entry.video for key, entry in said.items() if key not in true]:
        note(f"Passed over predictions that have no labels: {some(unscored)}.")
    return said


def _is_one(side: Side) -> bool:
    """Whether it is one file or timeline."""
    if isinstance(side, str | os.PathLike):
        suffixes = *registry.suffixes(), SUFFIX
        return Path(side).suffix.lower() in suffixes and not Path(side).is_dir()
    return not isinstance(side, Mapping)


def _files(side: str | os.PathLike[str]) -> list[SourceFile]:
    path = Path(side).expanduser()
    files = [SourceFile.at(path)] if _is_one(side) else [f for f in list_files(path) if f.is_table]
    return [_Scored(f.root, f.path, f.size, f.stamp, f.archive, f.entry) for f in files]


def _videos_in(side: Side) -> list[str]:
    """The names that a side goes by, before any of its files is read."""
    if isinstance(side, Timeline | Labels):
        return [_entry(side, True).video]
    return list(side) if isinstance(side, Mapping) else [file.subject for file in _files(side)]


def _entries(
    side: Side,
    as_prediction: bool,
    videos: Sequence[str],
    tier: str | None,
    passed_over: Iterable[Path | None] = (),
) -> dict[str, _Entry]:
    """By name, in lower case. A lone timeline has none. `videos` are the other side's names."""
    if isinstance(side, Mapping):
        return {
            n.casefold(): _entry(each, as_prediction, tier)._replace(video=n)
            for n, each in side.items()
        }
    if isinstance(side, Timeline | Labels):
        entry = _entry(side, as_prediction)
        return {entry.video.casefold(): entry._replace(video=entry.video or "timeline")}
    files, others = _files(side), set(passed_over)
    if not _is_one(side):
        files = [file for file in files if as_prediction or file.is_labels]
        files = [file for file in files if file.location.resolve() not in others]
    found = (excerpts.predictions_of if as_prediction else _truths_of)(files, videos)
    chosen = by_subject(found or files[: _is_one(side)])  # A lone file says why it holds none.
    return {key: _entry(file, as_prediction, tier) for key, file in chosen.items()}


def _of_features(side: Side, label_fps: float | None) -> dict[str, _Entry]:
    """The labels in a file of features, or in a folder that holds such files and no label file."""
    if not isinstance(side, str | os.PathLike):
        return {}
    if not holds_features(path := Path(side).expanduser(), but=lambda file: file.is_labels):
        return {}
    found = {name: labels_in_seconds(f, label_fps) for name, f in feature_files(path).items()}
    if not (labels := {name: Labels(each) for name, each in found.items() if each}):
        raise UserError(f"{side}: its features have no labels to score against.")
    return _entries(labels, False, [], None)


def _truths_of(files: Sequence[SourceFile], predicted: Sequence[str]) -> list[SourceFile]:
    """A public data set's other tables are passed over, unless a prediction is named after one."""
    public = jigsaws.truths(files) + cataract101.truths(files) + autolaparo.truths(files, predicted)
    if public:
        wanted = set(map(str.casefold, predicted)) - {file.subject.casefold() for file in public}
        files = [file for file in files if file.subject.casefold() in wanted]
    return [*public, *excerpts.truths_of(files, predicted)]


def _entry(one: One | SourceFile, as_prediction: bool, tier: str | None = None) -> _Entry:
    if isinstance(one, Timeline):
        return _Entry("", partial(Annotations.of, "The timeline", one.intervals()), None, one.names)
    if isinstance(one, Labels):
        annotations = dataclasses.replace(
            one.annotations, rate=one.annotations.rate or one.label_fps
        )
        return _entry(annotations.file, as_prediction)._replace(read=lambda: annotations)
    file = one if isinstance(one, SourceFile) else SourceFile.at(Path(one).expanduser())
    return _Entry(
        file.subject, partial(file.read_labels, as_prediction, tier), file.location.resolve()
    )


def by_subject(files: Iterable[SourceFile]) -> dict[str, SourceFile]:
    """One file per video: `_pred.csv` before other `_pred` files, and those before the rest."""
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
