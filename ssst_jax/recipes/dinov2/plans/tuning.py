"""Plans the encoder's tuning: its branches, and the frames and labels that each learns from."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.encoders.feature_store import features_of
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.tuned import Trunk, TunedEncoder, without_branches
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.recipes.dinov2 import folds
from ssst_jax.recipes.dinov2.stages.tuning import TuningStage
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.planning import Descent, Plan
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store import arrays
from ssst_jax.store.record import Record
from ssst_jax.temporal import alignment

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
    given = [operation for operation in corpus.operations if operation.annotated]
    rate, ranking = (record.settings[f"encoder_{name}"] for name in ("learning_rate", "ranking"))
    completed = fits.relabelled(given, lambda: _completed(record, given, frozen, trunk))
    labelled = [operation for operation in completed if operation.labelled]
    others = [op for op in corpus.operations if not op.annotated and ranking]
    others = others[:: len(others) // _MOST_UNLABELLED + 1]

    kept = _spread([op.labels != UNLABELLED for op in labelled], MOST_FRAMES)
    kept += _spread([op.labels == UNLABELLED for op in others], MOST_FRAMES // 2)
    rows = zip(features_of(frozen, labelled + others), kept, strict=True)
    tokens = MappedArray(
        each[samples, : trunk.token_values].reshape(-1, *trunk.token_shape)
        for each, samples in rows
    )
    sets = folds.training_sets(labelled)
    sampler = samplers.side_by_side([_sampler(own, others, kept) for own in sets])

    starts = _adapted(record, params, trunk, labelled) or [_fresh(record, params, trunk)]
    branches = {f"fold{number}": starts[number % len(starts)] for number in range(len(sets))}
    stage = TuningStage(base, rate, ranking if others else 0.0, precision)
    encoder = TunedEncoder(base.image_size, base.frame_size, trunk, checksum)
    inherited = {"encoder": plain | {"branches": branches}}
    return Plan(encoder, inherited, Descent(stage, tokens, sampler))


def _completed(
    record: Record, given: Sequence[Operation], frozen: FrozenEncoder, trunk: Trunk
) -> list[Operation]:
    """The videos, with sparse labels completed by the frozen features."""

    def features() -> Sequence[np.ndarray]:
        rows = features_of(frozen, given)
        return MappedArray(each[:, trunk.token_values :] for each in rows).blocks

    return alignment.complete(given, features, record.task)


def _spread(usable: Sequence[np.ndarray], most: int) -> list[np.ndarray]:
    """From each video's mask [T], its samples, evenly thinned to about `most` in all."""
    stride = sum(int(mask.sum()) for mask in usable) // most + 1
    return [np.flatnonzero(mask)[::stride] for mask in usable]


def _sampler(
    labelled: Sequence[Operation], others: Sequence[Operation], kept: Sequence[np.ndarray]
) -> samplers.Sampler:
    """One branch's frames. The `others` have no labels, and fill half of a batch at most."""
    pairs = zip([*labelled, *others], kept, strict=True)
    corpus = Corpus([dataclasses.replace(op, labels=op.labels[samples]) for op, samples in pairs])
    weights, unlabelled = samplers.labelled_weights(corpus), corpus.owners >= len(labelled)
    per_video = weights.sum() / max(len(others), sum(op.labelled for op in labelled))
    weights[unlabelled] = per_video / corpus.lengths[corpus.owners[unlabelled]]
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
