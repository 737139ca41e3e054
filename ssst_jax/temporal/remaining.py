"""Estimates the time that remains, from online probabilities and the training videos' histories.

A left-to-right HMM follows the new video through each history, which finds the comparable moment
in every training video, even where phases repeat. What remained of each is a sample of what
remains now, and gives Student's prediction interval for the logarithm.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import special

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.types import Params
from ssst_jax.temporal.histories import Constants

_PADDING = UNLABELLED - 1
_FASTEST = 0.9  # The highest chance of leaving a state in one update.


class RemainingTime:
    """Built from a classifier's `remaining` subtree. Within it, time is in samples."""

    def __init__(self, stored: Params, fps: float) -> None:
        self._constants = constants = Constants(*np.asarray(stored["constants"]).tolist())
        samples = np.asarray(stored["samples"], float)
        phases = np.where(samples > 0, stored["phases"], _PADDING)
        usual, states = _usual_lengths(phases, samples), round(constants.states)
        typical = np.exp(np.log(usual[phases >= 0]).mean())
        self._fps, self._stride = fps, max(1, round(typical / constants.updates))
        self._phases = phases.repeat(states, axis=1)  # From here on, arrays are [V, states].
        self._leaving = self._stride * states / usual.repeat(states, axis=1).clip(min=1e-6)
        self._leaving = self._leaving.clip(max=_FASTEST)
        real = self._phases != _PADDING
        self._jumps = constants.jump * real / real.sum(axis=1, keepdims=True)
        self._moments = _moments(samples.repeat(states, axis=1) / states, constants)
        self._freedom = len(samples) - 1 + constants.spread_weight
        quantile = special.stdtrit(self._freedom, (1 + constants.level) / 2)
        self._quantiles = np.array([0, -quantile, quantile])

    @property
    def median_length(self) -> float:
        """Of the training videos, in seconds."""
        return self._constants.median_length / self._fps

    def __call__(self, probabilities: np.ndarray, seen: np.ndarray | None = None) -> np.ndarray:
        """Online probabilities [T, K], of which `seen` [T] count -> [T, 3], as `stream` gives."""
        flags = itertools.repeat(True) if seen is None else seen
        return np.array([*map(self.stream(), probabilities, flags)]).reshape(-1, 3)

    def stream(self) -> Callable[[np.ndarray, bool], np.ndarray]:
        """A call that takes each sample's probabilities [K], and whether it was seen at all.

        It gives the estimate and its interval's two ends, in seconds.
        """
        belief, samples, ends = np.zeros(self._phases.shape), itertools.count(), np.zeros(3)
        belief[:, 0] = 1
        total: np.ndarray | float = 0.0

        def push(probabilities: np.ndarray, seen: bool) -> np.ndarray:
            nonlocal belief, ends, total
            weight = seen * probabilities.max() ** self._constants.confidence_power
            now, total = next(samples), total + weight * probabilities
            if now % self._stride == 0:
                belief = self._updated(belief, np.asarray(total) / min(now + 1, self._stride))
                ends, total = now + self._estimate(belief, now), 0.0
            return np.maximum(ends - now, 1) / self._fps

        return push

    def _updated(self, belief: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Where the video is in each history [V, states], given that it has not ended."""
        # `_PADDING` and `UNLABELLED` index the last two. Unlabelled time half fits any phase.
        floor = self._constants.floor
        emissions = np.append(probabilities + floor, [0, probabilities.max() / 2 + floor])
        moving = belief * self._leaving
        belief = belief - moving + self._jumps
        belief[:, 1:] += moving[:, :-1]
        belief *= emissions[self._phases]
        return belief / belief.sum(axis=1, keepdims=True)

    def _estimate(self, belief: np.ndarray, now: int) -> np.ndarray:
        constants, count = self._constants, len(belief)
        left, square, elapsed, trust = (belief[:, None] @ self._moments)[:, 0].T  # Each is [V].
        slower = np.log(now + constants.pace_offset * constants.median_length) - elapsed
        guesses = left + trust.sum() / count * slower
        mean = guesses.sum() / count
        between = ((guesses - mean) ** 2).sum() + constants.spread_weight * constants.spread**2
        variance = between / self._freedom * (1 + 1 / count) + (square - left**2).sum() / count
        offset = constants.time_offset * constants.median_length
        return np.exp(mean + self._quantiles * np.sqrt(variance)) - offset


def _usual_lengths(phases: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """For each segment [V, S], the geometric mean length of its phase's closed ones, or its own.

    A segment beside a longer stretch of unlabelled time is open: the phase may go on into it.
    """
    gaps = np.pad(samples * (phases == UNLABELLED), [(0, 0), (1, 1)])
    closed, usual = (phases >= 0) & (samples >= np.maximum(gaps[:, :-2], gaps[:, 2:])), samples + 0
    for phase in np.unique(phases[closed]):
        usual[phases == phase] = np.exp(np.log(samples[closed & (phases == phase)]).mean())
    return usual


def _moments(lengths: np.ndarray, constants: Constants) -> np.ndarray:
    """From states' lengths [V, N], what to average over a belief: [V, N, 4].

    They are the log of the remaining time, its square, the log of the elapsed time, and how much
    of the pace so far will last.
    """
    states, index = round(constants.states), np.arange(lengths.shape[1])
    left = (
        lengths[:, ::-1].cumsum(axis=1)[:, ::-1] + constants.time_offset * constants.median_length
    )
    # The time in each state is exponential. Later segments' variance shows between the videos.
    variance = np.log1p((states - index % states) * (lengths / left) ** 2)
    mean = np.log(left) - variance / 2
    elapsed = lengths.cumsum(axis=1) - lengths / 2 + constants.pace_offset * constants.median_length
    evidence = constants.pace * (index + 0.5) / states
    trust = np.broadcast_to(evidence / (evidence + 1 - constants.pace), lengths.shape)
    return np.stack([mean, mean**2 + variance, np.log(elapsed), trust], axis=-1)
