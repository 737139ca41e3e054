"""A trained model in use."""

import itertools
import os
from collections.abc import Iterable, Iterator

import numpy as np
from etils import epath

from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.labels.phases import Phases
from ssst_jax.prediction.known_errors import KnownErrors
from ssst_jax.prediction.screening import ScreenedPredictor
from ssst_jax.prediction.stream import Stream, check_frame
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.recipes.config import PRECISIONS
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
    Unfamiliar samples are marked, and not used. With `force`, they are if hardly any other is left.
    """

    def __init__(self, checkpoint: Checkpoint, precision: str | None = None) -> None:
        self.record, params = checkpoint.record, checkpoint.params()
        if checkpoint.step < self.record.steps:
            note(f"{checkpoint.path} is from step {checkpoint.step} of {self.record.steps}.")
        self._predictor = ScreenedPredictor(self.record, params)
        if not self._predictor.screens:
            note(
                f"{checkpoint.path} lacks the statistics to tell unfamiliar pictures, so none is "
                "marked. A model that is trained now has them."
            )
        self.checksum = checkpoint.checksums["params"]
        self.errors = KnownErrors.of(checkpoint, params.get("errors"))
        self._encoder = FrozenEncoder.of(checkpoint, precision).load(params.get("encoder"))

    @property
    def phases(self) -> Phases:
        """The phases' names, in the order of the probabilities."""
        return self.record.task.phases

    @property
    def fps(self) -> float:
        """Samples per second."""
        return self.record.task.fps

    def predict(self, video: Video, offline: bool = False, force: bool = False) -> Timeline:
        """Labels a video file."""
        return self.predict_frames(self._frames(video), offline, force)

    def predict_frames(
        self, frames: Iterable[np.ndarray], offline: bool = False, force: bool = False
    ) -> Timeline:
        """Labels uncropped uint8 [H, W, 3] frames, given in order at `self.fps`."""
        timeline = self.predict_jpegs(self._prepared(frames), offline, force)
        if timeline.mostly_unfamiliar and not force:
            note("Most of these samples are unfamiliar to the model, so do not trust their phases.")
        return timeline

    def predict_jpegs(
        self, jpegs: Iterable[bytes], offline: bool = False, force: bool = False
    ) -> Timeline:
        """Labels frames that are already prepared, as a data set holds them."""
        to_encode, to_screen = itertools.tee(jpegs)
        screened = self._predictor.screened(
            zip(self._encoder.each(to_encode), to_screen, strict=True)
        )
        return Timeline.of(self.record.task, self._predictor.predict(screened, offline, force))

    def embed(self, video: Video | Iterable[np.ndarray]) -> np.ndarray:
        """The encoder's features for a file's samples, or for uint8 [H, W, 3] frames: [T, D]."""
        frames = self._frames(video) if isinstance(video, str | os.PathLike) else video
        size = self._encoder.embedding_size
        rows = [features[-size:] for features in self._encoder.each(self._prepared(frames))]
        return np.array(rows, np.float32).reshape(-1, size)

    def stream(self) -> Stream:
        """Starts on one live operation."""
        push = self._predictor.stream()
        return Stream(self.record.task, lambda jpeg: push(self._encoder.one(jpeg), jpeg))

    def _frames(self, video: Video) -> Iterator[np.ndarray]:
        from ssst_jax.video.decoding import read_frames  # Training hosts may lack PyAV.

        return (rgb for _, rgb in read_frames(video, self.fps))

    def _prepared(self, frames: Iterable[np.ndarray]) -> Iterator[bytes]:
        return map(FramePreparer(self.record.task.preprocessing), map(check_frame, frames))
