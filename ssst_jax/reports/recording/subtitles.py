"""The phases as WebVTT, for a player to show as captions or chapters."""

import html

from ssst_jax.labels.phases import one_line
from ssst_jax.reports.recording.prediction import Prediction


def webvtt(prediction: Prediction) -> str:
    """A cue for each segment, and for each unfamiliar stretch."""
    unfamiliar = [(*span, "Unfamiliar picture") for span in prediction.unfamiliar_intervals()]
    spans = sorted([*prediction.intervals(), *unfamiliar], key=lambda span: span[0])
    cues = (
        f"{number}\n{_stamp(start)} --> {_stamp(end)}\n{html.escape(one_line(name), quote=False)}\n"
        for number, (start, end, name) in enumerate(spans, start=1)
    )
    return "\n".join(["WEBVTT\n", *cues])


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
