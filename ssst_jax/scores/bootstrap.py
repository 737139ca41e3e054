"""Confidence intervals for the difference between two models' scores."""

import numpy as np

from ssst_jax.scores.metrics import defined_mean

RESAMPLES = 10_000


def paired_interval(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float]:
    """A difference in score, and its 95% percentile bootstrap interval over videos.

    Both arrays are [seeds, V] or [seeds, V, K]. Each resample takes the same videos on both
    sides, and scores them as the strict protocol does. One video gives no interval.
    """
    videos = ours.shape[1]
    draws = np.random.default_rng(0).multinomial(videos, np.full(videos, 1 / videos), RESAMPLES)
    weights = np.vstack([np.ones(videos), draws])  # [1 + R, V]: the videos as they are come first.

    def scored(values: np.ndarray) -> np.ndarray:
        values = values.reshape(*values.shape[:2], -1)
        with np.errstate(invalid="ignore"):
            per_phase = (weights @ np.nan_to_num(values)) / (weights @ ~np.isnan(values))
        return defined_mean(per_phase, axis=-1).mean(axis=0)

    differences = scored(ours) - scored(theirs)
    low, high = np.percentile(differences[1:], [2.5, 97.5]) if videos > 1 else (np.nan, np.nan)
    return float(differences[0]), float(low), float(high)
