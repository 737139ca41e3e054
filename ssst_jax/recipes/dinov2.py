"""The `dinov2` recipe: a pre-trained encoder, a ranker, and a head under GRUs and a prior."""

import dataclasses
import functools
import itertools
from typing import Any

import jax
import numpy as np

from ssst_jax.config import READ_LAYERS
from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus, DiskArray
from ssst_jax.data.operation import Operation
from ssst_jax.inference import chunks
from ssst_jax.inference.encoder import FrameEncoder
from ssst_jax.inference.feature_cache import features_of
from ssst_jax.labels.phases import UNLABELLED, matches
from ssst_jax.models import Params, causal, prior
from ssst_jax.models.dinov2 import Dinov2
from ssst_jax.models.pretrained import load_dinov2
from ssst_jax.recipes.base import Outline, Plan, Recipe
from ssst_jax.recipes.discriminant import Discriminant, Head, Moments, fit_normalizer
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note, progress
from ssst_jax.stages.memory import MemoryStage
from ssst_jax.stages.ranker import RankerStage
from ssst_jax.stages.tuning import TuningStage
from ssst_jax.stored import Record
from ssst_jax.training import hosts
from ssst_jax.training.checkpoints import Checkpoint

_SPLICED_LENGTH = 384
_TUNING_FRAMES = 16384  # At most, evenly spread: 3 GB in a temporary file.

_describe = jax.jit(causal.describe)
_follow = jax.jit(prior.follow)


