"""Makes probabilities honest: of the samples given 0.9, nine in ten should be right."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED

_POWERS = np.geomspace(0.1, 2, 27, dtype=np.float32)
_FLOORS = np.geomspace(1e-9, 0.3, 18, dtype=np.float32)
_MOST_SAMPLES = 10_000  # Enough for two numbers.


class Calibration(NamedTuple):
    """Probabilities go as (probability + `floor`) ** `power`, so the likeliest phase stays."""

    power: np.ndarray = np.ones((), np.float32)
    floor: np.ndarray = np.zeros((), np.float32)

    def __call__(self, probabilities: np.ndarray, possible: np.ndarray) -> np.ndarray:
        """[T, K], and which phases had training labels [K] -> [T, K]."""
        scaled = (probabilities + self.floor) ** self.power * possible
        return scaled / scaled.sum(axis=1, keepdims=True)

    @classmethod
    def fit(
        cls, probabilities: Sequence[np.ndarray], labels: Sequence[np.ndarray], possible: np.ndarray
    ) -> Self:
        """From each video's out-of-fold probabilities [T, K] and labels [T]. Videos count equally.

        It maximises the likelihood of the top phase being right exactly where it is.
        """
        weights = np.concatenate([np.full(len(ids), 1 / _labelled(ids).sum()) for ids in labels])
        truth = np.concatenate(labels)
        kept = np.flatnonzero(_labelled(truth))
        kept = kept[:: -(-len(kept) // _MOST_SAMPLES)]
        found = np.concatenate(probabilities)[kept]
        right = found.argmax(axis=1) == truth[kept]

        def cost(candidate: Self) -> float:
            confidence = candidate(found, possible).max(axis=1)
            return -weights[kept] @ np.log(np.where(right, confidence, 1 - confidence) + 1e-6)

        pairs = itertools.product(_POWERS, _FLOORS)
        return min((cls(np.asarray(a), np.asarray(b)) for a, b in pairs), key=cost)


def _labelled(labels: np.ndarray) -> np.ndarray:
    return labels != UNLABELLED
