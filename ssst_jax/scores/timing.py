"""How far each phase's predicted duration and boundaries are from the true ones."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.segments import overlapping


@dataclasses.dataclass(frozen=True)
class Timing:
    """Seconds for each video and phase, all [V, K]. Only labelled time counts."""

    true: np.ndarray
    predicted: np.ndarray
    boundary: np.ndarray  # The mean error of the phase's starts and ends. NaN where it has none.

    @classmethod
    def of(cls, videos: Sequence[Labelling], phase_count: int) -> Self:
        labelled = [video.labelled() for video in videos]
        rows = (
            np.array([np.bincount(v.truth, minlength=phase_count) / v.fps for v in labelled]),
            np.array([np.bincount(v.predicted, minlength=phase_count) / v.fps for v in labelled]),
            np.array([_boundary_errors(video, phase_count) for video in videos]),
        )
        return cls(*(each.reshape(-1, phase_count) for each in rows))

    def per_video(self) -> dict[str, np.ndarray]:
        """Absolute errors [V, K]. NaN where the video's truth lacks the phase."""
        true = np.where(self.true > 0, self.true, np.nan)
        return {
            "duration_error_seconds": abs(self.predicted - true),
            "duration_error_percent": 100 * abs(self.predicted - true) / true,
            "boundary_error_seconds": self.boundary,
        }

    def per_phase(self) -> dict[str, np.ndarray]:
        """Each error's median over videos, and counts of videos. All are [K]."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Absent phases.
            medians = {name: np.nanmedian(each, axis=0) for name, each in self.per_video().items()}
        present, said = self.true > 0, self.predicted > 0
        counts = {"videos": present, "missed": present & ~said, "invented": said & ~present}
        return medians | {name: each.sum(axis=0) for name, each in counts.items()}


def _boundary_errors(video: Labelling, phase_count: int) -> np.ndarray:
    """[K]. A true segment is compared with the span of all predicted ones that overlap it.

    Only a change between two labelled samples is a boundary.
    """
    truth = np.append(video.truth, UNLABELLED)  # What lies past either end.
    predicted = np.where(
        video.truth == UNLABELLED, phase_count, video.predicted
    )  # Matches nothing.
    spans: dict[tuple[int, int], list[int]] = {}
    for true, said in overlapping(video.truth, predicted):
        spans.setdefault(true, list(said))[1] = said[1]
    errors: list[list[int]] = [[] for _ in range(phase_count)]
    for (start, end), (first, last) in spans.items():
        sides = (start - 1, first - start), (end, last - end)
        errors[truth[start]] += [abs(off) for beside, off in sides if truth[beside] != UNLABELLED]
    return np.array([np.mean(each) / video.fps if each else np.nan for each in errors])
