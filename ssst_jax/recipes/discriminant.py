"""The `dinov2` recipe's linear parts, which have closed forms: whitening, and the head.

The head is a shrunk linear discriminant. It is the mean of several, each blind to some labelled
videos, so every training video also has evidence from a head that never saw it. That evidence is as
poor as a new video's will be, and it is what the prior and the GRUs learn from.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.models import Params

_COMPONENTS = 384
_DAMPING = (
    2.0  # Added to each component's variance before whitening, so that faint ones stay faint.
)
_SHRINKAGE = 6.0  # Over the number of labelled videos.
_RANK_NOISE = (
    5e-4  # The rank's share of that shrinkage: next to none, as it learned from every video.
)
_MOST_HEADS = 8
_TRANSFER = 1 / 3  # Of a phase's evidence in the one video that taught it, how much others show.
_BRIEF_SAMPLES = 3  # A phase that a video shows for this long counts by half.


def fit_normalizer(features: Sequence[np.ndarray]) -> Params:
    """Damped principal components of each video's features [T, D]. Videos count equally."""
    size = features[0].shape[1]
    mean = np.mean([rows.mean(axis=0, dtype=np.float32) for rows in features], axis=0)
    covariance = np.zeros((size, size), np.float32)
    for rows in features:
        centred = rows - mean
        covariance += centred.T @ centred / np.float32(len(rows) * len(features))
    deviation = np.sqrt(np.diag(covariance)) + 1e-4
    variances, directions = np.linalg.eigh(covariance / deviation / deviation[:, None])
    noise = 1 / (variances[-_COMPONENTS:] + _DAMPING)  # Of unit noise, after the projection.
    projection = directions[:, -_COMPONENTS:] * np.sqrt(noise) / deviation[:, None]
    return {"mean": mean, "projection": projection, "noise": noise}


@dataclasses.dataclass(frozen=True)
class Moments:
    """Sums over (video, phase) pairs, each of which counts about once. They add."""

    counts: np.ndarray  # [K]
    sums: np.ndarray  # [K, C]
    squares: np.ndarray  # [C, C]

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, phase_count: int) -> Self:
        """One video's: [T, C], [T]."""
        members = labels[:, None] == np.arange(phase_count)
        weights = members / (members.sum(axis=0) + _BRIEF_SAMPLES)
        scaled = rows * np.sqrt(weights.sum(axis=1, keepdims=True))
        return cls(weights.sum(axis=0), weights.T @ rows, scaled.T @ scaled)

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.counts + other.counts, self.sums + other.sums, self.squares + other.squares
        return Moments(*sums)

    def __mul__(self, weight: float) -> "Moments":
        return Moments(weight * self.counts, weight * self.sums, weight * self.squares)

    @property
    def means(self) -> np.ndarray:
        return self.sums / np.maximum(self.counts, 1e-9)[:, None]

    @property
    def scatter(self) -> np.ndarray:
        """About each phase's own mean."""
        return self.squares - self.sums.T @ self.means

    def renamed(self, shared: np.ndarray) -> "Moments":
        """For other phases, given which old one is which new one: [K, K']."""
        counts, sums = self.counts @ shared, shared.T @ self.sums
        kept = self.scatter * counts.sum() / self.counts.sum()
        return Moments(counts, sums, kept + sums.T @ (shared.T @ self.means))


class Head(NamedTuple):
    """`rows @ kernel + bias` is evidence [T, E]: a phase's centre plus noise of unit variance."""

    kernel: np.ndarray  # [C, E]
    bias: np.ndarray  # [E]
    centres: np.ndarray  # [K, E]
    evidence: list[np.ndarray]  # For each judged video, as if it were new.


class Discriminant:
    """Fits heads to labelled videos, and to whatever other moments each fit is given."""

    def __init__(
        self,
        rows: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        judged: Sequence[int],
        phase_count: int,
        noise: np.ndarray,
    ) -> None:
        """Only the videos that `judged` indexes are left out in turn. The rest feed every head."""
        self._rows, self._labels = [rows[i] for i in judged], [labels[i] for i in judged]
        self._groups = [index % _MOST_HEADS for index in range(len(judged))]
        group_of = dict(zip(judged, self._groups, strict=True))
        self._held: dict[int | None, Moments] = {}
        for index, video in enumerate(zip(rows, labels, strict=True)):
            group, moments = group_of.get(index), Moments.of(*video, phase_count)
            self._held[group] = self._held[group] + moments if group in self._held else moments
        self.moments = functools.reduce(Moments.__add__, self._held.values())
        ranks = np.full(rows[0].shape[1] - len(noise), _RANK_NOISE)
        self._penalty = np.diag(np.concatenate([noise, ranks]) * _SHRINKAGE / len(rows))

    def fit(self, others: Moments) -> Head:
        present = self.moments.counts > 0
        everything, heads, lacking = self.moments + others, [], []
        for group in range(max(self._groups) + 1):
            rest = self.moments + self._held[group] * -1
            lacking.append(rest.counts < 1e-6)
            rest = everything if lacking[-1].all() else rest + others
            # For a phase that only this group shows, there is nothing to leave out.
            means = np.where(lacking[-1][:, None], everything.means, rest.means)[present]
            heads.append(self._discriminant(means, rest.scatter / rest.counts.sum()))
        evidence = []
        for rows, labels, group in zip(self._rows, self._labels, self._groups, strict=True):
            kernel, bias = heads[group]
            flattering = (
                (1 - _TRANSFER) * lacking[group][:, None] * (everything.means @ kernel + bias)
            )
            evidence.append(rows @ kernel + bias - flattering[labels] * (labels[:, None] >= 0))
        kernel, bias = (np.mean(part, axis=0) for part in zip(*heads, strict=True))
        return self._calibrated(kernel, bias, evidence)

    def _discriminant(self, means: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-odds between the phases, in an orthonormal basis, with zero at their mean."""
        contrasts = np.linalg.svd(np.ones((1, len(means))))[2][1:]
        kernel = np.linalg.solve(within + self._penalty, (contrasts @ means).T)
        return kernel, -means.mean(axis=0) @ kernel

    def _calibrated(self, kernel: np.ndarray, bias: np.ndarray, evidence: list[np.ndarray]) -> Head:
        labels, count = np.concatenate(self._labels), len(self.moments.counts)
        videos = (Moments.of(*video, count) for video in zip(evidence, self._labels, strict=True))
        moments = functools.reduce(Moments.__add__, videos)
        unjudged = np.isin(np.arange(count), labels[labels != UNLABELLED], invert=True)[:, None]
        centres = np.where(
            unjudged, _TRANSFER * (self.moments.means @ kernel + bias), moments.means
        )
        # The floor matters only where a phase's frames are all alike.
        floor = 1e-4 * np.trace(moments.squares) / len(bias) + 1e-12
        noise = (moments.scatter + floor * np.eye(len(bias))) / moments.counts.sum()
        whitening = np.linalg.inv(np.linalg.cholesky(noise)).T
        kernel, bias, centres, *evidence = (
            (array @ whitening).astype(np.float32) for array in (kernel, bias, centres, *evidence)
        )
        return Head(kernel, bias, centres, evidence)
