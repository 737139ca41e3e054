"""The three scoring protocols. All values are in percent, and NaN means undefined."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ssst_jax.labels.phases import Phases
from ssst_jax.scores import relaxed, segments
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.timing import Timing

PHASE_METRICS = ("jaccard", "precision", "recall", "f1")
METRICS = ("accuracy", *PHASE_METRICS, "edit")
SEGMENT_METRICS = tuple(segments.OVERLAPS)


@dataclasses.dataclass(frozen=True)
class Protocol:
    """One protocol's values per video, unclipped: [V] or [V, K] for each metric."""

    per_video: dict[str, np.ndarray]
    propagated: tuple[str, ...] = ()  # Metrics whose mean one undefined phase makes undefined.

    def per_phase(self, metric: str) -> np.ndarray:
        """[K]"""
        return defined_mean(np.minimum(self.per_video[metric], 100))

    def summary(self, metric: str) -> tuple[float, float]:
        """The mean and sample deviation: over phases for `PHASE_METRICS`, or else over videos."""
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
    fps: tuple[float, ...]  # The rate at which each video was sampled.
    why_not_relaxed: str | None  # A sentence, where the relaxed protocols are left out.
    timing: Timing

    @property
    def strict(self) -> Protocol:
        return self.protocols["strict"]

    @property
    def sampling(self) -> str:
        """The sampling rate in words. Relaxed scores change with it."""
        low, high = min(self.fps), max(self.fps)
        return f"sampled at {low:g} fps" if low == high else f"sampled at {low:g} to {high:g} fps"

    def to_json(self) -> dict[str, Any]:
        """`{protocol: {metric: {mean, std, per_phase, per_video}}}`, and what it rests on."""
        result: dict[str, Any] = {
            name: {metric: self._metric_json(protocol, metric) for metric in protocol.per_video}
            for name, protocol in self.protocols.items()
        }
        return result | {
            "timing": self._timing_json(),
            "phases": list(self.phases),
            "confusion": self.confusion.tolist(),
            "fps": self.fps[0] if len(set(self.fps)) == 1 else None,
            "fps_per_video": dict(zip(self.videos, self.fps, strict=True)),
            "why_not_relaxed": self.why_not_relaxed,
        }

    def _metric_json(self, protocol: Protocol, metric: str) -> dict[str, Any]:
        mean, deviation = protocol.summary(metric)
        entry = {"mean": json_number(mean), "std": json_number(deviation)}
        if metric in PHASE_METRICS:
            entry["per_phase"] = self._by_phase(protocol.per_phase(metric))
        convert: Any = self._by_phase if metric in PHASE_METRICS else json_number
        values = map(convert, protocol.per_video[metric])
        return entry | {"per_video": dict(zip(self.videos, values, strict=True))}

    def _timing_json(self) -> dict[str, Any]:
        medians = self.timing.per_phase()
        entries = {name: {"per_phase": self._by_phase(each)} for name, each in medians.items()}
        for name, rows in self.timing.per_video().items():
            entries[name]["per_video"] = dict(
                zip(self.videos, map(self._by_phase, rows), strict=True)
            )
        return entries

    def _by_phase(self, values: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.phases, map(json_number, values), strict=True))


def score(videos: Mapping[str, Labelling], phases: Phases, order_known: bool) -> Scores:
    """Scores labelled time: strictly, and under the relaxed protocols where they suit the truth."""
    count, labelled = len(phases), [video.labelled() for video in videos.values()]
    protocols = {"strict": Protocol(_stack([_strict(video, count) for video in labelled]))}
    why_not = relaxed.why_not([(video.truth, video.fps) for video in labelled], order_known)
    for name, corrected in relaxed.PROTOCOLS.items() if not why_not else ():
        rows = [
            _values(v, relaxed.correct(v.truth, v.predicted, v.fps, count, corrected), count)
            for v in labelled
        ]
        protocols[name] = Protocol(_stack(rows), propagated=("jaccard", "recall"))
    confusion = np.zeros(count**2, int)
    for video in labelled:
        confusion += np.bincount(video.truth * count + video.predicted, minlength=count**2)
    fps = tuple(video.fps for video in labelled)
    counts, timing = confusion.reshape(count, count), Timing.of(list(videos.values()), count)
    return Scores(tuple(videos), phases, protocols, counts, fps, why_not, timing)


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
    edit = segments.edit_score(video.truth, video.predicted)
    return values | {"f1": f1, "edit": edit} | segments.segmental_f1(video.truth, video.predicted)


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


def named_numbers(names: tuple[str, ...], values: tuple[float, ...]) -> dict[str, Any]:
    return dict(zip(names, map(json_number, values), strict=True))
