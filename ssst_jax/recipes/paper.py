"""The paper's recipe: a GAN, an LSTM that orders two frames, and a softmax."""

import functools
from typing import Any

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.labels.phases import matches
from ssst_jax.models import Params, prior
from ssst_jax.models.temporal import EVIDENCE_SCALE
from ssst_jax.recipes.base import Outline, Plan, Recipe
from ssst_jax.recipes.paper_features import ViewFeatures, in_views
from ssst_jax.runtime.compiling import light_jit
from ssst_jax.stages.base import Stage
from ssst_jax.stages.classifier import ClassifierStage
from ssst_jax.stages.gan import GanStage
from ssst_jax.stages.sorter import SorterStage
from ssst_jax.stages.views import init_encoder
from ssst_jax.stored import Record
from ssst_jax.training.checkpoints import Checkpoint

_HANDED_ON = ("encoder", "normalizer", "lstm")


class PaperRecipe(Recipe):
    _features: tuple[object, ViewFeatures] | None = None

    def outline(self, stage: str, values: dict[str, Any]) -> Outline:
        if stage == "gan":
            return Outline(GanStage.flags(), 16 * len(self._corpus))
        if stage == "sorter":
            return Outline(SorterStage.flags(), 5 * len(self._corpus))
        # When the encoder learns, each pass encodes every frame once per place in the window.
        passes = 3 if values["trainable"] == "all" else 6
        flags = *ClassifierStage.flags(), "context_seconds", "prior", "drift"
        return Outline(flags, passes * self._labelled_samples, supervised=True)

    def plan(self, record: Record, parent: Checkpoint | None, precision: str) -> Plan:
        corpus, phase_count = self._corpus, len(record.task.phases)
        settings: dict[str, Any] = {"phase_count": phase_count, "precision": precision}
        settings |= record.settings
        if record.stage == "gan":
            return Plan({}, GanStage.of(settings), corpus.frames, samplers.frame_sampler(corpus))

        source = parent or self._origin
        available = source.params() if source else {}
        inherited = {name: available[name] for name in _HANDED_ON if name in available}
        if "encoder" not in inherited:
            key = jax.random.PRNGKey(settings["seed"])
            inherited["encoder"] = _random_encoder(key, settings["width"])
        features = functools.partial(self._cached_features, record, inherited["encoder"])
        if "normalizer" not in inherited:
            inherited["normalizer"] = features().normalizer
        if record.stage == "sorter":
            stage: Stage = SorterStage.of(settings)
            return Plan(inherited, stage, features().rows, in_views(samplers.pair_sampler(corpus)))

        stage, sampler = (
            ClassifierStage.of(settings),
            samplers.window_sampler(corpus, record.window),
        )
        labels = [operation.labels for operation in corpus.operations]
        centres = EVIDENCE_SCALE * np.eye(phase_count)
        inherited["prior"] = prior.learn(labels, centres, settings["drift"])._asdict()
        if record.origin:
            inherited["head"] = _carried_head(available["head"], record.origin, record)
        if "encoder" in stage.trained:
            return Plan(inherited, stage, corpus.frames, sampler)
        return Plan(inherited, stage, features().rows, in_views(sampler))

    def _cached_features(self, record: Record, encoder: Params) -> ViewFeatures:
        """Stages that follow each other with one encoder share its features."""
        width, seed = record.settings["width"], record.settings["seed"]
        gans = [(r.steps, r.settings) for r in record.lineage if r.stage == "gan"]
        if self._features is None or self._features[0] != (gans, width, seed):
            self._features = (gans, width, seed), ViewFeatures(self._corpus, encoder, width, seed)
        return self._features[1]


_random_encoder = light_jit(init_encoder, static_argnums=1)


def _carried_head(head: Params, origin: Record, record: Record) -> Params:
    """Phases that the model knew keep their weights, and new ones start from zero."""
    shared = np.array(matches(origin.task.phases, record.task.phases), np.float32)
    return {name: weights @ shared for name, weights in head.items()}
