"""Confidence intervals for the difference between two models' scores."""

from collections.abc import Sequence

import numpy as np

from ssst_jax.scores.metrics import defined_mean

RESAMPLES = 10_000


def paired_interval(
    ours: np.ndarray, theirs: np.ndarray, groups: Sequence[int] | None = None
) -> tuple[float, float, float]:
    """A difference in score, and its 95% bootstrap interval over videos.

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
    difference = float(differences[0])
    if count < 2:
        return difference, np.nan, np.nan
    margins = np.percentile(differences[1:], [2.5, 97.5]) - difference
    low, high = (difference + _widening(int(count)) * margins).clip(-100, 100).tolist()
    return difference, low, high


def _widening(count: int) -> float:
    """The t interval's width over the percentile interval's, which is too narrow for few draws."""
    from scipy import special  # It takes longer to import than one method takes to score.

    return (count / (count - 1)) ** 0.5 * special.stdtrit(count - 1, 0.975) / special.ndtri(0.975)
