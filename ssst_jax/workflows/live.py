"""Follows a pipe or a capture device, and gives a line of JSON for each sample."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from ssst_jax.prediction.recognizer import load
from ssst_jax.prediction.stream import Reading, Stream
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.threads import read_ahead
from ssst_jax.video import live

_FRAMES_AHEAD = 8


def follow(model_path: epath.Path, source: Path) -> Iterator[str]:
    """Yields each sample's line as soon as its frame has come."""
    live.check_source(source)
    model = load(model_path)
    model.stream().push(np.zeros((64, 64, 3), np.uint8), 0.0)  # Compiles before frames are due.
    note("Ready for video.")
    # FFmpeg's reads outlast a signal, so only a thread of their own lets Ctrl-C through.
    with read_ahead(live.frames(source), _FRAMES_AHEAD) as frames:
        for reading in _readings(model.stream(), frames):
            shares = [round(share, 6) for share in reading.probabilities.tolist()]
            line = {"seconds": round(reading.seconds, 6), "phase": reading.phase}
            line["probabilities"] = dict(zip(model.phases, shares, strict=True))
            yield json.dumps(line | {"unfamiliar": reading.unfamiliar} | _remaining(reading))


def _remaining(reading: Reading) -> dict[str, Any]:
    if math.isnan(reading.remaining):
        return {"remaining": None, "remaining_interval": None}
    interval = [round(end, 1) for end in reading.remaining_interval]
    return {"remaining": round(reading.remaining, 1), "remaining_interval": interval}


def _readings(stream: Stream, frames: Iterator[live.Frame]) -> Iterator[Reading]:
    until = 0.0
    for frame in frames:
        if frame.after_hole:
            yield from stream.finish(min(until, float(frame.seconds)))
            for _ in stream.finish(float(frame.seconds)):
                pass  # The model keeps time through the hole, but has not seen what it would label.
        yield from stream.readings(frame.pixels, float(frame.seconds))
        until = float(frame.until)
    yield from stream.finish(until)
