"""From a video file to a table of phases, with OpenCV."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from baselines import loop
from ssst_jax.labels.intervals import runs


def write(device: str, video: str, out: str, settings: dict[str, Any]) -> None:
    recipe, fps = importlib.import_module(f"baselines.{settings['recipe']}"), settings["fps"]
    model = recipe.Model(settings, loop.use(device))
    ids = model.predict(np.stack(list(_frames(video, fps, model.frame_size))))
    lines = [f"{a / fps},{b / fps},{settings['phases'][phase]}" for a, b, phase in runs(ids)]
    Path(out).write_text("\n".join(["start,end,phase", *lines]))


def _frames(video: str, fps: float, size: int) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG)
    step, index = round(capture.get(cv2.CAP_PROP_FPS) / fps), 0
    while capture.grab():
        if index % step == 0:
            small = cv2.resize(capture.retrieve()[1], (size, size), interpolation=cv2.INTER_AREA)
            yield cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
        index += 1
