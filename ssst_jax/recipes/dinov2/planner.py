"""What shapes each of the recipe's stages, and what it starts from."""

import dataclasses

from ssst_jax.data import groups, samplers
from ssst_jax.data.mapped import MappedArray
from ssst_jax.encoders import registry as encoders
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.given import GivenFeatures
from ssst_jax.encoders.protocol import Encoder, PretrainedEncoder
from ssst_jax.encoders.tuned import TunedEncoder, without_branches
from ssst_jax.recipes import familiarity
from ssst_jax.recipes.dinov2 import predictor
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.plans import classifier, tuning
from ssst_jax.recipes.dinov2.stages.ranker import RankerStage
from ssst_jax.recipes.dinov2.tcns import APPEARANCE, MOTION
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.planning import Descent, Plan, Planner, StageSpec
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.temporal import pca

_ENCODER_FLAGS = "encoder", "image_size"
# The TCNs get a window per labelled sample, and more from this many videos on, where they matter.
_VIDEOS_PER_WINDOW, _MOST_WINDOWS = 16, 1 << 15
# These networks are small, so more data gives them new examples but no more of them.
_MOST_LISTS, _MOST_SPLICED = 1 << 18, 1 << 16


class Dinov2Planner(Planner):
    def settled(self, config: Dinov2Config, begun: Record | None) -> Dinov2Config:
        """The encoder is tuned, unless there are no labels or the run began with it frozen."""
        if self._origin and not begun:
            begun = self._origin.record.lineage[0]
        tuned = bool(begun.train) if begun else self._labelled_samples > 0
        trainable = config.trainable or ("all" if tuned else "temporal")
        image_size = config.image_size or (begun.settings["image_size"] if begun else None)
        return dataclasses.replace(config, trainable=trainable, image_size=image_size)

    def spec(self, stage: str, config: Dinov2Config) -> StageSpec:
        if stage == "encoder" and config.trainable != "all":
            return StageSpec(_ENCODER_FLAGS, 0, reads_data=False)
        if stage == "encoder":
            rates = "encoder_learning_rate", "encoder_ranking"
            return StageSpec(
                (*_ENCODER_FLAGS, "tuned_blocks", *rates),
                examples=min(self._labelled_samples, tuning.MOST_FRAMES)
                if self._can_hold_out
                else 0,
                fewest_steps=150,
                supervised=True,
                cross_fitted=True,
            )
        flags = *_ENCODER_FLAGS, "encoder_layers"
        if stage == "sorter":
            ranking = *flags, "ranked_frames", "sorter_learning_rate"
            return StageSpec(ranking, min(len(self._corpus), _MOST_LISTS), holds_encoder=False)
        own = "trainable", "classifier_learning_rate", "own_look", "splicing", "self_training"
        inputs, examples = [], min(self._labelled_samples / 4, _MOST_SPLICED)
        if config.tcn:
            inputs = [APPEARANCE, MOTION] if config.motion else [APPEARANCE]
            videos = sum(operation.annotated for operation in self._corpus.operations)
            windows = self._labelled_samples * max(1, videos / _VIDEOS_PER_WINDOW)
            examples = max(examples, min(windows, _MOST_WINDOWS))
        return StageSpec(
            (*flags, *own, "tcn", "motion", "prior", "drift"),
            examples=0 if config.trainable == "head" else examples,
            fewest_steps=100,
            supervised=True,
            cross_fitted=True,
            holds_encoder=False,
            constants=predictor.CONSTANTS | {"tcn_inputs": inputs, "calibrated": True},
        )

    def plan(self, record: Record, parent: Checkpoint | None, precision: str, fits: Fits) -> Plan:
        _check_tuning(record)
        if parent is None:
            return self._plan_encoder(record, precision, fits)
        frozen = FrozenEncoder.of(parent, precision)
        features = self._shared_features(frozen.checksum, frozen)
        branches = len(frozen.read_params()["branches"]) if frozen.trunk else 0
        logits = branches * len(record.lineage[0].task.phases)
        source = parent if parent.record.stage == "sorter" else self._origin
        available = source.params() if source else {}
        inherited: Params = {
            name: available[name] for name in ("normalizer", "ranker") if name in available
        }
        if not inherited:
            layers = _pretrained(frozen.encoder).layers if record.task.has_frames else 1
            size = (features.rows.shape[1] - logits) // layers
            size *= min(record.settings["encoder_layers"], layers)
            fit = on_lead(pca.fit_normalizer)  # Hosts might round differently.
            inherited["normalizer"] = fits.tree("normalizer", lambda: fit(features, size))
        if record.stage == "classifier":
            operations, known = self._corpus.operations, available.get("moments")
            fitted, descent = classifier.plan(
                record, operations, features.rows.blocks, inherited, known, branches, fits
            )
            if record.task.has_frames:  # Nothing says what is far among anyone's features.
                given = self._corpus, features.rows, slice(logits, None)
                fitted["familiarity"] = fits.tree(
                    "familiarity", lambda: familiarity.of_features(*given)
                )
            return Plan(frozen.encoder, inherited | fitted, descent)
        table = MappedArray(pca.whiten(inherited["normalizer"], rows) for rows in features)
        stage = RankerStage(table.shape[1], record.settings["sorter_learning_rate"])
        lists = samplers.list_sampler(self._corpus, record.settings["ranked_frames"])
        return Plan(frozen.encoder, inherited, Descent(stage, table, lists))

    @property
    def _can_hold_out(self) -> bool:
        return len(groups.members(op for op in self._corpus.operations if op.annotated)) > 1

    def _plan_encoder(self, record: Record, precision: str, fits: Fits) -> Plan:
        if not record.task.has_frames:
            return Plan(GivenFeatures(), {"encoder": GivenFeatures.PARAMS})
        if self._origin:
            encoder = _pretrained(encoders.from_json(self._origin.record.encoder))
            params = self._origin.encoder_holder().params()["encoder"]
        else:
            name, image_size = record.settings["encoder"], record.settings["image_size"]
            encoder, params = on_lead(encoders.load_pretrained)(name, image_size)
        if record.steps:
            return tuning.plan(record, self._corpus, encoder, params, precision, fits)
        if record.train:
            note("The encoder stays frozen: tuning needs labels for two operations.")
        if "branches" in params:
            note("The model's tuned branches are left out.")
        return Plan(encoder, {"encoder": without_branches(params)})


def _pretrained(encoder: Encoder) -> PretrainedEncoder:
    base = encoder.trunk.base if isinstance(encoder, TunedEncoder) else encoder
    assert isinstance(base, PretrainedEncoder)
    return base


def _check_tuning(record: Record) -> None:
    first, trainable = record.lineage[0], record.settings.get("trainable")
    if trainable and bool(first.train) != (trainable == "all"):
        raise UserError("Give every stage the same --trainable, in a new --workdir.")
    if first.steps and first.encoder and first.encoder["kind"] != "tuned":
        raise UserError(
            "This run's encoder was tuned in place, as this version no longer does. Its "
            "checkpoints still open and predict. To train, choose a new --workdir."
        )
    if trainable and first.labels_digest not in (None, record.labels_digest):
        raise UserError("The labels have changed since the encoder was tuned. Use a new --workdir.")
