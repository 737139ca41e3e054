"""The sufficient statistics of LDA. They are a `dinov2` checkpoint's `moments`."""

import dataclasses
from typing import Self

import numpy as np

_BRIEF_SAMPLES = 3  # A phase that a video shows for this long counts by half.
# A phase that one fold alone shows cannot be held out. New videos are taken to show this share of
# its in-sample separation.
TRANSFER = 1 / 3


def balanced(members: np.ndarray) -> np.ndarray:
    """One video's memberships [T, K] as weights, by which each of its phases counts about once."""
    return members / (members.sum(axis=0) + _BRIEF_SAMPLES)


@dataclasses.dataclass(frozen=True)
class Moments:
    """Sums over (video, phase) pairs, each of which has a weight of about 1."""

    counts: np.ndarray  # [K]
    sums: np.ndarray  # [K, C]
    squares: np.ndarray  # [C, C]

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, phase_count: int) -> Self:
        """One video's: [T, C], [T]."""
        return cls.weighted(rows, balanced(labels[:, None] == np.arange(phase_count)))

    @classmethod
    def weighted(cls, rows: np.ndarray, weights: np.ndarray) -> Self:
        """[T, C], and each sample's weight in each phase [T, K]."""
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
        """The within-class scatter, [C, C]."""
        return self.squares - self.sums.T @ self.means

    @property
    def whitening(self) -> np.ndarray:
        """[C, C], after which rows vary about their phase's mean with unit variance."""
        size = len(self.squares)
        # The floor matters only where a phase's frames are all alike.
        floor = 1e-4 * np.trace(self.squares) / size + 1e-12
        noise = (self.scatter + floor * np.eye(size)) / self.counts.sum()
        return np.linalg.inv(np.linalg.cholesky(noise)).T

    def renamed(self, shared: np.ndarray) -> "Moments":
        """For other phases, given which old one is which new one: [K, K']."""
        counts, sums = self.counts @ shared, shared.T @ self.sums
        kept = self.scatter * counts.sum() / self.counts.sum()
        return Moments(counts, sums, kept + sums.T @ (shared.T @ self.means))
