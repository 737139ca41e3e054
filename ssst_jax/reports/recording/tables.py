"""Tables with a row per sample or per frame, a few lines at a time."""

from collections.abc import Iterator

import numpy as np

from ssst_jax.labels.sheets import as_text
from ssst_jax.prediction.timeline import csv_line
from ssst_jax.reports.recording.prediction import Prediction

_ROWS_AT_ONCE = 10_000


def probabilities(prediction: Prediction) -> Iterator[str]:
    """A row per sample: its time, then a column per phase."""
    timeline = prediction.timeline
    yield csv_line(["seconds", *map(as_text, timeline.names)])
    layout = "%.12g" + ",%.6f" * len(timeline.names) + "\n"
    for seconds, row in zip(timeline.times, timeline.probabilities, strict=True):
        yield layout % (seconds, *row.tolist())


def challenge(prediction: Prediction) -> Iterator[str]:
    """m2cai16's format: a row per frame, counted from 0 at the recording's mean rate."""
    timeline, count = prediction.timeline, prediction.clock.frame_count
    ids, samples_per_frame = timeline.ids, timeline.fps * prediction.seconds / count
    endings = [csv_line(["", as_text(name)], "\t") for name in timeline.names]
    yield "Frame\tPhase\n"
    for first in range(0, count, _ROWS_AT_ONCE):
        frames = np.arange(first, min(count, first + _ROWS_AT_ONCE))
        samples = (frames * samples_per_frame + 1e-6).astype(int)  # Rounding must not lose an edge.
        phases = ids.take(samples, mode="clip").tolist()
        yield "".join(f"{frame}{endings[phase]}" for frame, phase in enumerate(phases, first))
