"""From folders of sampled JPEGs to a recipe's test accuracy."""

import csv
import importlib
from pathlib import Path
from typing import Any

import numpy as np

from baselines import loop
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.threads import map_ahead
from ssst_jax.video.preprocess import decode_frame


def accuracy(
    device: str, videos: list[tuple[str, str]], steps: dict[str, int], settings: dict[str, Any]
) -> float:
    """Each video is a folder of frames and a label file. The last is the test video."""
    recipe = importlib.import_module(f"baselines.{settings['recipe']}")
    model = recipe.Model(settings, loop.use(device))
    frames = [_frames(Path(folder), model.frame_size) for folder, _ in videos]
    labels = [
        _labels(Path(file), np.arange(len(rows)) / settings["fps"], settings["phases"])
        for rows, (_, file) in zip(frames, videos, strict=True)
    ]
    model.train(Corpus([Operation("", ids, "", list) for ids in labels[:-1]]), frames[:-1], steps)
    correct = model.predict(frames[-1]) == labels[-1]
    return 100 * float(correct[labels[-1] != UNLABELLED].mean())


def _frames(folder: Path, size: int) -> np.ndarray:
    files = sorted(folder.iterdir())
    return np.stack(list(map_ahead(lambda file: decode_frame(file.read_bytes(), size), files)))


def _labels(file: Path, times: np.ndarray, phases: list[str]) -> np.ndarray:
    ids = np.full(len(times), UNLABELLED)
    for row in csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()):
        within = (float(row["start"]) <= times) & (times < float(row["end"]))
        ids[within] = phases.index(row["phase"])
    return ids
