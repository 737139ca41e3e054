"""Fits the head and the prior, with the help of unlabelled videos."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.recipes.dinov2.lda import Head, Lda
from ssst_jax.runtime.processes import on_lead
from ssst_jax.store.record import Record
from ssst_jax.temporal import chunks, hmm, prior
from ssst_jax.temporal.moments import Moments

_filter = jax.jit(hmm.filter, static_argnums=0)


@on_lead  # Hosts might round differently.
def fit(
    lda: Lda,
    given: Moments,
    labels: Sequence[np.ndarray],
    unlabelled: Sequence[np.ndarray],
    record: Record,
) -> tuple[Head, prior.Prior]:
    """In each round, the head and the HMM label the `unlabelled` rows offline, and LDA is refitted.

    Those labels never outweigh the real ones, and never teach the prior or the GRUs.
    """
    head, drift = lda.fit(given), record.settings["drift"]
    constants = hmm.Constants(**record.constants["hmm"])
    for _ in range(record.settings["self_training"] if unlabelled else 0):
        workflow, guessed = prior.fit(labels, head.centres, drift), given
        advance, start = (
            functools.partial(_filter, constants, workflow),
            hmm.initial_state(workflow),
        )
        for rows in unlabelled:
            filtered = chunks.scan(advance, start, rows @ head.kernel + head.bias)
            phases = hmm.smooth(workflow, filtered).argmax(axis=1)
            weight = min(1, len(labels) / len(unlabelled))
            guessed += Moments.of(rows, phases, len(head.centres)) * weight
        head = lda.fit(guessed)
    return head, prior.fit(labels, head.centres, drift)
