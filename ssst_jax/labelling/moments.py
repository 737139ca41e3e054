"""Which moments of a proposal to check first.

The HMM's own doubts lie at boundaries, where a mistake is short. Its long mistakes are segments
that it is sure of, though many of their frames look like another phase.
"""

import math
from typing import NamedTuple

import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.reports.recording.review import Moment

_SEGMENTS_PER_MOMENT, _MOST = 3, 8
_LEAST_DISSENT = 0.5  # In samples.


class Suspect(NamedTuple):
    """A proposed segment, in samples."""

    start: int
    end: int
    phase: int
    rival: int  # The other phase that its frames look most like,
    dissent: float  # and the share of them that look like any other.

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2

    def moment(self, phases: Phases, fps: float) -> Moment:
        why = (
            f"{self.dissent:.0%} of it looks unlike {phases[self.phase]}. "
            f"Is it {phases[self.rival]}?"
        )
        return Moment(self.start / fps, self.end / fps, self.middle / fps, why)


def suspects(ids: np.ndarray, by_frame: np.ndarray) -> list[Suspect]:
    """In order of time. `ids` [T] are proposed or UNLABELLED, and `by_frame` [T, K] ignore time."""
    found = []
    for start, end, phase in (run for run in runs(ids) if run[2] != UNLABELLED):
        others = by_frame[start:end].mean(axis=0) * (np.arange(by_frame.shape[1]) != phase)
        found.append(Suspect(start, end, phase, int(others.argmax()), float(others.sum())))
    count = min(math.ceil(len(found) / _SEGMENTS_PER_MOMENT), _MOST)
    weights = {suspect: suspect.dissent * (suspect.end - suspect.start) for suspect in found}
    worst = sorted(found, key=weights.__getitem__, reverse=True)[:count]
    return sorted(suspect for suspect in worst if weights[suspect] >= _LEAST_DISSENT)
