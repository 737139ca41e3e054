"""What each of the paper's stages starts from, and trains on."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from ssst_jax.data import samplers
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.labels.phases import matches
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.paper import predictor
from ssst_jax.recipes.paper.config import FRAME_SIZE, PaperConfig
from ssst_jax.recipes.paper.networks.gan import ENCODER
from ssst_jax.recipes.paper.stages.classifier import ClassifierStage
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.recipes.paper.stages.sorter import SorterStage
from ssst_jax.recipes.planning import Descent, Plan, Planner, StageSpec
from ssst_jax.runtime.compiling import light_jit
from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.temporal import alignment, prior

_HANDED_ON = ("encoder", "normalizer", "lstm")
_LEAST_DEVIATION = 1e-3
_random_encoder = light_jit(ENCODER.init, static_argnums=1)


class PaperPlanner(Planner):
    def spec(self, stage: str, config: PaperConfig) -> StageSpec:
        if stage == "gan":
            return StageSpec(_flags(GanStage), 16 * len(self._corpus))
        if stage == "sorter":
            return StageSpec(_flags(SorterStage), 5 * len(self._corpus))
        # When the encoder learns, each pass encodes every frame once per place in the window.
        examples = (3 if config.trainable == "all" else 6) * self._labelled_samples
        flags = *_flags(ClassifierStage), "context_seconds", "prior", "drift"
        return StageSpec(flags, examples, supervised=True, constants=predictor.CONSTANTS)

    def plan(self, record: Record, parent: Checkpoint | None, precision: str) -> Plan:
        corpus, phase_count = self._corpus, len(record.task.phases)
        settings: dict[str, Any] = {"phase_count": phase_count, "precision": precision}
        settings |= record.settings
        if record.stage == "gan":
            sampler = samplers.frame_sampler(corpus)
            return Plan(ENCODER, {}, Descent(GanStage.of(settings), self._frames, sampler))

        source = parent or self._origin
        available = source.params() if source else {}
        inherited = {name: available[name] for name in _HANDED_ON if name in available}
        if "encoder" not in inherited:
            key = jax.random.PRNGKey(settings["seed"])
            inherited["encoder"] = _random_encoder(key, settings["width"])
        features = functools.partial(self._features, record, inherited["encoder"])
        if "normalizer" not in inherited:
            inherited["normalizer"] = _fit_normalizer(features())
        if record.stage == "sorter":
            pairs = _over_views(features(), samplers.pair_sampler(corpus))
            return Plan(ENCODER, inherited, Descent(SorterStage.of(settings), *pairs))

        corpus = Corpus(alignment.complete(corpus.operations, features, record.task))
        labels = [operation.labels for operation in corpus.operations]
        centres = record.constants["emission_scale"] * np.eye(phase_count)
        inherited["prior"] = prior.fit(labels, centres, settings["drift"])._asdict()
        if record.origin:
            inherited["head"] = _carried_head(available["head"], record.origin, record)
        stage = ClassifierStage.of(settings)
        windows = samplers.window_sampler(corpus, predictor.window_of(record))
        if "encoder" in stage.trained:
            return Plan(ENCODER, inherited, Descent(stage, self._frames, windows))
        return Plan(ENCODER, inherited, Descent(stage, *_over_views(features(), windows)))

    @functools.cached_property
    def _frames(self) -> MappedArray:
        return self._corpus.frames(FRAME_SIZE)

    def _features(self, record: Record, params: Params) -> FeatureStore:
        gans = [(r.steps, r.settings) for r in record.lineage if r.stage == "gan"]
        key = gans, record.settings["width"], (seed := record.settings["seed"])
        return self._shared_features(key, FrozenEncoder(ENCODER, lambda: params), seed)


def _flags(stage: Any) -> tuple[str, ...]:
    """The stage's fields that are the recipe's own settings. A resumed run must repeat them."""
    own = set(PaperConfig.names()) - set(TrainConfig.names())
    return tuple(field.name for field in dataclasses.fields(stage) if field.name in own)


def _fit_normalizer(features: FeatureStore) -> Params:
    """Each feature's mean and deviation over every view of every frame."""
    sums = np.zeros((2, 1))
    for rows in features:
        wide = rows.astype(np.float64)
        sums = sums + np.stack([wide.sum(axis=0), (wide**2).sum(axis=0)])
    mean, square = sums / len(features.rows)
    deviation = np.sqrt(np.maximum(square - mean**2, _LEAST_DEVIATION**2))
    return {"mean": np.float32(mean), "deviation": np.float32(deviation)}


def _over_views(
    features: FeatureStore, sampler: samplers.Sampler
) -> tuple[MappedArray, samplers.Sampler]:
    """The features' table, and a sampler that takes each example [T] from one random view."""

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray | None]:
        indices, targets = sampler(rng, size)
        return features.views * indices + rng.integers(features.views, size=size)[:, None], targets

    return features.rows, sample


def _carried_head(head: Params, origin: Record, record: Record) -> Params:
    """Phases that the model knew keep their weights, and new ones start from zero."""
    shared = np.array(matches(origin.task.phases, record.task.phases), np.float32)
    return {name: weights @ shared for name, weights in head.items()}
