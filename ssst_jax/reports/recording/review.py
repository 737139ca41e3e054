"""The editor with a prediction in it, as a page that opens straight from the disk."""

import math
import os
import urllib.parse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ssst_jax.data.sources.listing import plain_name
from ssst_jax.labels.intervals import runs
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.editor import pages
from ssst_jax.reports.recording.prediction import Prediction

_MOST_DOUBTS = 8
_SURE = 0.9  # No sample is marked whose phase is likelier than this.
_DOUBTED_SHARE = 0.2  # Of a recording's samples, at most.
_BRIDGED_SECONDS = 10.0


class Doubt(NamedTuple):
    """A stretch in which the model is unsure, and the two phases that it wavers between."""

    start: float
    end: float
    confidence: float  # The mean probability of each sample's likeliest phase.
    phases: list[int]


def doubts(timeline: Timeline) -> list[Doubt]:
    """The least certain stretches, in order of time."""
    confidence = timeline.probabilities.max(axis=1)
    unsure = confidence <= min(_SURE, np.quantile(confidence, _DOUBTED_SHARE))
    for start, end, was_unsure in runs(unsure.astype(int))[1:-1]:
        unsure[start:end] = was_unsure or end - start <= _BRIDGED_SECONDS * timeline.fps
    spans = [slice(start, end) for start, end, marked in runs(unsure.astype(int)) if marked]
    spans.sort(key=lambda span: (1 - confidence[span]).sum(), reverse=True)
    return sorted(
        Doubt(
            span.start / timeline.fps,
            span.stop / timeline.fps,
            float(confidence[span].mean()),
            np.argsort(-timeline.probabilities[span].sum(axis=0))[:2].tolist(),
        )
        for span in spans[:_MOST_DOUBTS]
    )


class Moment(NamedTuple):
    """A stretch that is worth checking, and the time in it to go to."""

    start: float
    end: float
    at: float
    why: str


def proposal(prediction: Prediction, moments: Iterable[Moment]) -> dict[str, Any]:
    """A prediction as the editor draws it."""
    timeline = prediction.timeline
    return {
        "segments": segments(prediction),
        "percents": _whole(100 * timeline.probabilities),
        "moments": [m._asdict() | _span(m.start, m.end, prediction) for m in moments],
        "unfamiliar": [_span(*stretch, prediction) for stretch in timeline.unfamiliar_intervals()],
    }


def segments(prediction: Prediction) -> list[dict[str, float]]:
    return [
        {**_span(start, end, prediction), "phase": prediction.timeline.names.index(name)}
        for start, end, name in prediction.intervals()
    ]


def page(folder: Path, prediction: Prediction, videos: Sequence[Path], offline: bool) -> str:
    """A page for that folder, which plays the first of `videos` that the browser can."""
    timeline = prediction.timeline
    relative = [os.path.relpath(video.resolve(), folder.resolve()) for video in videos]
    data = {
        "name": prediction.name,
        "videos": [urllib.parse.quote(os.fsencode(Path(path).as_posix())) for path in relative],
        "file": "".join(map(plain_name, relative[:1])),
        "offline": offline,
        "seconds": rounded(prediction.seconds),
        "fps": timeline.fps,
        "phases": timeline.names,
        "colours": phase_colours(timeline.names),
        "remaining": None if timeline.estimates is None else _whole(timeline.estimates),
        "proposal": proposal(prediction, [_moment(doubt, timeline) for doubt in doubts(timeline)]),
    }
    return pages.page(pages.EDITOR, "review.js", data)


def rounded(seconds: float) -> float:
    """Down to the millisecond, which keeps each sample on its own side of a boundary."""
    return math.floor(1000 * seconds + 1e-4) / 1000


def _whole(values: np.ndarray) -> list[int]:
    return np.rint(values).astype(int).ravel().tolist()


def _moment(doubt: Doubt, timeline: Timeline) -> Moment:
    rivals = " or ".join(timeline.names[phase] for phase in doubt.phases)
    return Moment(doubt.start, doubt.end, doubt.start, f"{doubt.confidence:.0%} sure: {rivals}?")


def _span(start: float, end: float, prediction: Prediction) -> dict[str, float]:
    return {"start": rounded(start), "end": rounded(min(end, prediction.seconds))}
