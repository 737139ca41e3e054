"""A trained model in use."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
from etils import epath

from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.labels.phases import Phases
from ssst_jax.prediction.stream import Stream, check_frame
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.recipes.config import PRECISIONS
from ssst_jax.recipes.registry import recipe_named
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.workdir import find_checkpoint
from ssst_jax.video.preprocess import FramePreparer

Video = str | os.PathLike[str]


def load(path: str | os.PathLike[str], precision: str | None = None) -> "Recognizer":
    """Opens a trained model: a workdir, an export, or one checkpoint of its classifier stage.

    `precision` is that of a pre-trained encoder's matrix products: `float32`, `bfloat16`, or `auto`
    for the faster here. By default, it is what training was given.
    """
    if precision not in (*PRECISIONS, None):
        raise UserError(f"precision={precision!r}: choose one of {', '.join(PRECISIONS)}.")
    return Recognizer(find_checkpoint(epath.Path(path).expanduser()), precision)


class Recognizer:
    """Says which phase each sample of a video belongs to.

    Predictions are online, from that sample and earlier ones, unless `offline` is set.
    """

    def __init__(self, checkpoint: Checkpoint, precision: str | None = None) -> None:
        self.record, params = checkpoint.record, checkpoint.params()
        if checkpoint.step < self.record.steps:
            note(f"{checkpoint.path} is from step {checkpoint.step} of {self.record.steps}.")
        self._predictor = recipe_named(self.record.recipe).predictor(self.record, params)
        self._encoder = FrozenEncoder.of(checkpoint, precision).load(params.get("encoder"))

    @property
    def phases(self) -> Phases:
        """The phases' names, in the order of the probabilities."""
        return self.record.task.phases

    @property
    def fps(self) -> float:
        """Samples per second."""
        return self.record.task.fps

    def predict(self, video: Video, offline: bool = False) -> Timeline:
        """Labels a video file."""
        return self.predict_frames(self._frames(video), offline)

    def predict_frames(self, frames: Iterable[np.ndarray], offline: bool = False) -> Timeline:
        """Labels uncropped uint8 [H, W, 3] frames, given in order at `self.fps`."""
        return self.predict_jpegs(self._prepared(frames), offline)

    def predict_jpegs(self, jpegs: Iterable[bytes], offline: bool = False) -> Timeline:
        """Labels frames that are already prepared, as a data set holds them."""
        outputs = self._predictor.predict(self._encoder.each(jpegs), offline)
        return Timeline.of(self.record.task, outputs)

    def embed(self, video: Video | Iterable[np.ndarray]) -> np.ndarray:
        """The encoder's features for a file's samples, or for uint8 [H, W, 3] frames: [T, D]."""
        frames = self._frames(video) if isinstance(video, str | os.PathLike) else video
        rows = list(self._encoder.each(self._prepared(frames)))
        return np.array(rows, np.float32).reshape(-1, self._encoder.feature_size)

    def stream(self) -> Stream:
        """Starts on one live operation."""
        push = self._predictor.stream()
        return Stream(self.record.task, lambda jpeg: push(self._encoder.one(jpeg)))

    def _frames(self, video: Video) -> Iterator[np.ndarray]:
        from ssst_jax.video.decoding import read_frames  # Training hosts may lack PyAV.

        return (rgb for _, rgb in read_frames(video, self.fps))

    def _prepared(self, frames: Iterable[np.ndarray]) -> Iterator[bytes]:
        return map(FramePreparer(self.record.task.preprocessing), map(check_frame, frames))
