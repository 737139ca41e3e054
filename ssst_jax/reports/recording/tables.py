"""Tables with a row per sample or per frame, a few lines at a time."""

from collections.abc import Iterator

import numpy as np

from ssst_jax.labels.tables.sheets import as_text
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


def challenge(
    prediction: Prediction, truth: tuple[np.ndarray, np.ndarray] | None = None
) -> Iterator[str]:
    """m2cai16's format, whose script needs a row for each row of the label file.

    `truth` gives those rows' frame numbers and seconds, both [N]. Without it, each of the
    recording's frames gets a row.
    """
    if truth is None:
        frames = np.arange(prediction.clock.frame_count)
        truth = frames, prediction.clock.seconds_of(frames)
    (frames, seconds), timeline = truth, prediction.timeline
    samples = (seconds * timeline.fps + 1e-6).astype(int)  # Rounding must not lose an edge.
    ids = timeline.ids.take(samples, mode="clip")
    endings = [csv_line(["", as_text(name)], "\t") for name in timeline.names]
    yield "Frame\tPhase\n"
    for first in range(0, len(frames), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        rows = zip(frames[block].tolist(), ids[block].tolist(), strict=True)
        yield "".join(f"{frame}{endings[phase]}" for frame, phase in rows)
