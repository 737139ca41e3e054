"""Runs a model over labelled operations, and scores it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation, Task
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.prediction.screening import ScreenedPredictor
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.scores import remaining
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.metrics import Scores, score
from ssst_jax.scores.reliability import Reliability
from ssst_jax.scores.remaining import RemainingErrors
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.temporal import gaps


@dataclasses.dataclass(frozen=True)
class Results:
    """A model's timeline for each of some operations."""

    task: Task
    timelines: dict[Operation, Timeline]
    offline: Results | None = None  # The same model's offline predictions.
    remaining: dict[str, RemainingErrors] = dataclasses.field(default_factory=dict)  # By video.

    def __or__(self, other: Results) -> Results:
        """With another fold's."""
        offline = self.offline and other.offline and self.offline | other.offline
        timelines = self.timelines | other.timelines
        return Results(self.task, timelines, offline, self.remaining | other.remaining)

    @property
    def modes(self) -> dict[str, Results]:
        return {"online": self} | ({"offline": self.offline} if self.offline else {})

    @functools.cached_property
    def scores(self) -> Scores:
        videos = {
            operation.name: Labelling(operation.labels, timeline.ids, self.task.fps)
            for operation, timeline in self.timelines.items()
        }
        return score(videos, self.task.phases, self.task.order_known)

    @property
    def accuracy(self) -> float:
        """The strict mean over videos."""
        return self.scores.strict.summary("accuracy")[0]

    @functools.cached_property
    def reliability(self) -> Reliability:
        """Over the samples of all the videos together."""
        probabilities = np.concatenate([each.probabilities for each in self.timelines.values()])
        return Reliability.of(probabilities, np.concatenate([op.labels for op in self.timelines]))

    def to_json(self) -> dict[str, Any]:
        found = self.scores.to_json() | {"calibration": self.reliability.to_json()}
        return found | ({"remaining": remaining.to_json(self.remaining)} if self.remaining else {})


def predict_all(checkpoint: Checkpoint, operations: Sequence[Operation]) -> Results:
    """Labels prepared operations as a forced `Recognizer` would, online and offline."""
    record, online, offline, errors = checkpoint.record, {}, {}, {}
    predictor = ScreenedPredictor(record, checkpoint.params())
    store = FeatureStore(FrozenEncoder.of(checkpoint), Corpus(operations))
    for operation, features in zip(operations, store, strict=True):
        screened = predictor.screened(zip(features, operation.jpegs(), strict=True))
        modes = predictor.modes(screened, offline=True, force=True)
        online[operation], offline[operation] = (Timeline.of(record.task, each) for each in modes)
        if predictor.remaining:
            errors[operation.name] = RemainingErrors.of(
                modes[0]["remaining"], record.task.fps, predictor.remaining.median_length
            )
    return Results(record.task, online, Results(record.task, offline), errors)


def phase_counts(operations: Sequence[Operation], task: Task) -> np.ndarray:
    """Labelled samples per phase, [K]."""
    labels = np.concatenate([operation.labels for operation in operations])
    return np.bincount(labels[labels != UNLABELLED], minlength=len(task.phases))


def guess_commonest(task: Task, train: Sequence[Operation], test: Sequence[Operation]) -> Results:
    """The baseline to beat: always the training videos' commonest phase."""
    guess = np.eye(len(task.phases))[phase_counts([*map(gaps.midway, train)], task).argmax()]
    timelines = {
        op: Timeline(task.phases, task.fps, np.tile(guess, (len(op.labels), 1))) for op in test
    }
    return Results(task, timelines)
