"""Where a source's annotations meet its recordings' frames."""

from collections.abc import Sequence

import numpy as np

from ssst_jax.data.recordings import Recording
from ssst_jax.labels import timing
from ssst_jax.labels.phases import UNLABELLED, Phases, known_phases
from ssst_jax.video.clock import Clock


class SourceLabels:
    """Every recording's label file, read and checked before any video is decoded."""

    def __init__(
        self, recordings: Sequence[Recording], phases: Phases | None, label_fps: float | None
    ) -> None:
        self._tables = {r.name: r.labels.read_labels() for r in recordings if r.labels}
        self._label_fps = label_fps
        self.phases = phases or timing.infer_phases(list(self._tables.values()))
        self.order_known = bool(phases or known_phases(self.phases))
        for table in self._tables.values():
            timing.check_names(table, self.phases)

    def ids(self, recording: Recording, clock: Clock, samples: int, fps: float) -> np.ndarray:
        """The phase of each sample: [T]."""
        table = self._tables.get(recording.name)
        if table is None:
            return np.full(samples, UNLABELLED)
        if table.in_frames and recording.frame_numbers:
            table = timing.shifted(table, -recording.frame_numbers[0])
        rate = timing.units_per_second(table, self._label_fps, clock.frame_count / clock.seconds)
        timing.check_length(table, rate, clock.seconds, fps)
        return timing.to_intervals(table, self.phases, rate).at(np.arange(samples) / fps)
