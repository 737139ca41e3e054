"""Fits a classifier's `familiarity` subtree, by which prediction tells unfamiliar samples."""

import itertools
from collections.abc import Iterator

import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import Table
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Params
from ssst_jax.temporal.familiarity import Limits, Reference, directions
from ssst_jax.video.appearance import appearance, is_blank

_MOST_SAMPLES, _MOST_FOLDS = 3000, 8
_PATIENCE_SECONDS, _LEAST_PATIENCE = 30, 4


@on_lead
def of_features(corpus: Corpus, features: Table, columns: slice = slice(None)) -> Params:
    """For a pre-trained encoder, from these columns of its features [N, D]."""
    samples, keeps_blank = _chosen(corpus)
    reference, distances = _fit(corpus, samples, directions(features[samples][:, columns]), 0.0)
    usual = np.quantile(distances, 0.99)
    # Videos that are all alike, as on one bench, say little of how a new one may differ.
    far = max(1.05 * usual, min(1.6 * usual, 0.5), 1e-2)
    read = np.array(columns.indices(features.shape[1]), np.int32)
    return _subtree(reference, Limits(far, far, 0), keeps_blank) | {"columns": read}


@on_lead
def of_appearance(corpus: Corpus, fps: float) -> Params:
    """For any model, from the frames themselves.

    Colour alone cannot tell a glimpse of the theatre, which training videos have too, from another
    scene. So a sample must be near a good share of them, and an odd one is borne for a while.
    """
    samples, keeps_blank = _chosen(corpus)
    vectors = np.array([appearance(jpeg) for jpeg in _jpegs(corpus, samples)])
    reference, distances = _fit(corpus, samples, vectors, 0.2)
    # The floors allow for another white balance, and for how little one video can show.
    alone = len(groups.members(corpus.operations)) == 1
    odd = max(np.quantile(distances, 0.95), 1.6 if alone else 1.2)
    far = max(np.quantile(distances, 0.99), 2.5 if alone else 0, 1.3 * odd)
    patience = max(_PATIENCE_SECONDS * fps, _LEAST_PATIENCE)
    return _subtree(reference, Limits(far, odd, patience), keeps_blank)


def _chosen(corpus: Corpus) -> tuple[np.ndarray, bool]:
    """Evenly spread samples, and whether blank ones are kept: only if a phase mostly looks so."""
    samples = np.linspace(0, len(corpus) - 1, min(len(corpus), _MOST_SAMPLES)).astype(int)
    if any(operation.keyframe_lag for operation in corpus.operations):
        samples = _distinct(corpus, samples)
    blank, phases = np.array(list(map(is_blank, _jpegs(corpus, samples)))), corpus.labels[samples]
    shares = [blank[phases == phase].mean() for phase in np.unique(phases[phases != UNLABELLED])]
    keeps_blank = bool(max(shares, default=0) > 0.5 or (~blank).sum() < 2)
    return samples[~blank | keeps_blank], keeps_blank


def _distinct(corpus: Corpus, samples: np.ndarray) -> np.ndarray:
    """One sample of each keyframe, whose repeats would pass for a cluster. Two at the least."""
    new = [True, *(a != b for a, b in itertools.pairwise(_jpegs(corpus, samples)))]
    return samples[new] if sum(new) > 1 else samples


def _jpegs(corpus: Corpus, samples: np.ndarray) -> Iterator[bytes]:
    frames = (jpeg for operation in corpus.operations for jpeg in operation.jpegs())
    return itertools.compress(frames, np.isin(np.arange(len(corpus)), samples))


def _fit(
    corpus: Corpus, samples: np.ndarray, vectors: np.ndarray, share: float
) -> tuple[Reference, np.ndarray]:
    """Folds hold whole groups. With only one, they are its two halves in time."""
    folds = np.array(groups.indices(corpus.operations))[corpus.owners[samples]] % _MOST_FOLDS
    if not np.ptp(folds):
        folds = 2 * np.arange(len(samples)) // len(samples)
    return Reference.fit(vectors, corpus.labels[samples], folds, share)


def _subtree(reference: Reference, limits: Limits, keeps_blank: bool) -> Params:
    numbers = {name: np.asarray(value, np.float32) for name, value in limits._asdict().items()}
    return {
        "reference": reference._asdict(),
        "limits": numbers,
        "blank_is_familiar": np.asarray(keeps_blank, np.int32),
    }
