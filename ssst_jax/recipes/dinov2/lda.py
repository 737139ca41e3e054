"""The recipe's head: shrinkage LDA, cross-fitted over the labelled videos.

The head is the mean of several, each fitted without one fold of the videos. So every training video
also has out-of-fold emissions, which are as noisy as a new video's will be. The HMM and the GRUs
learn from those.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.temporal.moments import TRANSFER, Moments

_SHRINKAGE = 6.0  # Divided by the number of labelled videos.
_RANK_NOISE = 5e-4  # Shrinks the ranker's score very little: it has learned from every video.


class Head(NamedTuple):
    """`rows @ kernel + bias` are emissions [T, E]: a phase's centre plus noise of unit variance."""

    kernel: np.ndarray  # [C, E]
    bias: np.ndarray  # [E]
    centres: np.ndarray  # [K, E]
    out_of_fold: list[np.ndarray]  # Each video's emissions.

    @classmethod
    def of(
        cls,
        kernel: np.ndarray,
        bias: np.ndarray,
        centres: np.ndarray,
        out_of_fold: list[np.ndarray],
        whitening: np.ndarray,
    ) -> Self:
        """From emissions whose noise `whitening` [E, E] brings to unit variance."""
        kernel, bias, centres, *out_of_fold = (
            (each @ whitening).astype(np.float32) for each in (kernel, bias, centres, *out_of_fold)
        )
        return cls(kernel, bias, centres, out_of_fold)


def contrasts(count: int) -> np.ndarray:
    """An orthonormal basis of the differences between so many phases, [count - 1, count]."""
    return np.linalg.svd(np.ones((1, count)))[2][1:]


class Lda:
    """Fits heads to labelled videos, and to whatever other moments each fit is given."""

    def __init__(
        self,
        rows: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        folds: Sequence[int],
        phase_count: int,
        noise: np.ndarray,
    ) -> None:
        """Each video's rows [T, C], labels [T] and fold."""
        self._rows, self._labels, self._folds = rows, labels, folds
        self._by_fold: dict[int, Moments] = {}
        for each, ids, fold in zip(rows, labels, folds, strict=True):
            moments = Moments.of(each, ids, phase_count)
            self._by_fold[fold] = (
                self._by_fold[fold] + moments if fold in self._by_fold else moments
            )
        self.moments = functools.reduce(Moments.__add__, self._by_fold.values())
        ranks = np.full(rows[0].shape[1] - len(noise), _RANK_NOISE)
        self._penalty = np.diag(np.concatenate([noise, ranks]) * _SHRINKAGE / len(rows))

    def fit(self, others: Moments) -> Head:
        present, everything = self.moments.counts > 0, self.moments + others
        heads, exclusive = {}, {}  # By fold. The second marks phases that no other fold shows, [K].
        for fold in sorted(set(self._folds)):
            rest = self.moments + self._by_fold[fold] * -1
            exclusive[fold] = rest.counts < 1e-6
            rest = everything if exclusive[fold].all() else rest + others
            means = np.where(exclusive[fold][:, None], everything.means, rest.means)[present]
            heads[fold] = self._projection(means, rest.scatter / rest.counts.sum())
        out_of_fold = []
        for rows, labels, fold in zip(self._rows, self._labels, self._folds, strict=True):
            kernel, bias = heads[fold]
            centres = everything.means @ kernel + bias
            in_sample_bias = (1 - TRANSFER) * exclusive[fold][:, None] * centres
            correction = in_sample_bias[labels] * (labels[:, None] != UNLABELLED)
            out_of_fold.append(rows @ kernel + bias - correction)
        kernel, bias = (np.mean(part, axis=0) for part in zip(*heads.values(), strict=True))
        return self._calibrated(kernel, bias, out_of_fold)

    def _projection(self, means: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-odds between the phases, in an orthonormal basis, with zero at their mean."""
        kernel = np.linalg.solve(within + self._penalty, (contrasts(len(means)) @ means).T)
        return kernel, -means.mean(axis=0) @ kernel

    def _calibrated(
        self, kernel: np.ndarray, bias: np.ndarray, out_of_fold: list[np.ndarray]
    ) -> Head:
        """Takes the centres from the out-of-fold emissions, and whitens their noise."""
        labels, count = np.concatenate(self._labels), len(self.moments.counts)
        videos = zip(out_of_fold, self._labels, strict=True)
        moments = functools.reduce(Moments.__add__, (Moments.of(*video, count) for video in videos))
        absent = np.isin(np.arange(count), labels[labels != UNLABELLED], invert=True)[:, None]
        centres = np.where(absent, TRANSFER * (self.moments.means @ kernel + bias), moments.means)
        return Head.of(kernel, bias, centres, out_of_fold, moments.whitening)
