"""Plans the encoder's tuning: its branches, and the frames and labels that each learns from."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import Lazy, MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.encoders.feature_store import features_of
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.tuned import Trunk, TunedEncoder, without_branches
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.recipes.dinov2 import folds, self_training
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.featurizer import Featurizer
from ssst_jax.recipes.dinov2.lda import Lda
from ssst_jax.recipes.dinov2.stages.tuning import TuningStage
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.planning import Descent, Plan
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store import arrays
from ssst_jax.store.record import Record
from ssst_jax.temporal import alignment, gaps, pca

MOST_FRAMES = 32768  # Labelled ones, evenly spread: 1.6 GB of tokens in a temporary file.
_MOST_UNLABELLED = 64  # Videos.


def plan(
    record: Record,
    corpus: Corpus,
    base: PretrainedEncoder,
    params: Params,
    precision: str,
    fits: Fits,
) -> Plan:
    """`params` may hold the branches of a model to adapt."""
    plain = without_branches(params)
    checksum = arrays.checksums({"encoder": plain})["encoder"]
    trunk = Trunk.of(base, plain, record.settings["tuned_blocks"])
    frozen = FrozenEncoder(trunk, lambda: plain, precision, checksum)
    given = _teaching(corpus, record.settings["self_training"])
    operations = fits.relabelled(given, lambda: _relabelled(record, given, frozen, trunk))
    labelled, guessed = (
        [
            new
            for old, new in zip(given, operations, strict=True)
            if new.labelled and old.annotated == real
        ]
        for real in (True, False)
    )

    kept = _spread(labelled, MOST_FRAMES) + _spread(guessed, MOST_FRAMES // 2)
    rows = zip(features_of(frozen, labelled + guessed), kept, strict=True)
    tokens = MappedArray(
        each[samples, : trunk.token_values].reshape(-1, *trunk.token_shape)
        for each, samples in rows
    )
    sets = folds.training_sets(labelled, guessed)
    sampler = samplers.side_by_side([_sampler(own, len(labelled), kept) for own in sets])

    starts = _adapted(record, params, trunk, labelled) or [_fresh(record, params, trunk)]
    branches = {f"fold{number}": starts[number % len(starts)] for number in range(len(sets))}
    ranking = record.settings["encoder_ranking"] if guessed else 0.0
    stage = TuningStage(base, record.settings["encoder_learning_rate"], ranking, precision)
    encoder = TunedEncoder(base.image_size, base.frame_size, trunk, checksum)
    inherited = {"encoder": plain | {"branches": branches}}
    return Plan(encoder, inherited, Descent(stage, tokens, sampler))


def _teaching(corpus: Corpus, rounds: int) -> list[Operation]:
    """The annotated videos, and with self-training some of the others."""
    others = [op for op in corpus.operations if not op.annotated and rounds]
    others = others[:: len(others) // _MOST_UNLABELLED + 1]
    return [op for op in corpus.operations if op.annotated or op in others]


def _relabelled(
    record: Record, given: Sequence[Operation], frozen: FrozenEncoder, trunk: Trunk
) -> Sequence[Operation]:
    """The videos with sparse labels completed, and with a frozen model's where they have none."""
    others = [index for index, operation in enumerate(given) if not operation.annotated]
    if not (others or any(gaps.to_infer(operation).any() for operation in given)):
        return given
    features = MappedArray(rows[:, trunk.token_values :] for rows in features_of(frozen, given))
    operations = alignment.complete(given, lambda: features.blocks, record.task)
    guessed = _guess(record, operations, features.blocks, others) if others else []
    for index, labels in zip(others, guessed, strict=True):
        operations[index] = dataclasses.replace(given[index], labels=labels)
    return operations


@on_lead  # Hosts might round differently.
def _guess(
    record: Record,
    operations: Sequence[Operation],
    features: Sequence[np.ndarray],
    others: Sequence[int],
) -> list[np.ndarray]:
    """The phases of those `others`, by the closed-form part of the recipe at its defaults."""
    config, rounds = Dinov2Config(), record.settings["self_training"]
    normalizer = pca.fit_normalizer(features, features[0].shape[1])
    featurize = functools.partial(Featurizer(config.own_look), {"normalizer": normalizer})
    rows = MappedArray(map(featurize, features)).blocks
    lda = Lda.of(operations, rows, len(record.task.phases), normalizer["noise"])
    labels = [operation.labels for operation in operations if operation.labelled]
    unlabelled = Lazy(rows.__getitem__, others)
    head, prior = self_training.fit(lda, lda.moments * 0, labels, unlabelled, rounds, config.drift)
    return list(self_training.model_labels(head, prior, unlabelled))


def _spread(operations: Sequence[Operation], most: int) -> list[np.ndarray]:
    """Each one's labelled samples, evenly thinned to about `most` in all."""
    samples = [np.flatnonzero(operation.labels != UNLABELLED) for operation in operations]
    stride = sum(map(len, samples)) // most + 1
    return [each[::stride] for each in samples]


def _sampler(
    operations: Sequence[Operation], labelled: int, kept: Sequence[np.ndarray]
) -> samplers.Sampler:
    """One branch's frames. The first `labelled` videos outweigh the model-labelled rest."""
    pairs = zip(operations, kept, strict=True)
    corpus = Corpus([dataclasses.replace(op, labels=op.labels[samples]) for op, samples in pairs])
    weights, real = samplers.labelled_weights(corpus), corpus.owners < labelled
    weights[~real] *= min(1, weights[real].sum() / max(weights[~real].sum(), 1e-9))
    targets = np.column_stack([corpus.labels, corpus.owners, np.concatenate(kept)]).astype(np.int32)
    draw = samplers.weighted(weights)
    return lambda rng, size: (indices := draw(rng, size), targets[indices])


def _fresh(record: Record, params: Params, trunk: Trunk) -> Params:
    """A branch: a copy of the last blocks, under a probe and a ranking head of zeros."""
    blocks = {name: params[name] for name in trunk.base.blocks(params)[-trunk.blocks :]}
    top, count = functools.partial(trunk.base.top, precision="float32"), len(record.task.phases)
    zeros = functools.partial(np.zeros, dtype=np.float32)
    size = jax.eval_shape(top, blocks, zeros((1, *trunk.token_shape))).shape[1]
    probe = {"kernel": zeros((size, count)), "bias": zeros(count)}
    return {"blocks": blocks, "probe": probe, "rank": zeros(size)}


def _adapted(
    record: Record, params: Params, trunk: Trunk, labelled: Sequence[Operation]
) -> list[Params]:
    """The branches of the model to adapt, with their probes under the new phases."""
    if not (record.origin and "branches" in params):
        return []
    branches = list(params["branches"].values())
    if (blocks := len(branches[0]["blocks"])) != trunk.blocks:
        note(f"The model has --tuned_blocks={blocks}, so its branches start afresh.")
        return []
    if record.origin.trained_on(labelled):  # No fold could hold such a video out.
        note("The model has seen some of these videos, so its branches start afresh.")
        return []
    shared = np.array(matches(record.origin.task.phases, record.task.phases), np.float32)
    return [
        each | {"probe": {name: weights @ shared for name, weights in each["probe"].items()}}
        for each in branches
    ]
