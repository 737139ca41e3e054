"""Whether a model is right as often as its probabilities say."""

import dataclasses
from typing import Any, Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED

BINS = 15  # Of equal width, as in Guo et al. 2017.


@dataclasses.dataclass(frozen=True)
class Reliability:
    """Labelled samples, binned by their likeliest phase's probability. Empty bins are left out."""

    confidence: np.ndarray  # [B], the mean of that probability, in percent.
    accuracy: np.ndarray  # [B], in percent.
    samples: np.ndarray  # [B]

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray) -> Self:
        """From probabilities [N, K] and true phase ids [N]."""
        labelled = truth != UNLABELLED
        confidence = probabilities.max(axis=1)[labelled]
        right = (probabilities.argmax(axis=1) == truth)[labelled]
        _, bins = np.unique(np.minimum(confidence * BINS // 1, BINS - 1), return_inverse=True)
        samples = np.bincount(bins)
        said, found = (100 * np.bincount(bins, each) / samples for each in (confidence, right))
        return cls(said, found, samples)

    @property
    def error(self) -> float:
        """The expected calibration error, in points."""
        return float(np.average(abs(self.confidence - self.accuracy), weights=self.samples))

    def to_json(self) -> dict[str, Any]:
        return {"ece": self.error} | {name: each.tolist() for name, each in vars(self).items()}
