"""Tells samples that look like nothing in the training videos, by their distance from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ssst_jax.labels.phases import UNLABELLED

_CENTRES, _ITERATIONS = 128, 4
_FEWEST_MEMBERS = 4  # So that no centre is one frame, nor a stray handful.


class Reference(NamedTuple):
    """The training samples, as the means of clusters."""

    centres: np.ndarray  # [C, D]
    weights: np.ndarray  # [C], the share of the samples in each.
    share: np.ndarray  # A distance is the radius that takes in this much weight. 0 is the nearest.

    def distances(self, vectors: np.ndarray) -> np.ndarray:
        """[T, D] -> [T]."""
        squares = _squared_distances(vectors, self.centres)
        order = squares.argsort(axis=1)
        enough = (self.weights[order].cumsum(axis=1) >= self.share).argmax(axis=1)
        rows = np.arange(len(vectors))
        return np.sqrt(squares[rows, order[rows, enough]].clip(min=0))

    @classmethod
    def fit(
        cls, vectors: np.ndarray, phases: np.ndarray, folds: np.ndarray, share: float
    ) -> tuple["Reference", np.ndarray]:
        """From samples [N, D], with each one's phase and fold [N]. Also gives their distances [N].

        Those are out of fold, so they are what a new video's will be like.
        """
        clusters = {
            fold: _clusters(vectors[folds == fold], _CENTRES // len(set(folds.tolist())))
            for fold in np.unique(folds)
        }

        def without(fold: int | None, anchors: list[np.ndarray]) -> "Reference":
            kept = [each for other, each in clusters.items() if other != fold]
            centres, counts = map(np.concatenate, zip(*kept, strict=True))
            weights = np.append(counts / counts.sum(), np.ones(len(anchors)))
            return cls(
                np.vstack([centres, *anchors]),
                weights.astype(np.float32),
                np.asarray(share, np.float32),
            )

        def out_of_fold(anchors: list[np.ndarray]) -> np.ndarray:
            found = np.zeros(len(vectors), np.float32)
            for fold in clusters:
                found[folds == fold] = without(fold, anchors).distances(vectors[folds == fold])
            return found

        # A short phase with a look of its own, such as fluorescence, is familiar however rare.
        found, anchors = out_of_fold([]), []
        for members in (phases == phase for phase in np.unique(phases[phases != UNLABELLED])):
            far = np.flatnonzero(members & (found > 3 * np.median(found)))
            if len(far) >= max(_FEWEST_MEMBERS, members.sum() / 3):
                anchors.append(np.median(vectors[far], axis=0))
        return without(None, anchors), out_of_fold(anchors) if anchors else found


class Limits(NamedTuple):
    """A sample is unfamiliar past `far`, or past `odd` once more than `patience` in a row are."""

    far: float
    odd: float
    patience: float

    def judge(self) -> Callable[[float], bool]:
        """A call that takes each of a recording's distances in turn."""
        in_a_row = self.patience  # A recording must first look familiar.

        def is_unfamiliar(distance: float) -> bool:
            nonlocal in_a_row
            in_a_row = in_a_row + 1 if distance > self.odd else 0
            return bool(distance > self.far or in_a_row > self.patience)

        return is_unfamiliar


def directions(features: np.ndarray) -> np.ndarray:
    """Features [..., D] at unit length."""
    features = features.astype(np.float32)
    return features / np.linalg.norm(features, axis=-1, keepdims=True).clip(min=1e-9)


def _clusters(vectors: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """k-means, from evenly spaced samples. Gives the centres [C, D] and their sizes [C]."""
    count = np.clip(len(vectors) // _FEWEST_MEMBERS, 1, most)
    centres = vectors[np.linspace(0, len(vectors) - 1, count).astype(int)]
    for _ in range(_ITERATIONS):
        members = _squared_distances(vectors, centres).argmin(axis=1) == np.arange(count)[:, None]
        sizes = members.sum(axis=1)
        centres = members @ vectors / sizes.clip(min=1)[:, None].astype(np.float32)
    kept = sizes >= min(_FEWEST_MEMBERS, sizes.max())
    return centres[kept], sizes[kept]


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[M, D], [N, D] -> [M, N]."""
    lengths = np.einsum("md,md->m", first, first)[:, None] + np.einsum("nd,nd->n", second, second)
    return lengths - 2 * first @ second.T
