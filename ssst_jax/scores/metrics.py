"""The three scoring protocols. All values are in percent, and NaN means undefined."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED, Phases

RELAXED_SECONDS = 10
PHASE_METRICS = ("jaccard", "precision", "recall", "f1")
METRICS = ("accuracy", *PHASE_METRICS, "edit")


@dataclasses.dataclass(frozen=True)
class Labelling:
    """One video's true and predicted phase ids, both [T]."""

    truth: np.ndarray
    predicted: np.ndarray
    fps: float

    def labelled(self) -> "Labelling":
        keep = self.truth != UNLABELLED
        return Labelling(self.truth[keep], self.predicted[keep], self.fps)


@dataclasses.dataclass(frozen=True)
class Protocol:
    """One protocol's values per video, unclipped: [V] or [V, K] for each metric."""

    per_video: dict[str, np.ndarray]
    propagated: tuple[str, ...] = ()  # Metrics whose mean one undefined phase makes undefined.

    def per_phase(self, metric: str) -> np.ndarray:
        """[K]"""
        return defined_mean(np.minimum(self.per_video[metric], 100))

    def summary(self, metric: str) -> tuple[float, float]:
        """The mean and sample deviation: over phases, or over videos for accuracy and edit."""
        values = self.per_phase(metric) if metric in PHASE_METRICS else self.per_video[metric]
        return mean_and_deviation(
            values if metric in self.propagated else values[~np.isnan(values)]
        )


@dataclasses.dataclass(frozen=True)
class Scores:
    videos: tuple[str, ...]
    phases: Phases
    protocols: dict[str, Protocol]
    confusion: np.ndarray  # [true K, predicted K], in samples.

    @property
    def strict(self) -> Protocol:
        return self.protocols["strict"]

    def to_json(self) -> dict[str, Any]:
        """`{protocol: {metric: {mean, std, per_phase, per_video}}}`, and the confusion matrix."""
        result: dict[str, Any] = {
            name: {metric: self._metric_json(protocol, metric) for metric in protocol.per_video}
            for name, protocol in self.protocols.items()
        }
        return result | {"phases": self.phases, "confusion": self.confusion.tolist()}

    def _metric_json(self, protocol: Protocol, metric: str) -> dict[str, Any]:
        mean, deviation = protocol.summary(metric)
        entry = {"mean": json_number(mean), "std": json_number(deviation)}
        if metric in PHASE_METRICS:
            entry["per_phase"] = self._by_phase(protocol.per_phase(metric))
        convert: Any = self._by_phase if metric in PHASE_METRICS else json_number
        values = map(convert, protocol.per_video[metric])
        return entry | {"per_video": dict(zip(self.videos, values, strict=True))}

    def _by_phase(self, values: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.phases, map(json_number, values), strict=True))


def score(videos: Mapping[str, Labelling], phases: Phases, order_known: bool) -> Scores:
    """Scores labelled time. The relaxed protocols need the phases in an agreed order."""
    count, strict = len(phases), []
    relaxed: dict[str, list[dict[str, Any]]] = {}
    confusion = np.zeros((count, count), int)
    for video in map(Labelling.labelled, videos.values()):
        strict.append(_strict(video, count))
        for name, mended in (("relaxed_official", False), ("relaxed_corrected", True)):
            if order_known:
                values = _values(video, _forgiven(video, count, mended), count)
                relaxed.setdefault(name, []).append(values)
        pairs = video.truth * count + video.predicted
        confusion += np.bincount(pairs, minlength=count**2).reshape(count, count)
    protocols = {"strict": Protocol(_stack(strict))}
    for name, rows in relaxed.items():
        protocols[name] = Protocol(_stack(rows), propagated=("jaccard", "recall"))
    return Scores(tuple(videos), phases, protocols, confusion)


def _values(video: Labelling, correct: np.ndarray, count: int) -> dict[str, Any]:
    """Accuracy, and Jaccard, precision and recall [K], given which samples count as correct."""
    truth, predicted = video.truth, video.predicted
    true, said = np.bincount(truth, minlength=count), np.bincount(predicted, minlength=count)
    union = true + np.bincount(predicted[truth != predicted], minlength=count)
    # A forgiven sample counts for both its true and its predicted phase.
    hits = np.bincount(truth[correct], minlength=count)
    hits += np.bincount(predicted[correct & (truth != predicted)], minlength=count)
    percent = np.where(true > 0, 100.0 * hits, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = {"jaccard": percent / union, "precision": percent / said, "recall": percent / true}
    return {"accuracy": 100 * correct.mean(), **ratios}


def _strict(video: Labelling, count: int) -> dict[str, Any]:
    values = _values(video, video.truth == video.predicted, count)
    f1 = 200 * values["jaccard"] / (100 + values["jaccard"])
    return values | {"f1": f1, "edit": _edit_score(video)}


def _forgiven(video: Labelling, count: int, mended: bool) -> np.ndarray:
    """Which samples [T] the challenge's script counts as correct."""
    ahead = video.predicted - video.truth
    correct = ahead == 0
    window = math.floor(RELAXED_SECONDS * video.fps + 0.5)
    for start, end, phase in runs(video.truth):
        span = min(window, end - start)
        first, last = slice(start, start + span), slice(end - span, end)
        late = (ahead[first] == -1) | ((ahead[first] == -2) & (phase >= count - 2))
        early = (ahead[last] == 1) | ((ahead[last] == 2) & (phase >= count - 4))
        correct[first] |= late
        # The script tests the run's last samples, but then forgives its first ones.
        correct[last if mended else first] |= early
    return correct


def _edit_score(video: Labelling) -> float:
    shorter, longer = sorted(
        (ids[np.append(True, np.diff(ids) != 0)] for ids in (video.truth, video.predicted)), key=len
    )
    distances = steps = np.arange(len(longer) + 1)  # One row of Levenshtein's table.
    for phase in shorter:
        best = np.minimum(distances[1:] + 1, distances[:-1] + (longer != phase))
        distances = np.minimum.accumulate(np.append(distances[0] + 1, best) - steps) + steps
    return float(100 * (1 - distances[-1] / len(longer)))


def _stack(rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    return {metric: np.array([row[metric] for row in rows]) for metric in rows[0]}


def defined_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of the values that are not NaN, or NaN where there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)


def mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """The mean and sample standard deviation. NaN where there are too few values."""
    mean = float(values.mean()) if len(values) else math.nan
    return mean, float(values.std(ddof=1)) if len(values) > 1 else math.nan


def json_number(value: float) -> Any:
    """JSON has no NaN or infinity, so they become null and "inf"."""
    return None if math.isnan(value) else "inf" if math.isinf(value) else float(value)
