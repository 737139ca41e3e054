"""Confidence intervals for the difference between two models' scores."""

from collections.abc import Sequence

import numpy as np

from ssst_jax.scores.metrics import defined_mean

RESAMPLES = 10_000


def paired_interval(
    ours: np.ndarray, theirs: np.ndarray, groups: Sequence[int] | None = None
) -> tuple[float, float, float]:
    """A difference in score, and its 95% percentile bootstrap interval over videos.

    Both arrays are [seeds, V] or [seeds, V, K]. Each resample takes the same videos on both
    sides, and scores them as the strict protocol does. Videos with one number in `groups` [V]
    are drawn together. One video, or one group, gives no interval.
    """
    videos = ours.shape[1]
    _, members = np.unique(np.arange(videos) if groups is None else groups, return_inverse=True)
    count = members.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(videos), draws[:, members]])  # [1 + R, V]: first, all once.

    def scored(values: np.ndarray) -> np.ndarray:
        values = values.reshape(*values.shape[:2], -1)
        with np.errstate(invalid="ignore"):
            per_phase = (weights @ np.nan_to_num(values)) / (weights @ ~np.isnan(values))
        return defined_mean(per_phase, axis=-1).mean(axis=0)

    differences = scored(ours) - scored(theirs)
    low, high = np.percentile(differences[1:], [2.5, 97.5]) if count > 1 else (np.nan, np.nan)
    return float(differences[0]), float(low), float(high)
