"""Where one operation's boundaries may lie, given its sparse labels and any evidence of phases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.temporal import semi_markov

_CELLS = 24  # Places that are tried for a boundary between two labels.
# Costs, as negative log-likelihoods.
_MISPLACED_POINT = 5.0
_UNMARKED_SEGMENT = 3.0
_AGAINST_AN_INTERVAL = 1e4
# Time is counted in the operation's mean segments, so these serve any rate and procedure.
_NOVELTY_WINDOW = 0.03
_NOVELTY_WEIGHT = 1.5  # A boundary's log-odds, per standard deviation of novelty.
_DURATION_SPREAD = 1.0  # The standard deviation of a phase's log-length.
_DISCOUNT = 0.75  # Taken off each transition's count, as one that shows once may be a slip.
_UNSEEN = 0.1  # The count of transitions from a phase that no labels show, in all.


class Order(NamedTuple):
    """Which phase comes first [K], and which follows which [K, K]."""

    start: np.ndarray
    transitions: np.ndarray

    @classmethod
    def of(cls, annotations: Sequence[np.ndarray], count: int) -> "Order":
        # The last row and column stand for the time before and after an operation.
        moves = np.zeros((count + 1, count + 1))
        for ids in annotations:
            phases = [count, *(phase for *_, phase in runs(ids[ids != UNLABELLED])), count]
            np.add.at(moves, (phases[:-1], phases[1:]), 1)
        moves = (moves - _DISCOUNT).clip(0) + _UNSEEN / count
        np.fill_diagonal(moves, 1e-9)
        moves /= moves.sum(axis=1, keepdims=True)
        return cls(moves[count, :count], moves[:count, :count])


class Boundaries:
    """A semi-Markov model of one operation, whose segments are expected to hold a label each."""

    def __init__(self, ids: np.ndarray, labels: np.ndarray, rows: np.ndarray, count: int) -> None:
        """`ids` [T] hold points and intervals, `labels` only the latter. `rows` are [T, C]."""
        segment = mean_segment(ids)
        novelty = _novelty(rows, max(2, int(_NOVELTY_WINDOW * segment)))
        self._firsts, odds = _candidates(ids, _NOVELTY_WEIGHT * novelty)
        self._sizes = np.diff(self._firsts, append=len(ids))
        # A segment may reach from the label before its own, over the next, to the one after.
        changes = np.searchsorted(self._firsts, _stretches(ids)[:, 0])
        cells = np.pad(changes, 2, constant_values=(0, len(self._firsts)))
        self._width = (cells[3:] - cells[:-3]).max() + 1
        self._log_lengths = np.log(semi_markov.sums(self._sizes, self._width))[..., None]
        costs = np.where(labels == UNLABELLED, _MISPLACED_POINT, _AGAINST_AN_INTERVAL)
        own = self._sums(costs[:, None] * (ids[:, None] == np.arange(count)))
        # A label is less likely to fall just where it did in a long segment than in a short one.
        marking = np.where(own > 0.5, np.log(segment) - self._log_lengths, -_UNMARKED_SEGMENT)
        self._scores = odds[:, None, None] + marking + own - own.sum(axis=-1, keepdims=True)

    def posteriors(self, evidence: np.ndarray, log_lengths: np.ndarray, order: Order) -> np.ndarray:
        """[T, K], from log-likelihoods [T, K] and each phase's mean log-length [K]."""
        unusual = (self._log_lengths - log_lengths) / _DURATION_SPREAD
        scores = self._scores + self._sums(evidence)
        scores -= unusual**2 / 2 + self._log_lengths
        return semi_markov.posteriors(scores, *order).repeat(self._sizes, axis=0)

    def _sums(self, per_sample: np.ndarray) -> np.ndarray:
        return semi_markov.sums(np.add.reduceat(per_sample, self._firsts), self._width)


def mean_segment(ids: np.ndarray) -> float:
    """The mean length of an operation's segments, if each holds one of its labels [T]."""
    return len(ids) / len(_stretches(ids))


def _stretches(ids: np.ndarray) -> np.ndarray:
    """The first and last sample of each series of labels of one phase: [N, 2]."""
    known = np.flatnonzero(ids != UNLABELLED)
    return known[np.array([(start, end - 1) for start, end, _ in runs(ids[known])])]


def _novelty(rows: np.ndarray, window: int) -> np.ndarray:
    """How much the picture changes just before each sample, in standard deviations: [T]."""
    centred = rows - rows.mean(axis=0)
    directions = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
    totals = np.pad(directions, ((window + 1, window), (0, 0)), "reflect").cumsum(axis=0)
    before, at, after = (totals[n * window :][: len(rows)] for n in range(3))
    change = np.linalg.norm(after - 2 * at + before, axis=1)
    return ((change - change.mean()) / (change.std() + 1e-9)).clip(-4, 4)


def _candidates(ids: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples at which a segment may start [M], and the log-odds of each [M].

    The time between two labels is cut into equal parts, and the likeliest sample stands for each.
    """
    knots = np.unique([1, *_stretches(ids).ravel() + 1, len(ids)])
    edges = np.unique([0, *np.linspace(knots[:-1], knots[1:], _CELLS + 1).round().flat]).astype(int)
    parts = np.split(log_odds, edges[1:-1])
    firsts = edges[:-1] + [part.argmax() for part in parts]
    return firsts, np.logaddexp.reduceat(log_odds, edges[:-1])
