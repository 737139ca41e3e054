"""Out-of-fold LDA on labels that are unsure: the evidence by which sparse labels are aligned."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from ssst_jax.temporal.moments import Moments, balanced

_SHRINKAGE = 30.0  # Divided by the number of videos.
_OWN_LABELS = 1e-3  # Their weight: just enough to give a mean to a phase that no other video has.
_RIDGE = 0.02  # Keeps apart two phases that always share their samples.
_DEGREES_OF_FREEDOM = 10  # Of the noise, which is Student's t to withstand outliers.
_TRUST = 0.5  # The share of a segment's independent samples that count as evidence.


class SoftLabels:
    """One video's rows [T, C], and each sample's share in each phase [T, K]."""

    def __init__(self, rows: np.ndarray, shares: np.ndarray, segment: float) -> None:
        """`segment` is the mean length of its segments."""
        self.rows, self.shares, self.segment = rows, shares, segment
        self.weights = balanced(shares**2)  # Sure samples count most.
        self.moments = Moments.weighted(rows, self.weights.astype(np.float32))
        self.overlap = self.weights.T @ shares  # [K, K]


def log_likelihoods(videos: Sequence[SoftLabels], noise: np.ndarray) -> list[np.ndarray]:
    """Each video's [T, K], by the other videos' labels. `noise` [C] is the normalizer's.

    They are tempered, since neighbouring samples err together, so that they may be summed.
    """
    moments = functools.reduce(Moments.__add__, (video.moments for video in videos))
    overlap = np.sum([video.overlap for video in videos], axis=0)
    penalty = np.diag(noise * _SHRINKAGE / len(videos))
    contrasts = np.linalg.svd(np.ones((1, len(overlap))))[2][1:]
    emissions = []
    for video in videos:
        rest = moments + video.moments * (_OWN_LABELS - 1)
        means = _means(overlap + video.overlap * (_OWN_LABELS - 1), rest.sums)
        within = cho_factor(rest.scatter / rest.counts.sum() + penalty)
        kernel = cho_solve(within, (contrasts @ means).T)
        emissions.append((video.rows - means.mean(axis=0)) @ kernel)
    # The centres and the noise are those of the out-of-fold emissions.
    found = Moments.weighted(np.vstack(emissions), np.vstack([video.weights for video in videos]))
    centres = _means(overlap, found.sums) @ found.whitening
    emissions = [each @ found.whitening for each in emissions]
    pairs = list(zip(videos, emissions, strict=True))
    independent = _TRUST / np.mean([_redundancy(video, each, centres) for video, each in pairs])
    return [min(1, independent / v.segment) * _student(each, centres) for v, each in pairs]


def _student(emissions: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[T, E], [K, E] -> log-likelihoods [T, K]."""
    distances = cdist(emissions, centres, "sqeuclidean")
    return -(_DEGREES_OF_FREEDOM + centres.shape[1]) / 2 * np.log1p(distances / _DEGREES_OF_FREEDOM)


def _redundancy(video: SoftLabels, emissions: np.ndarray, centres: np.ndarray) -> float:
    """The autocorrelation time of the video's noise, in segments, by the method of batch means."""
    noise = (emissions - video.shares @ centres)[video.shares.any(axis=1)]
    batch = int(np.clip(video.segment / 2, 1, len(noise)))
    totals = np.pad(noise, ((1, 0), (0, 0))).cumsum(axis=0)
    ratio = np.mean((totals[batch:] - totals[:-batch]) ** 2) / (np.mean(noise**2) + 1e-12)
    return float(max(1, ratio / batch) / video.segment)


def _means(overlap: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each phase's mean [K, C], by regression on the samples' shares.

    An average would take in the neighbouring phases wherever a boundary is unsure. A short phase
    would then look like its neighbours, and grow into them.
    """
    ridge = np.diag(_RIDGE * overlap.sum(axis=1) + 1e-9)
    return np.linalg.solve(overlap + ridge, (1 + _RIDGE) * sums)
