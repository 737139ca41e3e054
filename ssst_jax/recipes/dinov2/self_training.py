"""Fits the head and the prior, with the help of unlabelled videos."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from ssst_jax.recipes.dinov2.lda import Head, Lda
from ssst_jax.runtime.processes import on_lead
from ssst_jax.temporal import chunks, hmm, prior
from ssst_jax.temporal.moments import Moments

_filter = jax.jit(hmm.filter, static_argnums=0)


@on_lead  # Hosts might round differently.
def fit(
    lda: Lda,
    given: Moments,
    labels: Sequence[np.ndarray],
    unlabelled: Sequence[np.ndarray],
    rounds: int,
    drift: float,
) -> tuple[Head, prior.Prior]:
    """In each round, the head and the HMM label the `unlabelled` rows offline, and LDA is refitted.

    Those labels never outweigh the real ones, and never teach the prior or the temporal networks.
    """
    head = lda.fit(given)
    for _ in range(rounds if unlabelled else 0):
        workflow, guessed = prior.fit(labels, head.centres, drift), given
        weight = min(1, len(labels) / len(unlabelled))
        for rows, phases in zip(unlabelled, _model_labels(head, workflow, unlabelled), strict=True):
            guessed += Moments.of(rows, phases, len(head.centres)) * weight
        head = lda.fit(guessed)
    return head, prior.fit(labels, head.centres, drift)


def _model_labels(
    head: Head, workflow: prior.Prior, videos: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    """Yields the offline phases [T] of each video's rows [T, C]."""
    advance = functools.partial(_filter, hmm.Constants(), workflow)
    for rows in videos:
        filtered = chunks.scan(advance, hmm.initial_state(workflow), rows @ head.kernel + head.bias)
        yield hmm.smooth(workflow, filtered).argmax(axis=1)
