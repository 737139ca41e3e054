"""After each save: refits the quick model, proposes timelines, and measures it out of fold."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.labelling import accuracy, marks
from ssst_jax.labelling.case import Case
from ssst_jax.labelling.encoder import Encoder
from ssst_jax.labelling.marks import Marks
from ssst_jax.labelling.moments import suspects
from ssst_jax.labelling.project import Project
from ssst_jax.labelling.proposal import Proposal
from ssst_jax.labelling.worker import Worker
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.files import write_json

if TYPE_CHECKING:
    from ssst_jax.labelling.quick_model import Featurizer, QuickModel

_WHITENING_VIDEOS = 16  # At most. Until there are that many, it is refitted as they double.


class Learner(Worker):
    def __init__(self, project: Project, encoder: Encoder) -> None:
        super().__init__()
        self._project, self._encoder = project, encoder
        self.activity = ""
        self.accuracy: dict[str, Any] | None = None
        self._history_path = project.workdir / "accuracy_by_videos.json"
        self.history: dict[str, Any] = {}  # On marked labels, by the number of videos with labels.
        with contextlib.suppress(FileNotFoundError, ValueError):
            self.history = json.loads(self._history_path.read_text())
        self._learned: tuple[Phases, dict[Case, Marks]] | None = None
        self._featurizer: Featurizer | None = None
        self._whitened_on, self._numbers = 0, itertools.count(1)
        self._rows: dict[Case, np.ndarray] = {}

    def step(self) -> bool:
        saves = self._project.saves
        phases, labels = lesson = self._lesson()
        if lesson == self._learned or not labels:
            return False
        self._learned = None  # Even an undo must then finish what this step may leave half done.
        self.activity = "Learning…" if any(labels.values()) else ""
        operations = {case: self._operation(case, labels[case], phases) for case in labels}
        self._whiten(list(labels))
        cases = {operations[case]: case for case in self._project.cases if case in operations}
        model = self._fit(cases, phases)
        for case, operation in operations.items():
            case.proposal = self._propose(model, case, operation, phases) if model else None
            self.activity = ""  # The video in view comes first.
            self.carry_on(saves == self._project.saves)
        self._measure({op: case for op, case in cases.items() if op.annotated}, lesson, saves)
        self._learned = lesson
        return True

    def _lesson(self) -> tuple[Phases, dict[Case, Marks]]:
        phases, cases = self._project.phases, self._project.by_urgency()
        labels = {case: case.marks for case in cases if case.encoded}
        renaming = any(mark.phase not in phases for each in labels.values() for mark in each)
        return phases, {} if renaming else labels

    def _operation(self, case: Case, labels: Marks, phases: Phases) -> Operation:
        operation, fps = self._project.operation(case), self._project.fps
        intervals, samples = marks.to_intervals(labels, phases), len(operation.labels)
        ids, points = intervals.at(np.arange(samples) / fps), intervals.points(samples, fps)
        return dataclasses.replace(operation, labels=ids, points=points)

    def _whiten(self, cases: Sequence[Case]) -> None:
        from ssst_jax.labelling.quick_model import Featurizer

        count = min(len(cases), _WHITENING_VIDEOS)
        everything = count == min(len(self._project.cases), _WHITENING_VIDEOS)
        if count >= 2 * self._whitened_on or (everything and count > self._whitened_on):
            self._featurizer = Featurizer([self._encoder.features(case) for case in cases[:count]])
            self._whitened_on, self._rows = count, {}

    def _rows_of(self, case: Case) -> np.ndarray:
        """They are held at half precision, since a source may have hundreds of hours."""
        assert self._featurizer
        if case not in self._rows:
            self._rows[case] = self._featurizer(self._encoder.features(case)).astype(np.float16)
        return self._rows[case].astype(np.float32)

    def _fit(self, cases: dict[Operation, Case], phases: Phases) -> QuickModel | None:
        from ssst_jax.labelling.quick_model import QuickModel

        assert self._featurizer
        rows_of, noise = lambda op: self._rows_of(cases[op]), self._featurizer.noise
        return QuickModel.fit(list(cases), rows_of, noise, len(phases))

    def _propose(
        self, model: QuickModel, case: Case, operation: Operation, phases: Phases
    ) -> Proposal:
        assert case.decoded
        rows, fps = self._rows_of(case), self._project.fps
        timeline = Timeline(phases, fps, model.propose(rows, operation.annotations))
        proposed = np.where(operation.labels == UNLABELLED, timeline.ids, UNLABELLED)
        moments = [each.moment(phases, fps) for each in suspects(proposed, model.by_frame(rows))]
        if case.proposal and (proposed == UNLABELLED).all():  # It may be accepted, then checked.
            moments = case.proposal.moments
        prediction = Prediction(case.name, timeline, case.decoded.clock)
        return Proposal(prediction, moments, next(self._numbers))

    def _measure(
        self, cases: dict[Operation, Case], lesson: tuple[Phases, dict[Case, Marks]], saves: int
    ) -> None:
        phases, labels = lesson

        def predict(train: Sequence[Operation], test: Sequence[Operation]) -> Any:
            self.carry_on(saves == self._project.saves)
            model = self._fit({operation: cases[operation] for operation in train}, phases)
            return model and [model.propose(self._rows_of(cases[op])).argmax(axis=1) for op in test]

        def accepted(case: Case) -> np.ndarray:
            chosen = tuple(mark for mark in labels[case] if mark.accepted)
            return self._operation(case, chosen, phases).labels != UNLABELLED

        scored = {operation: accepted(case) for operation, case in cases.items()}
        self.accuracy = accuracy.out_of_fold(scored, phases, predict)
        if self.accuracy and self.accuracy["marked"]["overall"] is not None:
            self.history = self.history | {str(len(cases)): self.accuracy["marked"]}
            write_json(self._history_path, self.history)
