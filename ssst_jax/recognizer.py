"""A trained model in use."""

import functools
import itertools
import os
from collections.abc import Iterable

import jax
import numpy as np
from etils import epath

from ssst_jax.config import FRAME_SIZE
from ssst_jax.data.phases import Phases
from ssst_jax.data.preprocess import FramePreparer, decode_frame
from ssst_jax.models.encoder import feature_size
from ssst_jax.models.temporal import Classifier
from ssst_jax.stages.base import Params
from ssst_jax.stages.views import centre, encode
from ssst_jax.stream import Stream
from ssst_jax.timeline import Timeline
from ssst_jax.training import checkpoints

_CHUNK = 16  # Frames per call. One size, so that nothing compiles twice.


def load(path: str | os.PathLike[str]) -> "Recognizer":
    """Opens a trained model: a workdir, or one checkpoint of its classifier stage."""
    return Recognizer(checkpoints.find(epath.Path(path).expanduser(), "classifier"))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _advance(
    network: Classifier,
    width: int,
    params: Params,
    past: jax.Array,
    frames: jax.Array,
    windows: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Takes in frames [B, 72, 72, 3]. Gives the new past features [R, D], and probabilities [B, K].

    `windows` [B, T] indexes the past features followed by these frames' own.
    """
    features = jax.numpy.concatenate([past, encode(params["encoder"], centre(frames), width)])
    logits = jax.numpy.asarray(network.apply({"params": params}, features[windows]))
    return features[len(frames) :], jax.nn.softmax(logits)


class Recognizer:
    """Says which phase each sample of a video belongs to, from that sample and earlier ones."""

    def __init__(self, checkpoint: checkpoints.Checkpoint) -> None:
        self.record = checkpoint.record
        self._params = jax.device_put(checkpoint.params())

    @property
    def phases(self) -> Phases:
        """The phases' names, in the order of the probabilities."""
        return self.record.task.phases

    @property
    def fps(self) -> float:
        """Samples per second."""
        return self.record.task.fps

    def predict(self, video: str | os.PathLike[str]) -> Timeline:
        """Labels a video file."""
        from ssst_jax.data.video import read_frames  # Training hosts may lack PyAV.

        return self.predict_frames(rgb for _, rgb in read_frames(video, self.fps))

    def stream(self) -> Stream:
        seen: list[bytes] = []
        return Stream(self.record.task, lambda jpeg: seen.append(jpeg) or self.predict_jpegs(seen).probabilities[-1])

    def predict_jpegs(self, jpegs: Iterable[bytes], offline: bool = False) -> Timeline:
        return self.predict_prepared(decode_frame(jpeg, FRAME_SIZE) for jpeg in jpegs)

    def predict_frames(self, frames: Iterable[np.ndarray], offline: bool = False) -> Timeline:
        """Labels uncropped uint8 [H, W, 3] frames, given in order at `self.fps`."""
        prepare = FramePreparer(self.record.task.preprocessing)
        return self.predict_prepared(decode_frame(prepare(rgb), FRAME_SIZE) for rgb in frames)

    def predict_prepared(self, frames: Iterable[np.ndarray]) -> Timeline:
        """Labels a prepared recording's uint8 [72, 72, 3] frames."""
        window, width = self.record.window, self.record.settings["width"]
        network = Classifier(len(self.phases), self.record.settings["lstm_size"])
        past = np.zeros((window.reach, feature_size(width)), np.float32)
        chunks = [np.zeros((0, len(self.phases)), np.float32)]
        stream, seen = iter(frames), 0
        while chunk := list(itertools.islice(stream, _CHUNK)):
            padded = np.stack(chunk + chunk[-1:] * (_CHUNK - len(chunk)))
            windows = window.indices(window.reach + np.arange(_CHUNK), max(0, window.reach - seen))
            past, probabilities = _advance(network, width, self._params, past, padded, windows)
            chunks.append(np.asarray(probabilities)[: len(chunk)])
            seen += len(chunk)
        return Timeline(self.phases, self.fps, np.concatenate(chunks))
