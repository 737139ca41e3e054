"""Joins several models' probabilities, by weights that their out-of-fold results choose.

Their weighted product is the evidence for a plain HMM with the workflow prior's transitions, which
keeps the timeline from flickering.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.scores.segments import edit_score
from ssst_jax.temporal import hmm
from ssst_jax.temporal.prior import Prior

_FLOOR = 0.02
_SHRINKAGE = 0.3  # Towards the first model alone. It is divided by the number of videos.
_STRENGTHS = 0.25, 0.35, 0.5, 1, 2
_EDIT_WEIGHT = 0.03  # A point of edit score is worth this much accuracy.


class Mixture(NamedTuple):
    weights: np.ndarray  # [M]: the power of each model's probabilities,
    floor: np.ndarray  # once this is added, so that no model rules a phase out.
    strength: np.ndarray  # The power of the prior's transitions. At 0 each sample stands alone.

    @classmethod
    def of(cls, weights: Sequence[float] | np.ndarray, strength: float = 0) -> Self:
        return cls(*(np.asarray(field, np.float32) for field in (weights, _FLOOR, strength)))

    def __call__(self, prior: Prior, models: np.ndarray, offline: bool) -> np.ndarray:
        """A recording's probabilities by each model [T, M, K] -> [T, K]."""
        push, transitions = self.stream(prior), self._transitions(prior)
        filtered = np.array([push(sample) for sample in models])
        if not offline:
            return filtered
        before = np.vstack([filtered[:1], filtered[:-1]])
        entered = 1 - before * np.diag(transitions) / (before @ transitions + 1e-300)
        return hmm.smooth(prior._replace(transitions=transitions), hmm.Filtered(filtered, entered))

    def stream(self, prior: Prior) -> Callable[[np.ndarray], np.ndarray]:
        """A call that takes each sample's probabilities [M, K] in turn, and gives [K]."""
        transitions, expected = self._transitions(prior), (prior.start > 0).astype(float)

        def push(models: np.ndarray) -> np.ndarray:
            nonlocal expected
            joint = expected * np.exp(self.weights @ np.log(models + self.floor, dtype=float))
            joint /= joint.sum()
            expected = joint @ transitions
            return joint

        return push

    def _transitions(self, prior: Prior) -> np.ndarray:
        raised = np.float64(prior.transitions) ** self.strength * (prior.start > 0)
        return raised / raised.sum(axis=1, keepdims=True)

    @classmethod
    def fit(
        cls,
        prior: Prior | None,
        videos: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        offline: bool,
    ) -> Self:
        """From each video's out-of-fold probabilities [T, M, K], and its labels [T].

        The weights maximise the likelihood, and then the strength accuracy and edit score.
        With no prior, the strength is 0.
        """
        weights = _likeliest_weights(videos, labels)
        if prior is None:
            return cls.of(weights)

        def merit(mixture: Self) -> float:
            total = 0.0
            for models, truth in zip(videos, labels, strict=True):
                known = truth != UNLABELLED
                found = mixture(prior, models, offline).argmax(axis=1)[known]
                total += 100 * np.mean(found == truth[known])
                total += _EDIT_WEIGHT * edit_score(truth[known], found)
            return total

        return max((cls.of(weights, strength) for strength in _STRENGTHS), key=merit)


def _likeliest_weights(videos: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> np.ndarray:
    """Videos count equally."""
    from scipy import optimize, special  # Slow to import, and prediction fits nothing.

    truth = np.concatenate(labels)
    known = truth != UNLABELLED
    counts = np.concatenate([np.full(len(ids), (ids != UNLABELLED).sum()) for ids in labels])
    logs, shares = np.log(np.concatenate(videos)[known] + _FLOOR), 1 / counts[known]
    right, first = logs[np.arange(len(logs)), :, truth[known]], np.eye(logs.shape[1])[0]

    def cost(weights: np.ndarray) -> float:
        losses = special.logsumexp(weights @ logs, axis=1) - right @ weights
        return shares @ losses + _SHRINKAGE * ((weights - first) ** 2).sum()

    return optimize.minimize(cost, first, bounds=[(0, 2)] * len(first)).x