class Dinov2Recipe(Recipe):
    _features: tuple[int, list[np.ndarray]] | None = None

    def outline(self, stage: str, values: dict[str, Any]) -> Outline:
        if stage == "encoder" and values["trainable"] != "all":
            return Outline(("encoder",), 0, reads_data=False)
        if stage == "encoder":
            flags = "encoder", "tuned_blocks", "encoder_learning_rate"
            return Outline(flags, 3 * min(self._labelled_samples, _TUNING_FRAMES), supervised=True)
        shared = "encoder", "encoder_layers"
        if stage == "sorter":
            return Outline((*shared, "ranked_frames", "sorter_learning_rate"), len(self._corpus))
        own = "trainable", "classifier_learning_rate", "own_look", "splicing", "self_training"
        examples = 0 if values["trainable"] == "head" else self._labelled_samples / 4
        return Outline(
            (*shared, *own, "prior", "drift"), examples, supervised=True, fewest_steps=100
        )

    def encoder_checksum(self, parent: Checkpoint | None) -> int | None:
        return parent.encoder_holder().checksums["params"] if parent else None

    def plan(self, record: Record, parent: Checkpoint | None, precision: str) -> Plan:
        if parent is None:
            return self._encoder(record, precision)
        features = self._encoded(parent, precision)
        source = parent if parent.record.stage == "sorter" else self._origin
        available = source.params() if source else {}
        inherited: Params = {
            name: available[name] for name in ("normalizer", "ranker") if name in available
        }
        if not inherited:
            read = features[0].shape[1] // READ_LAYERS * record.settings["encoder_layers"]
            fit = hosts.on_lead(fit_normalizer)  # Hosts might round differently.
            inherited["normalizer"] = fit([rows[:, -read:] for rows in features])
        if record.stage == "classifier":
            return self._classifier(record, inherited, features, available.get("moments"))
        table = np.concatenate([causal.whiten(inherited["normalizer"], rows) for rows in features])
        stage = RankerStage.of(record.settings | {"components": table.shape[1]})
        sampler = samplers.list_sampler(self._corpus, record.settings["ranked_frames"])
        return Plan(inherited, stage, table, sampler)

    def _encoder(self, record: Record, precision: str) -> Plan:
        settings = record.settings
        if self._origin:
            encoder = self._origin.encoder_holder().params()["encoder"]
        else:
            encoder = hosts.on_lead(load_dinov2)(settings["encoder"])
        if not record.steps:
            return Plan({"encoder": encoder})
        labelled = [operation for operation in self._corpus.operations if operation.labelled]
        spared = _spared(len(labelled))
        stride = -(-self._labelled_samples // _TUNING_FRAMES)
        corpus = Corpus([_thinned(op, stride) for i, op in enumerate(labelled) if i not in spared])
        size = record.task.preprocessing.size
        frames = (frame for op in corpus.operations for frame in op.frames(size))
        table = DiskArray(progress("load", "frame", iterable=frames, total=len(corpus)))
        network = Dinov2.of(encoder, precision, settings["tuned_blocks"])
        stage = TuningStage(network, len(record.task.phases), settings["encoder_learning_rate"])
        return Plan({"encoder": encoder}, stage, table, samplers.labelled_sampler(corpus))

    def _encoded(self, parent: Checkpoint, precision: str) -> list[np.ndarray]:
        encoder = FrameEncoder(parent, precision)
        if self._features is None or self._features[0] != encoder.checksum:
            self._features = encoder.checksum, list(features_of(encoder, self._corpus.operations))
        return self._features[1]

    def _classifier(
        self, record: Record, inherited: Params, features: list[np.ndarray], known: Params | None
    ) -> Plan:
        """`known` holds the moments of the labels that the model being adapted has learned from."""
        settings, operations = record.settings, self._corpus.operations
        describe = functools.partial(_describe, jax.device_put(inherited), settings["own_look"])
        rows = [chunks.scan(describe, causal.first_look(inherited), each) for each in features]
        labelled = [operation for operation in operations if operation.labelled]
        tuned = bool(record.lineage[0].steps)
        if tuned != (settings["trainable"] == "all"):
            raise UserError("Give --trainable=all to every stage or to none, in a new --workdir.")
        judged = (tuned and _spared(len(labelled))) or range(len(labelled))
        discriminant = Discriminant(
            [each for each, op in zip(rows, operations, strict=True) if op.labelled],
            [operation.labels for operation in labelled],
            judged,
            len(record.task.phases),
            inherited["normalizer"]["noise"],
        )
        given = discriminant.moments * 0
        if known and record.origin and not tuned:
            # No head would be blind to a video that those moments include.
            if again := some(op.name for op in labelled if op.digest in record.origin.seen):
                note(f"The model has seen {again}, so the head starts afresh.")
            else:
                shared = np.array(matches(record.origin.task.phases, record.task.phases), float)
                given = Moments(**known).renamed(shared)
        unlabelled = [each for each, op in zip(rows, operations, strict=True) if not op.labelled]
        head, workflow = _self_trained(discriminant, given, labelled, unlabelled, settings)
        moments = dataclasses.asdict(discriminant.moments + given)
        inherited |= {
            "head": {"kernel": head.kernel, "bias": head.bias},
            "moments": jax.tree.map(lambda array: array.astype(np.float32), moments),
            "prior": workflow._asdict(),
        }
        if not record.steps:
            return Plan(inherited)
        corpus = Corpus([labelled[index] for index in judged])
        usual = np.median([(op.labels != UNLABELLED).sum() for op in corpus.operations])
        length = int(min(_SPLICED_LENGTH, usual))
        inherited["pace"] = np.asarray(length / usual, np.float32)
        sizes = {"phase_count": len(record.task.phases), "evidence_size": len(head.bias)}
        sampler = samplers.splice_sampler(corpus, length, settings["splicing"])
        stage = MemoryStage.of(settings | sizes)
        return Plan(inherited, stage, np.concatenate(head.evidence), sampler)


@hosts.on_lead
def _self_trained(
    discriminant: Discriminant,
    given: Moments,
    labelled: list[Operation],
    unlabelled: list[np.ndarray],
    settings: dict[str, Any],
) -> tuple[Head, prior.Prior]:
    """Fits the head and the prior. In each round, they label videos offline, and the head learns.

    Those labels never outweigh the real ones, and never teach the prior or the GRUs.
    """
    labels, head = [operation.labels for operation in labelled], discriminant.fit(given)
    for _ in range(settings["self_training"] if unlabelled else 0):
        workflow, guessed = prior.learn(labels, head.centres, settings["drift"]), given
        for rows in unlabelled:
            follow, evidence = functools.partial(_follow, workflow), rows @ head.kernel + head.bias
            smoothed = prior.smooth(workflow, *chunks.scan(follow, prior.begin(workflow), evidence))
            moments = Moments.of(rows, smoothed.argmax(axis=1), len(head.centres))
            guessed += moments * min(1, len(labelled) / len(unlabelled))
        head = discriminant.fit(guessed)
    return head, prior.learn(labels, head.centres, settings["drift"])


def _spared(labelled: int) -> range:
    """The labelled videos that tuning never sees, since its own would flatter the head."""
    return range(1, labelled, 3)


def _thinned(operation: Operation, stride: int) -> Operation:
    """Every `stride`th labelled sample."""
    kept = np.zeros(len(operation.labels), bool)
    kept[np.flatnonzero(operation.labels != UNLABELLED)[::stride]] = True
    return dataclasses.replace(
        operation,
        labels=operation.labels[kept],
        jpegs=lambda: itertools.compress(operation.jpegs(), kept),
    )
