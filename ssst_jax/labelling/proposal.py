"""What the quick model makes of one recording."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ssst_jax.reports.recording import review
from ssst_jax.reports.recording.prediction import Prediction


def doubt(probabilities: np.ndarray) -> float:
    """The share of a video's samples [T, K] that the model itself expects to get wrong."""
    return float(1 - probabilities.max(axis=1).mean())


@dataclasses.dataclass(frozen=True)
class Proposal:
    prediction: Prediction
    moments: list[review.Moment]
    number: int  # No other proposal has it, so a page can tell whether its own is the latest.

    @functools.cached_property
    def doubt(self) -> float:
        return doubt(self.prediction.timeline.probabilities)

    @functools.cached_property
    def segments(self) -> list[dict[str, Any]]:
        return review.segments(self.prediction)
