"""Plans the classifier: the head and the prior in closed form, then the GRUs and the TCNs."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.recipes.dinov2 import blending, folds, predictor, self_training
from ssst_jax.recipes.dinov2.lda import Head, Lda
from ssst_jax.recipes.dinov2.plans import tcn
from ssst_jax.recipes.dinov2.plans.out_of_fold import OutOfFold
from ssst_jax.recipes.dinov2.stages.gru import GruStage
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
    features: FeatureStore,
    inherited: Params,
    known: Params | None,
    branches: int,
) -> tuple[Params, Descent | None]:
    """`known` holds the moments of the labels that the model being adapted has learned from."""
    originals, logits = operations, branches * len(record.task.phases)
    operations = alignment.complete(originals, lambda: features.from_column(logits), record.task)
    labelled = [operation for operation in operations if operation.labelled]
    fold_of = dict(zip(labelled, folds.folds_of(labelled, folds.NETWORK_FOLDS), strict=True))
    featurizer = predictor.featurizer_of(record, branches)
    rows = {
        operation: featurizer(inherited, each, fold_of.get(operation))
        for operation, each in zip(operations, features, strict=True)
    }
    head, fitted = _closed_form(record, rows, featurizer.logits, inherited, known)
    fitted |= {"branches": np.asarray(branches, np.int32)} if branches else {}
    given = [(op if op in originals else op.without_labels()).labels for op in labelled]
    out_of_fold = OutOfFold(record, labelled, given, head.out_of_fold)
    if not record.steps:
        return fitted | out_of_fold.fit(fitted), None

    corpus = Corpus(labelled)
    median = np.median([(operation.labels != UNLABELLED).sum() for operation in labelled])
    length = int(min(_SPLICED_LENGTH, median))
    fitted["pace"] = np.asarray(length / median, np.float32)  # The GRUs' step size.
    settings = record.settings
    stage = GruStage(len(head.centres), len(head.bias), settings["classifier_learning_rate"])
    spliced = samplers.splice_sampler(corpus, length, settings["splicing"])
    descent = Descent(stage, np.concatenate(head.out_of_fold), spliced)
    if (names := record.constants.get("tcn_inputs")) and len(set(fold_of.values())) > 1:
        own = {operation: rows[operation] for operation in labelled}
        more, beside, inputs = tcn.plan(record, own, names, fitted["prior"]["typical"])
        fitted, descent = fitted | more, together({"gru": descent, "tcn": beside})
        out_of_fold = dataclasses.replace(out_of_fold, tcn_inputs=inputs)
    return fitted | out_of_fold.neutral(names), descent._replace(finish=out_of_fold.fit)


def _closed_form(
    record: Record,
    rows: dict[Operation, np.ndarray],
    logits: int,
    inherited: Params,
    known: Params | None,
) -> tuple[Head, Params]:
    """The head reads the frozen features, and is then blended with the rows' last `logits`."""
    frozen = {operation: each[:, : each.shape[1] - logits] for operation, each in rows.items()}
    labelled = [operation for operation in rows if operation.labelled]
    labels = [operation.labels for operation in labelled]
    lda = Lda.of(frozen, len(record.task.phases), inherited["normalizer"]["noise"])
    given = _carried_moments(known, record, labelled) or lda.moments * 0
    unlabelled = [each for operation, each in frozen.items() if not operation.labelled]
    rounds, drift = record.settings["self_training"], record.settings["drift"]
    head, prior = self_training.fit(lda, given, labels, unlabelled, rounds, drift)
    if logits:
        head = on_lead(blending.blend)(head, [rows[op][:, -logits:] for op in labelled], labels)
    moments = dataclasses.asdict(lda.moments + given)
    return head, {
        "head": {"kernel": head.kernel, "bias": head.bias},
        "moments": jax.tree.map(functools.partial(np.asarray, dtype=np.float32), moments),
        "prior": prior._replace(centres=head.centres)._asdict(),
    }


def _carried_moments(
    known: Params | None, record: Record, labelled: list[Operation]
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
