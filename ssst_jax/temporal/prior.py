"""The workflow prior: a hidden Markov model's parameters, counted from labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED

_UNSEEN_TRANSITION = 1e-3  # The chance of any one transition that no label shows, per segment.
_UNSEEN_START = 0.02  # Added to each phase's chance of coming first.
_OPEN, _END = UNLABELLED, -2  # What else may follow a segment: a gap, or the operation's end.


class Prior(NamedTuple):
    """A checkpoint's `prior` subtree."""

    start: np.ndarray  # [K]
    transitions: np.ndarray  # [K, K]: per sample, from the row's phase into the column's.
    typical: np.ndarray  # The geometric mean length of a segment, in samples.
    centres: np.ndarray  # [K, E]: each phase's mean emission. The noise has unit variance.
    drift: np.ndarray  # The variance of the per-segment offsets. At 0 the model is a plain HMM.


class _Segment(NamedTuple):
    """One run of a phase. An end that borders a long gap is open: the phase may go on into it."""

    phase: int
    samples: int
    leeway: int  # The samples in such gaps, on both sides.
    first: bool  # Whether the operation is known to start with it.
    following: int  # The next phase, `_END` or `_OPEN`.


def fit(labels: Sequence[np.ndarray], centres: np.ndarray, drift: float) -> Prior:
    """Counts order and durations in each operation's labels [T]. Unseen phases never occur."""
    count = len(centres)
    operations = [found for ids in labels if (found := _segments(ids))]
    phases, samples, leeway, first, following = np.concatenate(operations).T
    visits = np.bincount(phases, minlength=count)
    seen, log_lengths = visits > 0, _log_lengths(phases, samples, leeway)
    typical = np.exp(np.mean(log_lengths))
    durations = np.exp(np.bincount(phases, log_lengths, count) / visits.clip(1))
    others, moves = seen * (1 - np.eye(count)), np.zeros((count, count))
    np.add.at(moves, (phases[following >= 0], following[following >= 0]), 1)
    endings = np.bincount(phases[following != _OPEN], minlength=count)
    unknown = seen & (endings == 0)  # Any other phase may follow these.
    moves[unknown] = others[unknown] / max(1, int(seen.sum()) - 1)
    transitions = moves * (-np.expm1(-1 / durations) / endings.clip(1))[:, None]
    transitions += _UNSEEN_TRANSITION / typical * others
    transitions += np.diag(1 - transitions.sum(axis=1))
    firsts = phases[first > 0] if first.any() else [found[0].phase for found in operations]
    start = np.bincount(firsts, minlength=count) / len(firsts) + _UNSEEN_START * seen
    fields = start / start.sum(), transitions, typical, centres, drift
    return Prior(*(np.asarray(field, np.float32) for field in fields))


def _segments(ids: np.ndarray) -> list[_Segment]:
    """One operation's. A gap that is too short to hide a usual segment is passed over."""
    parts = runs(ids)
    if not (lengths := [end - start for start, end, phase in parts if phase != UNLABELLED]):
        return []
    kept, usual = np.ones(len(ids), bool), np.median(lengths)
    for start, end, phase in parts:
        kept[start:end] = phase != UNLABELLED or end - start >= usual
    parts = [(0, 0, _END), *runs(ids[kept]), (0, 0, _END)]
    found = []
    for before, (start, end, phase), after in zip(parts, parts[1:], parts[2:], strict=False):
        if phase != UNLABELLED:
            leeway = sum(b - a for a, b, other in (before, after) if other == UNLABELLED)
            found.append(_Segment(phase, end - start, leeway, before[2] == _END, after[2]))
    return found


def _log_lengths(phases: np.ndarray, samples: np.ndarray, leeway: np.ndarray) -> np.ndarray:
    """Each segment's. An open one is as long as its phase's closed ones, as far as it has room.

    Where there are none, it reaches halfway into its gaps.
    """
    logs, closed = np.log(samples), leeway == 0
    counts, sums = np.bincount(phases, closed)[phases], np.bincount(phases, logs * closed)[phases]
    likely = np.where(counts > 0, sums / counts.clip(1), np.log(samples + leeway / 2))
    return likely.clip(logs, np.log(samples + leeway))
