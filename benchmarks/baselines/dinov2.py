"""The `dinov2` recipe, where every video is labelled."""

from typing import Any

import numpy as np
import torch

from baselines import hmm, vit
from baselines.causal import Grus, Ranker
from baselines.loop import fit
from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.recipes.dinov2 import lda
from ssst_jax.temporal import pca, prior

_COMPONENTS, _SPLICED_LENGTH = 384, 384
_FUSION_FLOOR, _FUSION_WEIGHT = 0.05, 0.6


class Model:
    """All but its encoder is random until `train`."""

    frame_size = vit.IMAGE_SIZE

    def __init__(self, settings: dict[str, Any], device: torch.device) -> None:
        self._settings, self._device, count = settings, device, len(settings["phases"])
        self._encoder = vit.Encoder(settings["encoder"], settings["precision"], device)

        def random(*shape: int) -> np.ndarray:
            return (torch.randn(shape) / shape[0] ** 0.5).numpy()

        size = self._encoder.feature_size
        self._normalizer = {"mean": random(size), "projection": random(size, _COMPONENTS)}
        self._ranker = Ranker(settings, _COMPONENTS)
        shapes = (_COMPONENTS + 1, count - 1), (count - 1,), (count, count - 1)
        self._head = lda.Head(*(random(*shape) for shape in shapes), [])
        labels = [np.arange(count).repeat(60)]
        self._prior = prior.fit(labels, self._head.centres, settings["drift"])
        self._grus, self._step_size = Grus(settings, count - 1, count), 1.0

    def train(self, corpus: Corpus, frames: list[np.ndarray], steps: dict[str, int]) -> None:
        settings, size = self._settings, self._settings["batch_size"]
        features = [self._encoded(video) for video in frames]
        self._normalizer = pca.fit_normalizer(features, self._encoder.feature_size)
        whitened = [self._whitened(rows) for rows in features]
        lists = samplers.list_sampler(corpus, settings["ranked_frames"])
        fit(self._ranker, self._table(whitened), lists, size, steps["sorter"])
        self._ranker.cpu()

        rows, count = [self._featurized(each) for each in whitened], len(settings["phases"])
        labels, noise = [op.labels for op in corpus.operations], self._normalizer["noise"]
        fitter = lda.Lda(rows, labels, [index % 8 for index in range(len(rows))], count, noise)
        self._head = fitter.fit(fitter.moments * 0)
        self._prior = prior.fit(labels, self._head.centres, settings["drift"])

        length = int(min(_SPLICED_LENGTH, typical := np.median(corpus.lengths)))
        self._grus = Grus(settings, len(self._head.bias), count)
        spliced = samplers.splice_sampler(corpus, length, settings["splicing"])
        fit(self._grus, self._table(self._head.out_of_fold), spliced, size, steps["classifier"])
        self._grus.cpu()  # One sample at a time is faster there.
        self._step_size = float(length / typical)

    @torch.inference_mode()
    def predict(self, frames: np.ndarray) -> np.ndarray:
        """uint8 [T, 224, 224, 3] -> phase ids [T]."""
        rows = self._featurized(self._whitened(self._encoded(frames)))
        emissions = rows @ self._head.kernel + self._head.bias
        filtered = hmm.filtered(self._prior, emissions)
        logits = self._grus.forwards.stepped(torch.from_numpy(emissions), self._step_size)
        return (
            filtered * (logits.softmax(dim=1).numpy() + _FUSION_FLOOR) ** _FUSION_WEIGHT
        ).argmax(axis=1)

    def _encoded(self, frames: np.ndarray) -> np.ndarray:
        size = self._settings["encoding_batch"]
        chunks = np.split(frames, range(size, len(frames), size))
        return torch.cat([self._encoder(chunk) for chunk in chunks]).cpu().numpy()

    def _whitened(self, features: np.ndarray) -> np.ndarray:
        whitened = (features - self._normalizer["mean"]) @ self._normalizer["projection"]
        return whitened.astype(np.float32)

    @torch.inference_mode()
    def _featurized(self, whitened: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(whitened)
        rows = torch.cat([rows, self._ranker.score(rows)], dim=1)
        mean = rows.cumsum(dim=0) / torch.arange(1, len(rows) + 1)[:, None]
        return (rows - self._settings["own_look"] * mean).numpy()

    def _table(self, videos: list[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.concatenate(videos)).to(self._device)
