"""The m2cai16 challenge's relaxed boundaries, and which labels they suit."""

import math
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.intervals import runs

WINDOW_SECONDS = 10
PROTOCOLS = {"relaxed_official": False, "relaxed_corrected": True}  # Whether each mends the slip.
_MOST_IN_WINDOWS = 0.8  # Of labelled time. m2cai16 has 0.1, and suturing gestures 0.99.
_MOST_RUNS_PER_PHASE = 2  # In a video. m2cai16 has 1.05, and suturing gestures 2.6.


def correct(
    truth: np.ndarray, predicted: np.ndarray, fps: float, phase_count: int, corrected: bool
) -> np.ndarray:
    """Which samples [T] the challenge's script counts as correct."""
    ahead = predicted - truth
    right = ahead == 0
    window = math.floor(WINDOW_SECONDS * fps + 0.5)
    for start, end, phase in runs(truth):
        span = min(window, end - start)
        first, last = slice(start, start + span), slice(end - span, end)
        late = (ahead[first] == -1) | ((ahead[first] == -2) & (phase >= phase_count - 2))
        early = (ahead[last] == 1) | ((ahead[last] == 2) & (phase >= phase_count - 4))
        right[first] |= late
        # The script tests the run's last samples, but then forgives its first ones.
        right[last if corrected else first] |= early
    return right


def why_not(truths: Sequence[tuple[np.ndarray, float]], order_known: bool) -> str | None:
    """Why relaxed scores would mean nothing for these (phase ids [T], fps), or None if they would.

    They forgive a neighbouring phase near a boundary, so they need long phases in a sequence.
    """
    sequences, lengths = [], []
    for ids, fps in truths:
        starts, ends, phases = np.array(runs(ids), int).reshape(-1, 3).T
        sequences.append(phases)
        lengths.append((ends - starts) / fps)
    seconds = np.concatenate(lengths)
    typical, in_windows = np.median(seconds), np.minimum(seconds, 2 * WINDOW_SECONDS).sum()
    if typical <= WINDOW_SECONDS or in_windows > _MOST_IN_WINDOWS * seconds.sum():
        return (
            f"No relaxed scores: they forgive {WINDOW_SECONDS} s at each end of a phase, and these "
            f"phases typically last only {typical:.3g} s."
        )
    if len(seconds) > _MOST_RUNS_PER_PHASE * sum(len(np.unique(each)) for each in sequences):
        return "No relaxed scores: they suit phases in a sequence, and these keep recurring."
    if not order_known:
        return "The relaxed protocols need the phases' order: give it with --phases."
    steps = np.concatenate([np.diff(each) for each in sequences])
    if (steps < 0).sum() > max(1, int((steps > 0).sum())):
        return "No relaxed scores: the phases do not occur in the order in which they are listed."
    return None
