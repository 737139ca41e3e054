"""The paper's recipe, where every video is labelled. It leaves out calibration."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from generated import COMPONENTS

from baselines import hmm
from baselines.gan import Discriminator, Gan, augment
from baselines.loop import fit
from baselines.temporal import Classifier, Sorter
from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.recipes.paper.config import DRIFT, FRAME_SIZE, IMAGE_SIZE
from ssst_jax.temporal import pca, prior
from ssst_jax.temporal.moments import Moments

_CHUNK = 64  # Frames or windows at a time.
_CENTRE = slice((FRAME_SIZE - IMAGE_SIZE) // 2, (FRAME_SIZE + IMAGE_SIZE) // 2)
_EFFECTIVE_SAMPLES, _FUSION_WEIGHT = 10, 2


class Model:
    """Its weights are random until `train`."""

    frame_size = FRAME_SIZE

    def __init__(self, settings: dict[str, Any], device: torch.device) -> None:
        size, self._count = 30 * settings["width"], len(settings["phases"])
        self._settings, self._device = settings | {"input_size": min(size, COMPONENTS)}, device
        self._encoder = Discriminator(settings["width"]).to(device)
        self._classifier = Classifier(self._settings, self._count, 0).to(device)
        self._normalizer = {"mean": np.zeros(size, "f"), "projection": np.eye(size, dtype="f")}
        self._emission = np.eye(self._count)
        self._prior = prior.fit([np.arange(self._count).repeat(60)], self._emission, DRIFT)

    def train(self, corpus: Corpus, frames: list[np.ndarray], steps: dict[str, int]) -> None:
        settings, size = dict(self._settings), self._settings["batch_size"]
        table, gan = torch.from_numpy(np.concatenate(frames)).to(self._device), Gan(settings)
        fit(gan, table, samplers.frame_sampler(corpus), size, steps["gan"])
        self._encoder = gan.discriminator
        features = np.split(self._two_views(table), 2 * corpus.starts[1:])
        self._normalizer = pca.fit_normalizer(features, features[0].shape[1])
        videos = [self._normalised(each.reshape(len(each) // 2, 2, -1)) for each in features]
        rows = torch.cat(videos).flatten(0, 1)
        sorter, pairs = Sorter(settings), _over_views(samplers.pair_sampler(corpus))
        fit(sorter, rows, pairs, size, steps["sorter"])

        labels, folds = [op.labels for op in corpus.operations], np.arange(len(videos)) % 8
        self._prior = prior.fit(labels, self._emission, DRIFT)
        settings["weight_decay"] *= 32 / len(videos)
        self._classifier = Classifier(settings, self._count, folds.max() + 1, sorter.lstm)
        windows = samplers.window_sampler(corpus, self._window)
        targets = np.column_stack([corpus.labels, folds[corpus.owners]]).astype(np.int32)
        batches = _over_views(lambda *draw: (ids := windows(*draw)[0], targets[ids[:, -1]]))
        fit(self._classifier, rows, batches, size, steps["classifier"])
        contrasts = np.linalg.svd(np.ones((1, self._count)))[2][1:].T
        each = (
            Moments.of(self._logits(video[:, 0])[:, 1 + fold] @ contrasts, ids, self._count)
            for video, fold, ids in zip(videos, folds, labels, strict=True)
        )
        moments = functools.reduce(Moments.__add__, each)
        self._emission = contrasts @ moments.whitening
        self._prior = prior.fit(labels, moments.means @ moments.whitening, DRIFT)

    @torch.inference_mode()
    def predict(self, frames: np.ndarray) -> np.ndarray:
        """uint8 [T, 72, 72, 3] -> phase ids [T]."""
        centres = torch.from_numpy(frames).to(self._device)[:, _CENTRE, _CENTRE]
        features = self._encoded(chunk / 255 for chunk in centres.split(_CHUNK))
        logits = self._logits(self._normalised(features[:, None])[:, 0])[:, 0]
        filtered = hmm.filtered(self._prior, logits @ self._emission, _EFFECTIVE_SAMPLES)
        weight = _FUSION_WEIGHT * min(1, _EFFECTIVE_SAMPLES / self._prior.typical)
        return (filtered * np.exp(weight * logits)).argmax(axis=1)

    @property
    def _window(self) -> samplers.Window:
        return samplers.Window(self._settings["context"], float(self._prior.typical))

    @torch.no_grad()
    def _logits(self, rows: torch.Tensor) -> np.ndarray:
        """[T, C] -> [T, 1 + folds, K]."""
        windows = torch.from_numpy(self._window.indices(np.arange(len(rows)), np.zeros(1, int)))
        logits = [self._classifier.logits(rows[chunk]) for chunk in windows.split(_CHUNK)]
        return torch.cat(logits).cpu().numpy()

    def _normalised(self, features: np.ndarray) -> torch.Tensor:
        """One video's [T, views, D] -> [T, views, C], whitened and less their running mean."""
        rows = pca.whiten(self._normalizer, features)[..., -COMPONENTS:]
        numbers = np.arange(1.0, len(rows) + 1)[:, None, None]
        weights = numbers * (numbers + 1)
        means = (weights * rows).cumsum(axis=0) / weights.cumsum(axis=0)
        return torch.from_numpy((rows - means).astype(np.float32)).to(self._device)

    @torch.no_grad()
    def _two_views(self, frames: torch.Tensor) -> np.ndarray:
        """Each frame's two views in turn: [2 N, D]."""
        mirrored = torch.arange(_CHUNK, device=self._device) % 2 == 1
        doubled = (chunk.repeat_interleave(2, dim=0) for chunk in frames.split(_CHUNK // 2))
        return self._encoded(augment(chunk, mirrored[: len(chunk)]) for chunk in doubled)

    def _encoded(self, chunks: Iterable[torch.Tensor]) -> np.ndarray:
        return torch.cat([self._encoder.features(images) for images in chunks]).cpu().numpy()


def _over_views(sampler: samplers.Sampler) -> samplers.Sampler:
    """Takes each example from one of its two views. The recipe's own would import JAX."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        indices, targets = sampler(rng, size)
        return 2 * indices + rng.integers(2, size=size)[:, None], targets

    return sample
