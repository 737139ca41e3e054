"""The workflow prior: a hidden Markov model's parameters, counted from labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED

_UNSEEN_TRANSITION = 1e-3  # The chance of any one transition that no label shows, per segment.
_UNSEEN_START = 0.02  # Added to each phase's chance of coming first.


class Prior(NamedTuple):
    """A checkpoint's `prior` subtree."""

    start: np.ndarray  # [K]
    transitions: np.ndarray  # [K, K]: per sample, from the row's phase into the column's.
    typical: np.ndarray  # The geometric mean length of a segment, in samples.
    centres: np.ndarray  # [K, E]: each phase's mean emission. The noise has unit variance.
    drift: np.ndarray  # The variance of the per-segment offsets. At 0 the model is a plain HMM.


def fit(labels: Sequence[np.ndarray], centres: np.ndarray, drift: float) -> Prior:
    """Counts order and durations in each operation's labels [T]. Unseen phases never occur."""
    count = len(centres)
    starts, moves, segments, log_lengths = np.zeros(count), np.zeros((count, count)), [], []
    for ids in labels:
        if labelled := runs(ids[ids != UNLABELLED]):
            begins, ends, phases = np.transpose(labelled)
            starts[phases[0]] += 1
            np.add.at(moves, (phases[:-1], phases[1:]), 1)
            segments += phases.tolist()
            log_lengths += np.log(ends - begins).tolist()
    visits = np.bincount(segments, minlength=count)
    seen, visits, typical = visits > 0, visits.clip(1), np.exp(np.mean(log_lengths))
    durations = np.exp(np.bincount(segments, log_lengths, count) / visits)
    transitions = moves * (-np.expm1(-1 / durations) / visits)[:, None]
    transitions += _UNSEEN_TRANSITION / typical * seen * (1 - np.eye(count))
    transitions += np.diag(1 - transitions.sum(axis=1))
    start = starts / starts.sum() + _UNSEEN_START * seen
    fields = start / start.sum(), transitions, typical, centres, drift
    return Prior(*(np.asarray(field, np.float32) for field in fields))
