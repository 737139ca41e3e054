"""Plans the classifier: the head and the prior in closed form, then the GRUs and the TCNs."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import Lazy, MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.recipes.dinov2 import blending, folds, predictor, self_training
from ssst_jax.recipes.dinov2.lda import Lda
from ssst_jax.recipes.dinov2.plans import tcn
from ssst_jax.recipes.dinov2.plans.out_of_fold import OutOfFold
from ssst_jax.recipes.dinov2.stages.gru import GruStage
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.planning import Descent, together
from ssst_jax.runtime.errors import some
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store.record import Record
from ssst_jax.temporal import alignment
from ssst_jax.temporal.moments import Moments

_SPLICED_LENGTH = 384


def plan(
    record: Record,
    operations: Sequence[Operation],
    features: Sequence[np.ndarray],
    inherited: Params,
    known: Params | None,
    branches: int,
    fits: Fits,
) -> tuple[Params, Descent | None]:
    """From each video's features [T, D].

    `known` holds the moments of the labels that the model being adapted has learned from.
    """
    originals, logits = operations, branches * len(record.task.phases)
    frozen = Lazy(lambda each: each[:, logits:], features)
    operations = fits.relabelled(
        originals, lambda: alignment.complete(originals, lambda: frozen, record.task)
    )
    labelled = [operation for operation in operations if operation.labelled]
    fold_of = dict(zip(labelled, folds.folds_of(labelled, folds.NETWORK_FOLDS), strict=True))
    featurizer = predictor.featurizer_of(record, branches)

    def rows_of(have_labels: bool) -> Sequence[np.ndarray]:
        chosen = [index for index, op in enumerate(operations) if op.labelled == have_labels]
        rows = (featurizer(inherited, features[i], fold_of.get(operations[i])) for i in chosen)
        return MappedArray(rows).blocks if chosen else []

    rows, noise = rows_of(True), inherited["normalizer"]["noise"]
    fitted = fits.tree(
        "head",
        lambda: _closed_form(
            record, labelled, rows, rows_of(False), featurizer.logits, noise, known
        ),
    )
    corpus, emissions = Corpus(labelled), fitted.pop("emissions")
    fitted |= {"branches": np.asarray(branches, np.int32)} if branches else {}
    given = [(op if op in originals else op.without_labels()).labels for op in labelled]
    out_of_fold = OutOfFold(record, labelled, given, np.split(emissions, corpus.starts[1:]))
    if not record.steps:
        return fitted | out_of_fold.fit(fitted), None

    median = np.median([(operation.labels != UNLABELLED).sum() for operation in labelled])
    length = int(min(_SPLICED_LENGTH, median))
    fitted["pace"] = np.asarray(length / median, np.float32)  # The GRUs' step size.
    settings = record.settings
    stage = GruStage(
        len(record.task.phases), emissions.shape[1], settings["classifier_learning_rate"]
    )
    spliced = samplers.splice_sampler(corpus, length, settings["splicing"])
    descent = Descent(stage, emissions, spliced)
    if (names := record.constants.get("tcn_inputs")) and len(set(fold_of.values())) > 1:
        more, beside, inputs = tcn.plan(record, labelled, rows, names, fitted["prior"]["typical"])
        fitted, descent = fitted | more, together({"gru": descent, "tcn": beside})
        out_of_fold = dataclasses.replace(out_of_fold, tcn_inputs=inputs)
    return fitted | out_of_fold.neutral(names), descent._replace(finish=out_of_fold.fit)


def _closed_form(
    record: Record,
    labelled: Sequence[Operation],
    rows: Sequence[np.ndarray],
    unlabelled: Sequence[np.ndarray],
    logits: int,
    noise: np.ndarray,
    known: Params | None,
) -> Params:
    """The head reads the frozen features, and is then blended with the rows' last `logits`.

    Beside the subtrees, it gives the labelled videos' out-of-fold `emissions` [N, E].
    """

    def frozen(videos: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return Lazy(lambda each: each[:, : each.shape[1] - logits], videos)

    labels = [operation.labels for operation in labelled]
    numbers = folds.folds_of(labelled, folds.HEAD_FOLDS)
    lda = Lda(frozen(rows), labels, numbers, len(record.task.phases), noise)
    given = _carried_moments(known, record, labelled) or lda.moments * 0
    rounds, drift = record.settings["self_training"], record.settings["drift"]
    head, prior = self_training.fit(lda, given, labels, frozen(unlabelled), rounds, drift)
    if logits:
        head = on_lead(blending.blend)(head, [each[:, -logits:].copy() for each in rows], labels)
    moments = dataclasses.asdict(lda.moments + given)
    return {
        "head": {"kernel": head.kernel, "bias": head.bias},
        "moments": jax.tree.map(functools.partial(np.asarray, dtype=np.float32), moments),
        "prior": prior._replace(centres=head.centres)._asdict(),
        "emissions": np.concatenate(head.out_of_fold),
    }


def _carried_moments(
    known: Params | None, record: Record, labelled: Sequence[Operation]
) -> Moments | None:
    """The adapted model's moments, under the new phases."""
    if not (known and record.origin):
        return None
    # Those moments would put such a video into every fold, its own included.
    if again := some(op.name for op in record.origin.trained_on(labelled)):
        note(f"The model has seen {again}, so the head starts afresh.")
        return None
    shared = np.array(matches(record.origin.task.phases, record.task.phases), float)
    return Moments(**known).renamed(shared)
