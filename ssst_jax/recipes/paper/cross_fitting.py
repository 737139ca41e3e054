"""Fits all that follows the softmax to out-of-fold logits, which are as noisy as a new video's."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.samplers import Window
from ssst_jax.encoders.runner import VIEWS
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.recipes.paper import predictor
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import chunks, prior
from ssst_jax.temporal.calibration import Calibration
from ssst_jax.temporal.errors import out_of_fold_errors
from ssst_jax.temporal.moments import TRANSFER, Moments

NO_FOLD = -1
_MOST_FOLDS = 8
_NETWORK = {"lstm", "head", "fold_heads"}


class Video(NamedTuple):
    logits: np.ndarray  # [T, K], from the head that did not learn from its fold.
    labels: np.ndarray  # [T]
    fold: int


def video_folds(corpus: Corpus) -> np.ndarray:
    """Each operation's fold, [V]. No group is divided, and an unlabelled video has `NO_FOLD`."""
    labelled = [index for index, op in enumerate(corpus.operations) if op.labelled]
    folds = np.full(len(corpus.operations), NO_FOLD)
    folds[labelled] = np.array(groups.indices(corpus.operations[i] for i in labelled)) % _MOST_FOLDS
    return folds


def exclusive_phases(labels: np.ndarray, folds: np.ndarray) -> list[int]:
    """Those that one fold alone shows, from samples' labels and folds [N]. All heads learn them."""
    phases = np.unique(labels[labels != UNLABELLED])
    return [phase for phase in phases if not np.ptp(folds[labels == phase])]


def out_of_fold(
    network: Classifier,
    params: Params,
    table: MappedArray,
    window: Window,
    corpus: Corpus,
    folds: np.ndarray,
) -> list[Video]:
    """Runs each labelled video's first view through its fold's head."""
    # Each fold's bias follows the other videos' shares of the phases, which would pass for noise.
    bias = np.broadcast_to(params["head"]["bias"], params["fold_heads"]["bias"].shape)
    params = params | {"fold_heads": params["fold_heads"] | {"bias": bias}}
    read = jax.device_put({name: params[name] for name in params.keys() & _NETWORK})
    videos = []
    for index in np.flatnonzero(folds != NO_FOLD):
        first, labels = corpus.starts[index], corpus.operations[index].labels
        indices = VIEWS * window.indices(first + np.arange(len(labels)), np.array(first))
        logits = chunks.scan(
            lambda _, chunk: ((), _logits(network, read, table[chunk])), (), indices
        )
        videos.append(Video(logits[:, 1 + folds[index]], labels, int(folds[index])))
    return videos


@on_lead  # Hosts might round differently.
def fit(record: Record, videos: Sequence[Video], exclusive: list[int], drift: float) -> Params:
    """The subtrees `emission`, `prior`, `calibration` and `errors`."""
    count = len(record.task.phases)
    videos = _without_in_sample_bias(videos, exclusive, count)
    labels = [video.labels for video in videos]
    possible = np.isin(np.arange(count), np.concatenate(labels))
    decoders = {}
    for fold in {video.fold for video in videos}:
        # Nor does a video's own fold give it its centres, order and durations, where others can.
        others = [video for video in videos if video.fold != fold]
        shown = np.isin(np.arange(count), np.concatenate([[], *(v.labels for v in others)]))
        teaching = others if shown.sum() > max(1, possible.sum() / 2) else videos
        decoders[fold] = predictor.over_logits(record, _hmm(teaching, possible, drift))
    both = [decoders[video.fold].modes(video.logits, offline=True) for video in videos]
    found = {
        mode: [each[index]["probabilities"] for each in both]
        for index, mode in enumerate(("online", "offline"))
    }
    calibration = {
        m: Calibration.fit(each, labels, possible)._asdict() for m, each in found.items()
    }
    fitted = _hmm(videos, possible, drift) | {"calibration": calibration}
    if len(decoders) == 1:  # Nothing was out of fold.
        return fitted
    ids = {mode: [rows.argmax(axis=1) for rows in each] for mode, each in found.items()}
    return fitted | {"errors": out_of_fold_errors(ids, labels, count, record.task.fps)}


@functools.partial(jax.jit, static_argnums=0)
def _logits(network: Classifier, params: Params, windows: jax.Array) -> Any:
    return network.apply({"params": params}, windows)


def _hmm(videos: Sequence[Video], possible: np.ndarray, drift: float) -> Params:
    """Emissions are the log-odds between the `possible` phases, with their noise whitened."""
    contrasts = (
        np.eye(len(possible))[:, possible] @ np.linalg.svd(np.ones((1, possible.sum())))[2][1:].T
    )
    moments = _moments([v._replace(logits=v.logits @ contrasts) for v in videos], len(possible))
    workflow = prior.fit(
        [video.labels for video in videos], moments.means @ moments.whitening, drift
    )
    return {"emission": np.float32(contrasts @ moments.whitening), "prior": workflow._asdict()}


def _without_in_sample_bias(
    videos: Sequence[Video], exclusive: list[int], count: int
) -> list[Video]:
    moments = _moments(videos, count)
    separations = moments.means - moments.means[moments.counts > 0].mean(axis=0)
    bias = np.zeros((count + 1, count), np.float32)  # The last row is for unlabelled samples.
    bias[exclusive] = (1 - TRANSFER) * separations[exclusive]
    return [video._replace(logits=video.logits - bias[video.labels]) for video in videos]


def _moments(videos: Sequence[Video], count: int) -> Moments:
    return functools.reduce(
        Moments.__add__, (Moments.of(v.logits, v.labels, count) for v in videos)
    )
