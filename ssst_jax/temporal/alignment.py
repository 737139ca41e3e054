"""Completes sparse labels, for any recipe's features.

In each round, LDA on the other videos' labels gives a video's evidence of each phase, and its own
boundaries move to where that evidence, its labels and the usual order and durations fit best.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import some
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.temporal import gaps, pca, soft_lda
from ssst_jax.temporal.boundaries import Boundaries, Order, mean_segment

_ROUNDS = 5
_MOST_SAMPLES = 100_000  # In memory at once: of videos to align, and of others to help.
_OWN_MEAN = 0.7  # The share of a video's mean that is taken off its features.
_SURE = 0.8  # An inferred label that is less likely is left out.
_MOST_LEFT_OUT = 0.2  # Longer gaps would hide the order from the prior.
_MOTION_COMPONENTS = 96
_MOTION_WIDTH = 0.03  # In mean segments.


def complete(
    operations: Sequence[Operation], features: Callable[[], Sequence[np.ndarray]], task: Task
) -> list[Operation]:
    """The operations, with inferred labels in place of points and in the gaps between excerpts.

    An interval is never changed, and an operation with nothing to infer is returned as it is.

    Args:
        operations: Training videos only. Those with whole labels help to align the rest.
        features: Called if there is anything to infer. It gives each one's rows [T, D], or
            [views T, D] with a sample's views together. They are read several times.
        task: For the message.
    """
    if not any(gaps.to_infer(operation).any() for operation in operations):
        return list(operations)
    found = _inferred(operations, features())
    completed = [
        dataclasses.replace(op, labels=found[index], points=()) if index in found else op
        for index, op in enumerate(operations)
    ]
    _report([(operations[index], completed[index]) for index in found], task)
    return completed


@on_lead  # Hosts might round differently.
def _inferred(
    operations: Sequence[Operation], features: Sequence[np.ndarray]
) -> dict[int, np.ndarray]:
    """The labels [T] of each operation that has any to infer, by index."""
    normalizer = pca.fit_normalizer(features, features[0].shape[1])
    found: dict[int, np.ndarray] = {}

    def rows_of(index: int) -> np.ndarray:
        views = features[index].reshape(len(operations[index].labels), -1, len(normalizer["mean"]))
        return pca.whiten(normalizer, views.mean(axis=1))

    for batch in _batches(operations):
        videos = [operations[index] for index in batch]
        labels = aligned(videos, [*map(rows_of, batch)], normalizer["noise"])
        found |= dict(zip(batch, labels, strict=True))
    return {i: ids for i, ids in found.items() if not np.array_equal(ids, operations[i].labels)}


def _batches(operations: Sequence[Operation]) -> list[list[int]]:
    """The videos that are aligned together. Each batch has the same ones with whole labels."""

    def divided(indices: list[int]) -> list[list[int]]:
        count = sum(len(operations[index].labels) for index in indices) // _MOST_SAMPLES + 1
        return [indices[first::count] for first in range(min(count, len(indices)))]

    sparse = [index for index, op in enumerate(operations) if gaps.to_infer(op).any()]
    whole = divided([i for i, op in enumerate(operations) if op.annotated and i not in sparse])
    return [sorted(batch + (whole[0] if whole else [])) for batch in divided(sparse)]


def aligned(
    operations: Sequence[Operation], rows: Sequence[np.ndarray], noise: np.ndarray
) -> list[np.ndarray]:
    """Each annotated operation's labels [T], from its whitened features [T, C]."""
    phases = np.setdiff1d(np.concatenate([op.annotations for op in operations]), UNLABELLED)
    videos = [_Video(*video, phases) for video in zip(operations, rows, strict=True)]
    order = Order.of([video.ids for video in videos], len(phases))
    noise = np.append(noise, noise[-_MOTION_COMPONENTS:])
    for _ in range(_ROUNDS if len(phases) > 1 else 0):
        log_lengths = _log_lengths([video.labels for video in videos], len(phases))
        evidence = soft_lda.log_likelihoods([video.soft for video in videos], noise)
        for video, each in zip(videos, evidence, strict=True):
            video.update(each, log_lengths, order)
    return [np.append(phases, UNLABELLED)[video.sure_labels] for video in videos]


