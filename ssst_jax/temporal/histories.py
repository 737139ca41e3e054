"""Fits a classifier's `remaining` subtree: how the training videos went, segment by segment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.labels.intervals import runs
from ssst_jax.runtime.types import Params
from ssst_jax.temporal import gaps

_MOST_SEGMENTS, _FEWEST_VIDEOS = 2000, 8  # They bound the work per sample.
_COMPARABLE = 4  # A video this many times longer or shorter than the labelled ones is another kind.


class Constants(NamedTuple):
    """What a new model records. Prediction reads only the model's copy."""

    median_length: float  # Of the training videos, in samples.
    level: float = 0.8  # The chance that the interval holds the truth.
    states: float = 2  # Per segment. With one, time spent in a phase would tell nothing.
    updates: float = 10  # Per typical segment. Each counts as one independent observation.
    floor: float = 0.3  # Added to each phase's probability, since predictions err for long.
    jump: float = 1e-5  # The chance, per update, of moving to anywhere in a history.
    pace: float = 0.1  # The correlation between the log durations of one video's segments.
    time_offset: float = 0.03  # Of the median length. It is added to remaining times before logs,
    pace_offset: float = 0.1  # and this to elapsed times.
    spread: float = 0.4  # Of log remaining time between videos, before any is seen.
    spread_weight: float = 2  # As how many videos that counts.
    confidence_power: float = 2  # A sample's evidence is weighted by its top probability, to this.


def fit(operations: Sequence[Operation]) -> Params:
    """Gives each history's `phases` [V, S] and `samples` [V, S], which end in zeros.

    Unlabelled time is a segment too, so what remains is known wherever the labels end.
    Unlabelled videos only set the scale: histories are stretched to the mean length of all.
    """
    lengths = np.array([len(operation.labels) for operation in operations])
    annotated = np.array([operation.annotated for operation in operations])
    logs = np.log(lengths) - np.log(lengths[annotated]).mean()
    stretch = np.exp(logs[annotated | (abs(logs) < np.log(_COMPARABLE))].mean())

    found = [runs(gaps.midway(op).labels) for op in operations if op.annotated]
    found.sort(key=lambda segments: segments[-1][1])
    width = max(map(len, found))
    count = min(len(found), max(_FEWEST_VIDEOS, _MOST_SEGMENTS // width))
    phases, samples = np.zeros((2, count, width))
    for row in range(count):  # Evenly from the shortest to the longest.
        starts, ends, ids = np.transpose(found[int((row + 0.5) * len(found) / count)])
        phases[row, : len(ids)], samples[row, : len(ids)] = ids, stretch * (ends - starts)
    return {
        "phases": phases.astype(np.int32),
        "samples": samples.astype(np.float32),
        "constants": np.array(Constants(float(np.median(lengths))), np.float32),
    }
