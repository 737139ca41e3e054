"""What the LSTM and the softmax read of a frame: its whitened features, less a running mean."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ssst_jax.data.corpus import Corpus
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Params
from ssst_jax.temporal import chunks, pca
from ssst_jax.temporal.running_mean import RunningMean

# An operation's normalised features, and their mean so far: [T, views, C] each.
type Video = tuple[np.ndarray, np.ndarray]

_LEAST_DEVIATION = 1e-3
_SHARES = (0.0, 0.5)  # Of the running mean, that may be taken off in place of all of it,
_FEWER_ERRORS = 0.5  # if they leave at most this share of its errors.
_MOST_SAMPLES = 256  # Of each video, to count those errors.

_advance = jax.jit(RunningMean.advance)


def fit(features: FeatureStore, components: int | None) -> Params:
    """Whitens to that many components. With None, it only standardises each feature."""
    if components:
        fitted = on_lead(pca.fit_normalizer)(features, features.rows.shape[1])
        return {"mean": fitted["mean"], "projection": fitted["projection"][:, -components:].copy()}
    sums = np.zeros((2, 1))
    for rows in features:
        wide = rows.astype(np.float64)
        sums = sums + np.stack([wide.sum(axis=0), (wide**2).sum(axis=0)])
    mean, square = sums / len(features.rows)
    deviation = np.sqrt(np.maximum(square - mean**2, _LEAST_DEVIATION**2))
    return {"mean": np.float32(mean), "deviation": np.float32(deviation)}


def normalise(normalizer: Params, features: Any) -> Any:
    """[..., D] -> [..., C]."""
    if "projection" in normalizer:
        return pca.whiten(normalizer, features)
    return (features - normalizer["mean"]) / normalizer["deviation"]


def size(normalizer: Params) -> int:
    """C."""
    return normalizer["projection" if "projection" in normalizer else "mean"].shape[-1]


def videos(normalizer: Params, features: FeatureStore, recency: float) -> Iterator[Video]:
    """Yields each operation of the store in turn."""
    for each in features:
        rows = normalise(normalizer, each).reshape(-1, features.views, size(normalizer))
        start = RunningMean.initial(*rows.shape[1:])
        yield rows, chunks.scan(lambda state, chunk: _advance(state, chunk, recency), start, rows)


@on_lead  # Hosts might round differently.
def subtracted_share(corpus: Corpus, operations: Iterable[Video], folds: Sequence[int]) -> float:
    """How much of the running mean to take off: all of it, unless operations look much alike.

    Subtraction lets a model withstand a look that no training video has. But it also fades a long
    phase, and hides the first. So where phases are plain without it, less is taken.
    """
    samples = []
    for (rows, means), operation, fold in zip(operations, corpus.operations, folds, strict=True):
        if len(known := np.flatnonzero(operation.labels != UNLABELLED)):
            kept = known[:: -(-len(known) // _MOST_SAMPLES)]
            samples.append((rows[kept, 0], means[kept, 0], operation.labels[kept], 0 * kept + fold))
    rows, means, labels, held_out = map(np.concatenate, zip(*samples, strict=True))
    errors = {share: _errors(rows - share * means, labels, held_out) for share in (*_SHARES, 1.0)}
    best = min(_SHARES, key=errors.__getitem__)
    return best if errors[best] <= _FEWER_ERRORS * errors[1.0] else 1.0


def _errors(rows: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> int:
    """How many rows [N, C] are nearest to another phase's mean, taken out of fold if it can be."""
    phases, wrong = np.unique(labels), 0
    for fold in np.unique(folds):
        own = folds == fold
        others = [(labels == phase) & ~own for phase in phases]
        members = (m if m.any() else labels == p for m, p in zip(others, phases, strict=True))
        centres = np.stack([rows[each].mean(axis=0) for each in members])
        nearest = (2 * rows[own] @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        wrong += int((phases[nearest] != labels[own]).sum())
    return wrong