class _Video:
    """One operation, and what is believed of it so far. Its ids count the annotated phases only."""

    def __init__(self, operation: Operation, rows: np.ndarray, phases: np.ndarray) -> None:
        given, self.ids = (
            np.where(ids == UNLABELLED, ids, np.searchsorted(phases, ids))
            for ids in (operation.labels, operation.annotations)
        )
        self._inferred = gaps.to_infer(operation)
        known = self._inferred | (given != UNLABELLED)
        first, last = np.flatnonzero(known)[[0, -1]]
        self._span = span = slice(first, last + 1)
        self._boundaries = None
        if self._inferred.any() and last > first:
            self._boundaries = Boundaries(self.ids[span], given[span], rows[span], len(phases))
        shares = _interpolated(self.ids, len(phases)) * known[:, None]
        segment = mean_segment(self.ids[span])
        described = np.hstack([rows - _OWN_MEAN * rows.mean(axis=0), _motion(rows, segment)])
        self.soft = soft_lda.SoftLabels(described, shares, segment)

    @property
    def labels(self) -> np.ndarray:
        shares = self.soft.shares
        return np.where(shares.any(axis=1), shares.argmax(axis=1), UNLABELLED)

    @property
    def sure_labels(self) -> np.ndarray:
        """The labels, less the least sure of those inferred between the given ones."""
        sureness, between = self.soft.shares.max(axis=1), self._inferred & (self.ids == UNLABELLED)
        least = min(_SURE, np.quantile(sureness[between], _MOST_LEFT_OUT)) if between.any() else 0
        return np.where(between & (sureness < least), UNLABELLED, self.labels)

    def update(self, evidence: np.ndarray, log_lengths: np.ndarray, order: Order) -> None:
        if self._boundaries:
            found = self._boundaries.posteriors(evidence[self._span], log_lengths, order)
            shares = self.soft.shares.copy()
            shares[self._inferred] = found[self._inferred[self._span]]
            self.soft = soft_lda.SoftLabels(self.soft.rows, shares, self.soft.segment)


def _motion(rows: np.ndarray, segment: float) -> np.ndarray:
    """How the main components change around each sample. It tells one gesture from the next."""
    width = max(1, _MOTION_WIDTH * segment)
    return 2 * width * gaussian_filter1d(rows[:, -_MOTION_COMPONENTS:], width, axis=0, order=1)


def _interpolated(ids: np.ndarray, count: int) -> np.ndarray:
    """Shares [T, K] in which each label fades into the next."""
    times, known = np.arange(len(ids)), np.flatnonzero(ids != UNLABELLED)
    return np.transpose([np.interp(times, known, ids[known] == phase) for phase in range(count)])


def _log_lengths(labels: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Each phase's mean log-length [K], with one typical segment counted in."""
    starts, ends, phases = np.transpose([r for ids in labels for r in runs(ids) if r[2] >= 0])
    logs = np.log(ends - starts)
    return (np.bincount(phases, logs, count) + logs.mean()) / (np.bincount(phases, None, count) + 1)


def _report(changed: Sequence[tuple[Operation, Operation]], task: Task) -> None:
    samples = sum(np.sum(old.labels != new.labels) for old, new in changed)
    note(
        f"Inferred {samples / task.fps / 60:.1f} minutes of labels from the points or excerpts of "
        f"{some(old.name for old, _ in changed)}."
    )
    if misplaced := some(
        f"{task.phases[phase]} at {sample / task.fps:g} s of {old.name}"
        for old, new in changed
        for sample, phase in old.points
        if new.labels[sample] != phase
    ):
        note(f"Passed over points that look misplaced, and are worth checking: {misplaced}.")
