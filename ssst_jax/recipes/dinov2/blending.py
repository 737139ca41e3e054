"""Adds the tuned branches' logits to the head's emissions."""

import functools
from collections.abc import Sequence

import numpy as np

from ssst_jax.recipes.dinov2.lda import Head, contrasts
from ssst_jax.temporal.moments import Moments

_HALFWAY_VIDEOS = 4  # With this many labelled, the branches count half as much as the head.


def blend(head: Head, logits: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Head:
    """Sums the log-odds that out-of-fold emissions [T, E] and logits [T, K] each justify.

    The new head reads the old one's rows, followed by the logits.
    """

    def moments_of(videos: Sequence[np.ndarray]) -> Moments:
        pairs = zip(videos, labels, strict=True)
        return functools.reduce(Moments.__add__, (Moments.of(*p, len(head.centres)) for p in pairs))

    tuned, weight = moments_of(logits), len(labels) / (len(labels) + _HALFWAY_VIDEOS)
    present = tuned.counts > 0
    differences = contrasts(int(present.sum())).T
    from_head = head.centres[present].T @ differences
    from_logits = (
        weight * tuned.whitening @ (tuned.means[present] @ tuned.whitening).T @ differences
    )
    sums = [a @ from_head + b @ from_logits for a, b in zip(head.out_of_fold, logits, strict=True)]
    summed, kernel = moments_of(sums), np.vstack([head.kernel @ from_head, from_logits])
    return Head.of(kernel, head.bias @ from_head, summed.means, sums, summed.whitening)
