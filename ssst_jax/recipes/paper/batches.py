"""The table that the sorter and the classifier train on, and what they add to the samplers."""

from collections.abc import Iterable

import numpy as np

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.samplers import Sampler
from ssst_jax.encoders.runner import VIEWS
from ssst_jax.recipes.paper.cross_fitting import NO_FOLD
from ssst_jax.recipes.paper.normalizer import Video

_EARLIER_FRAMES = 4


def table(videos: Iterable[Video], share: float) -> MappedArray:
    """Less that share of the running mean. Sample i's view v is row `VIEWS * i + v`."""
    return MappedArray((rows - share * means).reshape(-1, rows.shape[2]) for rows, means in videos)


def over_views(sampler: Sampler) -> Sampler:
    """Takes each example [T] from one random view."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        indices, targets = sampler(rng, size)
        return VIEWS * indices + rng.integers(VIEWS, size=size)[:, None], targets

    return sample


def with_folds(
    windows: Sampler, corpus: Corpus, folds: np.ndarray, exclusive: list[int]
) -> Sampler:
    """Targets become [B, 2]: the phase, and the fold whose head must not learn from the example."""
    withheld = np.where(np.isin(corpus.labels, exclusive), NO_FOLD, folds[corpus.owners])
    targets = np.column_stack([corpus.labels, withheld]).astype(np.int32)
    return lambda rng, size: (indices := windows(rng, size)[0], targets[indices[:, -1]])


def with_earlier(windows: Sampler, corpus: Corpus, recency: float) -> Sampler:
    """Puts a few frames before each window, whose mean is an estimate of the running mean."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        indices, targets = windows(rng, size)
        last = indices[:, -1:]
        first = corpus.starts[corpus.owners[last]]
        quantiles = (np.arange(_EARLIER_FRAMES) + rng.random((size, 1))) / _EARLIER_FRAMES
        earlier = first + ((last - first + 1) * quantiles ** (1 / (1 + recency))).astype(int)
        return np.hstack([earlier, indices]), targets

    return sample
