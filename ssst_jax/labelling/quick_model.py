"""The closed-form part of the `dinov2` recipe, refitted in memory: LDA, self-training and the HMM.

This is the only file of the package that knows the recipe.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.recipes.dinov2 import featurizer, self_training
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.folds import HEAD_FOLDS, folds_of
from ssst_jax.recipes.dinov2.lda import Head, Lda
from ssst_jax.temporal import alignment, chunks, gaps, hmm, pca
from ssst_jax.temporal.prior import Prior

_CONFIG = Dinov2Config()
_MOST_UNLABELLED = 8  # Videos that self-training reads, so that a refit stays quick.


class Featurizer:
    """From the encoder's features to what LDA reads. It needs no labels."""

    def __init__(self, features: Sequence[np.ndarray]) -> None:
        normalizer = pca.fit_normalizer(features, features[0].shape[1])
        self.noise, self._params = normalizer["noise"], jax.device_put({"normalizer": normalizer})

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """One video's [T, D] -> [T, C]."""
        return featurizer.Featurizer(_CONFIG.own_look)(self._params, features)


@dataclasses.dataclass(frozen=True)
class QuickModel:
    head: Head
    prior: Prior

    @classmethod
    def fit(
        cls,
        operations: Sequence[Operation],
        rows_of: Callable[[Operation], np.ndarray],
        noise: np.ndarray,
        count: int,
    ) -> Self | None:
        """From each video's rows [T, C], for `count` phases. None until two of them have labels."""
        teachers = _teachers(operations, count)
        own = [rows_of(operation) for operation in teachers]
        labels = [operation.labels for operation in teachers]
        if any(gaps.to_infer(operation).any() for operation in teachers):
            labels = alignment.aligned(teachers, own, noise)
        if _count(labels) < 2:
            return None
        lda = Lda(own, labels, folds_of(teachers, HEAD_FOLDS), count, noise)
        rest = [operation for operation in operations if operation not in teachers]
        others = [rows_of(operation) for operation in rest[:_MOST_UNLABELLED]]
        settings = _CONFIG.self_training, _CONFIG.drift
        return cls(*self_training.fit(lda, lda.moments * 0, labels, others, *settings))

    def by_frame(self, rows: np.ndarray) -> np.ndarray:
        """Probabilities [T, K] from each sample alone."""
        distances = cdist(self._emissions(rows), self.prior.centres, "sqeuclidean")
        return softmax(np.where(self.prior.start > 0, -distances / 2, -np.inf), axis=1)

    def propose(self, rows: np.ndarray, marked: np.ndarray | None = None) -> np.ndarray:
        """Offline probabilities [T, K], which keep to the phases that are `marked` [T]."""
        marked = np.full(len(rows), UNLABELLED) if marked is None else marked
        inputs = np.column_stack([self._emissions(rows), marked])
        advance, start = functools.partial(_filter, self.prior), hmm.initial_state(self.prior)
        filtered = chunks.scan(advance, start, inputs.astype(np.float32))
        probabilities, known = hmm.smooth(self.prior, filtered), marked != UNLABELLED
        probabilities[known] = np.eye(probabilities.shape[1])[marked[known]]
        return probabilities

    def _emissions(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.head.kernel + self.head.bias


@jax.jit
def _filter(prior: Prior, state: hmm.State, inputs: jax.Array) -> tuple[hmm.State, hmm.Filtered]:
    """The HMM's forward pass over emissions, each followed by its marked phase: [T, E + 1]."""
    constants = hmm.Constants()

    def step(last: hmm.State, row: jax.Array) -> tuple[hmm.State, hmm.Filtered]:
        state, filtered = hmm.filter(constants, prior, last, row[None, :-1])
        marked = (jnp.arange(len(prior.start)) == row[-1]) & (state.probabilities > 0)
        known = jnp.where(marked.any(), marked, state.probabilities)
        return state._replace(probabilities=known), hmm.Filtered(known, filtered.entered[0])

    return jax.lax.scan(step, state, inputs)


def _teachers(operations: Sequence[Operation], count: int) -> list[Operation]:
    """Points in a few phases only correct a proposal: they say little of the time between them."""
    annotated = [operation for operation in operations if operation.annotated]
    telling = [op for op in annotated if op.labelled or 2 * _count([op.annotations]) > count]
    return telling if _count(op.annotations for op in telling) > 1 else annotated


def _count(labels: Iterable[np.ndarray]) -> int:
    """Of the phases that occur."""
    return len({phase for ids in labels for phase in ids.tolist()} - {UNLABELLED})
