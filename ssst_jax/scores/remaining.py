"""How far estimates of the remaining time were off."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ssst_jax.scores.metrics import mean_and_deviation, named_numbers


class RemainingErrors(NamedTuple):
    """Means over all of one video's samples."""

    error_seconds: float
    baseline_error_seconds: float  # Of the training videos' median length, less the time so far.
    coverage: float  # How often the interval held the truth, in percent.
    width_seconds: float

    @classmethod
    def of(cls, estimates: np.ndarray, fps: float, median_length: float) -> Self:
        """`estimates` [T, 3] are each sample's, and its interval's ends, in seconds."""
        (said, low, high), count = estimates.T, len(estimates)
        truth = (count - np.arange(count)) / fps
        guessed = (median_length - np.arange(count) / fps).clip(min=0)
        held = (low <= truth) & (truth <= high)
        values = abs(said - truth), abs(guessed - truth), 100 * held, high - low
        return cls(*(float(each.mean()) for each in values))


def to_json(videos: Mapping[str, RemainingErrors]) -> dict[str, Any]:
    columns = zip(RemainingErrors._fields, np.array([*videos.values()]).T, strict=True)
    return {
        name: named_numbers(("mean", "std"), mean_and_deviation(values))
        | {"per_video": named_numbers(tuple(videos), values)}
        for name, values in columns
    }
