"""What each of the recipe's stages starts from, fits in closed form, and trains on."""

import dataclasses
import functools
import itertools

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.encoders import registry as encoders
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.recipes import familiarity
from ssst_jax.recipes.dinov2 import predictor, self_training
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.featurizer import featurize, initial_mean
from ssst_jax.recipes.dinov2.folds import calibration_folds, held_out_of_tuning
from ssst_jax.recipes.dinov2.lda import Lda
from ssst_jax.recipes.dinov2.stages.gru import GruStage
from ssst_jax.recipes.dinov2.stages.ranker import RankerStage
from ssst_jax.recipes.dinov2.stages.tuning import TuningStage
from ssst_jax.recipes.planning import Descent, Plan, Planner, StageSpec
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store import arrays
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.temporal import alignment, chunks, pca
from ssst_jax.temporal.moments import Moments

_SPLICED_LENGTH = 384
_TUNING_FRAMES = 16384  # At most, evenly spread: 3 GB in a temporary file.

_featurize = jax.jit(featurize)


class Dinov2Planner(Planner):
    def spec(self, stage: str, config: Dinov2Config) -> StageSpec:
        if stage == "encoder" and config.trainable != "all":
            return StageSpec(("encoder",), 0, reads_data=False)
        if stage == "encoder":
            examples = 3 * min(self._labelled_samples, _TUNING_FRAMES)
            tuning = "encoder", "tuned_blocks", "encoder_learning_rate"
            return StageSpec(tuning, examples, supervised=True, cross_fitted=True)
        flags = "encoder", "encoder_layers"
        if stage == "sorter":
            ranking = *flags, "ranked_frames", "sorter_learning_rate"
            return StageSpec(ranking, len(self._corpus), holds_encoder=False)
        own = "trainable", "classifier_learning_rate", "own_look", "splicing", "self_training"
        return StageSpec(
            (*flags, *own, "prior", "drift"),
            examples=0 if config.trainable == "head" else self._labelled_samples / 4,
            fewest_steps=100,
            supervised=True,
            cross_fitted=True,
            holds_encoder=False,
            constants=predictor.CONSTANTS,
        )

    def plan(self, record: Record, parent: Checkpoint | None, precision: str) -> Plan:
        if parent is None:
            return self._plan_encoder(record, precision)
        encoder, frozen = _encoder_of(parent), FrozenEncoder.of(parent, precision)
        features = self._shared_features(frozen.checksum, frozen)
        source = parent if parent.record.stage == "sorter" else self._origin
        available = source.params() if source else {}
        inherited: Params = {
            name: available[name] for name in ("normalizer", "ranker") if name in available
        }
        if not inherited:
            layers = min(record.settings["encoder_layers"], encoder.layers)
            size = features.rows.shape[1] // encoder.layers * layers
            fit = on_lead(pca.fit_normalizer)  # Hosts might round differently.
            inherited["normalizer"] = fit(features, size)
        if record.stage == "classifier":
            fitted, descent = self._classifier(
                record, inherited, features, available.get("moments")
            )
            fitted["familiarity"] = familiarity.of_features(self._corpus, features.rows)
            return Plan(encoder, inherited | fitted, descent)
        table = MappedArray(pca.whiten(inherited["normalizer"], rows) for rows in features)
        stage = RankerStage(table.shape[1], record.settings["sorter_learning_rate"])
        lists = samplers.list_sampler(self._corpus, record.settings["ranked_frames"])
        return Plan(encoder, inherited, Descent(stage, table, lists))

    def _plan_encoder(self, record: Record, precision: str) -> Plan:
        settings = record.settings
        if self._origin:
            encoder = _encoder_of(self._origin)
            params = self._origin.encoder_holder().params()["encoder"]
        else:
            encoder, params = on_lead(encoders.load_pretrained)(settings["encoder"])
        if not record.steps:
            return Plan(encoder, {"encoder": params})

        def features() -> FeatureStore:
            checksum = arrays.checksums({"params": {"encoder": params}})["params"]
            frozen = FrozenEncoder(encoder, lambda: params, precision, checksum)
            return self._shared_features(checksum, frozen)

        operations = alignment.complete(self._corpus.operations, features, record.task)
        labelled = [operation for operation in operations if operation.labelled]
        held_out, stride = (
            held_out_of_tuning(labelled),
            -(-self._labelled_samples // _TUNING_FRAMES),
        )
        corpus = Corpus([_thinned(op, stride) for op in labelled if op not in held_out])
        stage = TuningStage(
            encoder,
            tuned=tuple(encoder.blocks(params)[-settings["tuned_blocks"] :]),
            feature_size=encoder.feature_size(params),
            phase_count=len(record.task.phases),
            encoder_learning_rate=settings["encoder_learning_rate"],
            precision=precision,
        )
        descent = Descent(stage, corpus.frames(stage.frame_size), samplers.labelled_sampler(corpus))
        return Plan(encoder, {"encoder": params}, descent)

    def _classifier(
        self, record: Record, inherited: Params, features: FeatureStore, known: Params | None
    ) -> tuple[Params, Descent | None]:
        """`known` holds the moments of the labels that the model being adapted has learned from."""
        settings, tuned = record.settings, bool(record.lineage[0].steps)
        if tuned != (settings["trainable"] == "all"):
            raise UserError("Give --trainable=all to every stage or to none, in a new --workdir.")
        advance = functools.partial(_featurize, jax.device_put(inherited), settings["own_look"])
        operations = alignment.complete(self._corpus.operations, lambda: features, record.task)
        rows = {
            operation: chunks.scan(advance, initial_mean(inherited), each)
            for operation, each in zip(operations, features, strict=True)
        }
        labelled = [operation for operation in rows if operation.labelled]
        labels, folds = [op.labels for op in labelled], calibration_folds(labelled, tuned)
        phase_count, noise = len(record.task.phases), inherited["normalizer"]["noise"]
        lda = Lda([rows[op] for op in labelled], labels, folds, phase_count, noise)
        given = (None if tuned else _carried_moments(known, record, labelled)) or lda.moments * 0
        unlabelled = [each for operation, each in rows.items() if not operation.labelled]
        head, prior = self_training.fit(lda, given, labels, unlabelled, record)
        moments = dataclasses.asdict(lda.moments + given)
        fitted = {
            "head": {"kernel": head.kernel, "bias": head.bias},
            "moments": jax.tree.map(lambda array: array.astype(np.float32), moments),
            "prior": prior._asdict(),
        }
        if not record.steps:
            return fitted, None
        calibration = Corpus([labelled[index] for index in folds])
        median = np.median([(op.labels != UNLABELLED).sum() for op in calibration.operations])
        length = int(min(_SPLICED_LENGTH, median))
        fitted["pace"] = np.asarray(length / median, np.float32)  # The GRUs' step size.
        stage = GruStage(phase_count, len(head.bias), settings["classifier_learning_rate"])
        spliced = samplers.splice_sampler(calibration, length, settings["splicing"])
        return fitted, Descent(stage, np.concatenate(head.out_of_fold), spliced)


def _encoder_of(checkpoint: Checkpoint) -> PretrainedEncoder:
    encoder = encoders.from_json(checkpoint.record.encoder)
    assert isinstance(encoder, PretrainedEncoder)
    return encoder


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


def _thinned(operation: Operation, stride: int) -> Operation:
    """Every `stride`th labelled sample."""
    kept = np.zeros(len(operation.labels), bool)
    kept[np.flatnonzero(operation.labels != UNLABELLED)[::stride]] = True
    return dataclasses.replace(
        operation,
        labels=operation.labels[kept],
        jpegs=lambda: itertools.compress(operation.jpegs(), kept),
    )
