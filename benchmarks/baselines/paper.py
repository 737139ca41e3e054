"""The paper's recipe."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from generated import Sampler

from baselines.gan import Discriminator, Gan, augment
from baselines.loop import fit
from baselines.temporal import Classifier, Sorter, feature_size
from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.recipes.paper.config import FRAME_SIZE, IMAGE_SIZE

_CHUNK = 64  # Frames or windows at a time.
_CENTRE = slice((FRAME_SIZE - IMAGE_SIZE) // 2, (FRAME_SIZE + IMAGE_SIZE) // 2)


class Model:
    """Its weights are random until `train`."""

    frame_size = FRAME_SIZE

    def __init__(self, settings: dict[str, Any], device: torch.device) -> None:
        self._settings, self._device = settings, device
        self._encoder = Discriminator(settings["width"]).to(device)
        self._classifier = Classifier(settings, len(settings["phases"])).to(device)
        self._mean = torch.zeros(feature_size(settings["width"]), device=device)
        self._deviation = torch.ones_like(self._mean)
        reach = settings["context_seconds"] * settings["fps"]
        self._window = samplers.Window(settings["context"], reach)

    def train(self, corpus: Corpus, frames: list[np.ndarray], steps: dict[str, int]) -> None:
        settings, size = self._settings, self._settings["batch_size"]
        table, gan = torch.from_numpy(np.concatenate(frames)).to(self._device), Gan(settings)
        fit(gan, table, samplers.frame_sampler(corpus), size, steps["gan"])
        self._encoder = gan.discriminator
        features = self._cached_features(table)
        sorter, pairs = Sorter(settings), _in_views(samplers.pair_sampler(corpus))
        fit(sorter, features, pairs, size, steps["sorter"])
        self._classifier = Classifier(settings, len(settings["phases"]), sorter.lstm)
        windows = _in_views(samplers.window_sampler(corpus, self._window))
        fit(self._classifier, features, windows, size, steps["classifier"])

    @torch.inference_mode()
    def predict(self, frames: np.ndarray) -> np.ndarray:
        """uint8 [T, 72, 72, 3] -> phase ids [T]."""
        centres = torch.from_numpy(frames).to(self._device)[:, _CENTRE, _CENTRE]
        features = self._encoded(chunk / 255 for chunk in centres.split(_CHUNK))
        features = (features - self._mean) / self._deviation
        windows = torch.from_numpy(self._window.indices(np.arange(len(frames)), np.zeros(1, int)))
        logits = [self._classifier.logits(features[rows]) for rows in windows.split(_CHUNK)]
        return torch.cat(logits).argmax(dim=1).cpu().numpy()

    @torch.no_grad()
    def _cached_features(self, frames: torch.Tensor) -> torch.Tensor:
        """Each frame's two views in turn, standardised: [2 N, D]."""
        mirrored = torch.arange(_CHUNK, device=self._device) % 2 == 1
        doubled = (chunk.repeat_interleave(2, dim=0) for chunk in frames.split(_CHUNK // 2))
        features = self._encoded(augment(chunk, mirrored[: len(chunk)]) for chunk in doubled)
        self._mean, self._deviation = features.mean(dim=0), features.std(dim=0).clip(1e-3)
        return (features - self._mean) / self._deviation

    def _encoded(self, chunks: Iterable[torch.Tensor]) -> torch.Tensor:
        return torch.cat([self._encoder.features(images) for images in chunks])


def _in_views(sampler: Sampler) -> Sampler:
    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, Any]:
        indices, targets = sampler(rng, size)
        return 2 * indices + rng.integers(2, size=(size, 1)), targets

    return sample
