"""A recording's tables. The long ones are made a few lines at a time."""

from collections.abc import Iterator

import numpy as np

from ssst_jax.data.sources.listing import ByProduct
from ssst_jax.labels.tables.sheets import as_text
from ssst_jax.prediction.timeline import Timeline, csv_line
from ssst_jax.reports.recording.prediction import Prediction

INTERVALS = "_pred.csv"
OPTIONAL = ByProduct.UNFAMILIAR, ByProduct.REMAINING  # An earlier run's must not be left behind.
_ROWS_AT_ONCE = 10_000


def of(name: str, timeline: Timeline) -> dict[str, str]:
    """A recording's tables, by file name."""
    texts = {
        INTERVALS: timeline.to_csv(),
        ByProduct.PROBABILITIES: "".join(probabilities(timeline)),
    }
    if stretches := timeline.unfamiliar_intervals():
        texts[ByProduct.UNFAMILIAR] = "start,end\n" + "".join(
            f"{a:.12g},{b:.12g}\n" for a, b in stretches
        )
    if timeline.estimates is not None:
        texts[ByProduct.REMAINING] = "".join(_remaining(timeline.times, timeline.estimates))
    return {f"{name}{ending}": text for ending, text in texts.items()}


def probabilities(timeline: Timeline) -> Iterator[str]:
    """A row per sample: its time, then a column per phase."""
    yield csv_line(["seconds", *map(as_text, timeline.names)])
    layout = "%.12g" + ",%.6f" * len(timeline.names) + "\n"
    for seconds, row in zip(timeline.times, timeline.probabilities, strict=True):
        yield layout % (seconds, *row.tolist())


def _remaining(times: np.ndarray, estimates: np.ndarray) -> Iterator[str]:
    yield "seconds,remaining,low,high\n"
    for seconds, (left, low, high) in zip(times.tolist(), estimates.tolist(), strict=True):
        yield f"{seconds:.12g},{left:.1f},{low:.1f},{high:.1f}\n"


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
