"""What a cohort knows of one recording."""

import dataclasses
import functools
import itertools
from typing import Self

from ssst_jax.labels.phases import Phases
from ssst_jax.reports.recording.prediction import Prediction

_BRIEF = 0.2  # Of the phase's longest segment.
_BRIEF_BREAK = 0.1  # Of the stretch that it interrupts.


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    seconds: float
    phases: Phases  # Those that it could have been given.
    intervals: list[tuple[float, float, str]]  # None at all, if it was too unfamiliar for phases.
    unfamiliar: float | None  # The share of its samples, if the model could tell.
    mode: str  # online, offline, or corrected by a person.
    model: int  # The checksum of the model's parameters.

    @classmethod
    def of(cls, prediction: Prediction, offline: bool, model: int) -> Self:
        timeline, mode = prediction.timeline, "offline" if offline else "online"
        share = None if timeline.marked is None else float(timeline.marked.mean())
        intervals = prediction.intervals()
        return cls(
            prediction.name, prediction.seconds, timeline.names, intervals, share, mode, model
        )

    @functools.cached_property
    def durations(self) -> dict[str, float]:
        """Each phase's seconds in all."""
        totals = dict.fromkeys(self.phases if self.intervals else (), 0.0)
        for start, end, phase in self.intervals:
            totals[phase] += end - start
        return totals

    @functools.cached_property
    def longest(self) -> dict[str, tuple[float, float]]:
        """The length and the start of each phase's longest segment."""
        return {
            phase: (n, a) for n, a, phase in sorted((b - a, a, p) for a, b, p in self.intervals)
        }

    @functools.cached_property
    def order(self) -> list[str]:
        """The phases as they came, less flicker."""
        kept = (p for n, (_, _, p) in enumerate(self.intervals) if not self._is_flicker(n))
        return [phase for phase, _ in itertools.groupby(kept)]

    def _is_flicker(self, index: int) -> bool:
        """Whether a segment is brief for its phase, or a brief break in another one."""
        start, end, phase = self.intervals[index]
        longest, at = self.longest[phase]
        beside = self.intervals[index - 1 : index + 2 : 2] if index else []
        broken = len(beside) == 2 and beside[0][2] == beside[1][2] and start != at
        around = beside[1][1] - beside[0][0] if broken else 0
        return end - start < max(_BRIEF * longest, _BRIEF_BREAK * around)
