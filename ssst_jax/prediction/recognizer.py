"""A trained model in use."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ssst_jax.data.features.inputs import Features, are_features, features_for
from ssst_jax.data.operation import NO_FRAME
from ssst_jax.data.sources.recordings import video_at
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.tuned import without_branches
from ssst_jax.labels.phases import Phases
from ssst_jax.prediction.encoding import encoded
from ssst_jax.prediction.known_errors import KnownErrors
from ssst_jax.prediction.screening import Sample, ScreenedPredictor
from ssst_jax.prediction.stream import Stream, check_frame
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.recipes.config import PRECISIONS
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import located
from ssst_jax.runtime.progress import note
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.workdir import find_checkpoint
from ssst_jax.temporal import keyframe_limit
from ssst_jax.video.preprocess import FramePreparer

if TYPE_CHECKING:
    from ssst_jax.prediction.samples import Samples

type Video = str | os.PathLike[str]
type Folder = str | os.PathLike[str] | None


def load(path: str | os.PathLike[str], precision: str | None = None) -> Recognizer:
    """Opens a trained model: a workdir, an export, or one checkpoint of its classifier stage.

    `precision` is that of a pre-trained encoder's matrix products: `float32`, `bfloat16`, or `auto`
    for the faster here. By default, it is what training was given.
    """
    if precision not in (*PRECISIONS, None):
        raise UserError(f"precision={precision!r}: choose one of {', '.join(PRECISIONS)}.")
    return Recognizer(find_checkpoint(located(path)), precision)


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
        if self.record.task.has_frames and not self._predictor.screens:
            note(
                f"{checkpoint.path} lacks the statistics to tell unfamiliar pictures, so none is "
                "marked. A model that is trained now has them."
            )
        if not self._predictor.remaining:
            note(f"{checkpoint.path} cannot tell the remaining time. One that is trained now can.")
        self.checksum = checkpoint.checksums["params"]
        self.errors = KnownErrors.of(checkpoint, params.get("errors"))
        self._typical_seconds = float(params.get("prior", {}).get("typical", np.inf)) / self.fps
        self._frozen = FrozenEncoder.of(checkpoint, precision)
        weights = params.get("encoder") or self._frozen.read_params()
        self._encoder = self._frozen.load(weights)
        if self._frozen.trunk:
            self._frozen.trunk.load(without_branches(weights))

    def __repr__(self) -> str:
        takes = "video" if self.record.task.has_frames else "features"
        return f"<Recognizer of {takes} at {self.fps:g} fps: {', '.join(self.phases)}>"

    @property
    def phases(self) -> Phases:
        """The phases' names, in the order of the probabilities."""
        return self.record.task.phases

    @property
    def fps(self) -> float:
        """Samples per second."""
        return self.record.task.fps

    def predict(
        self,
        video: Video | np.ndarray,
        offline: bool = False,
        force: bool = False,
        data_dir: Folder = None,
        keyframes: bool | None = None,
    ) -> Timeline:
        """Labels a video file. Its frames and features are kept only in a given `data_dir`.

        With `keyframes`, nothing else is decoded. By default, that is as the model was trained.
        A model that was trained on features takes those, as `predict_features` does.
        """
        if isinstance(video, np.ndarray) or not self.record.task.has_frames or are_features(video):
            return self.predict_features(video, offline)
        with self._samples(video, data_dir, keyframes) as samples:
            return _noted(self.predict_samples(samples, offline, force), force)

    def predict_features(self, features: Features, offline: bool = False) -> Timeline:
        """Labels an `.npz` file, or an array [T, D] at `self.fps`, for a model of features."""
        rows = features_for(self.record.task, features)
        return self._timeline(((row, NO_FRAME) for row in rows), offline, force=False)

    def predict_frames(
        self, frames: Iterable[np.ndarray], offline: bool = False, force: bool = False
    ) -> Timeline:
        """Labels uncropped uint8 [H, W, 3] frames, given in order at `self.fps`."""
        return _noted(self.predict_jpegs(self._prepared(frames), offline, force), force)

    def predict_jpegs(
        self, jpegs: Iterable[bytes], offline: bool = False, force: bool = False
    ) -> Timeline:
        """Labels frames that are already prepared, as a data set holds them."""
        self.record.task.check_given(features=False, where="Frames")
        return self._timeline(encoded(self._frozen, jpegs), offline, force)

    def predict_samples(self, samples: Samples, offline: bool, force: bool) -> Timeline:
        """Labels any recording, by way of the caches."""
        pairs = encoded(self._frozen, self._recent_enough(samples), samples)
        return self._timeline(pairs, offline, force)

    def embed(self, video: Video | Iterable[np.ndarray], data_dir: Folder = None) -> np.ndarray:
        """The encoder's features for a file's samples, or for uint8 [H, W, 3] frames: [T, D]."""
        self.record.task.check_given(features=False, where="embed")
        if not isinstance(video, str | os.PathLike):
            return self._embeddings(self._prepared(video))
        with self._samples(video, data_dir) as samples:
            return self._embeddings(samples.jpegs, samples)

    def stream(self) -> Stream:
        """Starts on one live operation."""
        self.record.task.check_given(features=False, where="A live stream")
        push = self._predictor.stream()
        return Stream(self.record.task, lambda jpeg: push(self._encoder.one(jpeg), jpeg))

    def _timeline(self, pairs: Iterable[Sample], offline: bool, force: bool) -> Timeline:
        screened = self._predictor.screened(pairs)
        return Timeline.of(self.record.task, self._predictor.predict(screened, offline, force))

    def _embeddings(self, jpegs: Iterable[bytes], samples: Samples | None = None) -> np.ndarray:
        size, pairs = self._encoder.embedding_size, encoded(self._frozen, jpegs, samples)
        return np.array([features[-size:] for features, _ in pairs], np.float32).reshape(-1, size)

    def _recent_enough(self, samples: Samples) -> Iterator[bytes]:
        """Yields the frames, and refuses as soon as keyframes prove too far apart."""
        name = str(samples.recording.media[0])
        for jpeg in samples.jpegs:
            keyframe_limit.check(name, samples.keyframe_lag, self._typical_seconds)
            yield jpeg
        keyframe_limit.check(name, samples.keyframe_lag, self._typical_seconds)

    def _samples(self, video: Video, data_dir: Folder, keyframes: bool | None = None) -> Samples:
        self.record.task.check_given(features=False, where=video)
        from ssst_jax.prediction.samples import Samples  # Training hosts may lack PyAV.

        return Samples(video_at(Path(video)), self.record.task, data_dir, keyframes=keyframes)

    def _prepared(self, frames: Iterable[np.ndarray]) -> Iterator[bytes]:
        return map(FramePreparer(self.record.task.preprocessing), map(check_frame, frames))


def _noted(timeline: Timeline, force: bool) -> Timeline:
    if timeline.mostly_unfamiliar and not force:
        note("Most of these samples are unfamiliar to the model, so do not trust their phases.")
    return timeline
