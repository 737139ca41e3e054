"""What each of the paper's stages starts from, and trains on."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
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
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.paper import batches, cross_fitting, normalizer, predictor
from ssst_jax.recipes.paper.config import DRIFT, FRAME_SIZE, PaperConfig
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
_DECAY_VIDEOS = 32  # With this many labelled, the weight decay is the flag's.
_random_encoder = light_jit(ENCODER.init, static_argnums=1)


class PaperPlanner(Planner):
    def spec(self, stage: str, config: PaperConfig) -> StageSpec:
        if stage == "gan":
            return StageSpec(_flags(GanStage), 16 * len(self._corpus))
        if stage == "sorter":
            flags, examples = ("width", *_flags(SorterStage)), 5 * len(self._corpus)
            return StageSpec(flags, examples, constants=predictor.FEATURE_CONSTANTS)
        whole = config.trainable == "all"
        return StageSpec(
            ("width", "lstm_size", *_flags(ClassifierStage), "context_seconds", "prior", "drift"),
            # When the encoder learns, each pass encodes every frame once per place in the window.
            examples=(3 if whole else 6) * self._labelled_samples,
            fewest_steps=200 if whole else 500,
            supervised=True,
            cross_fitted=True,
            constants=self._origin.record.constants if self._origin else predictor.CONSTANTS,
        )

    def plan(self, record: Record, parent: Checkpoint | None, precision: str, fits: Fits) -> Plan:
        settings, constants = record.settings, record.constants
        if record.stage == "gan":
            gan = GanStage.of({"precision": precision} | settings)
            return Plan(
                ENCODER, {}, Descent(gan, self._frames, samplers.frame_sampler(self._corpus))
            )

        source = parent or self._origin
        available = source.params() if source else {}
        inherited = {name: available[name] for name in _HANDED_ON if name in available}
        if "encoder" not in inherited:
            key = jax.random.PRNGKey(settings["seed"])
            inherited["encoder"] = _random_encoder(key, settings["width"])
        features = functools.partial(self._features, record, inherited["encoder"])
        if "normalizer" not in inherited:
            inherited["normalizer"] = fits.tree(
                "normalizer", lambda: normalizer.fit(features(), constants["components"])
            )
        if record.stage == "classifier":
            if record.origin:
                inherited["head"] = _carried_head(available["head"], record.origin, record)
            return self._plan_classifier(record, inherited, features, fits)
        share = 0.0 if constants["recency"] is None else 1.0
        table = batches.table(_videos(record, inherited, features()), share)
        sorter = SorterStage.of(settings | {"input_size": table.shape[1]})
        pairs = batches.over_views(samplers.pair_sampler(self._corpus))
        return Plan(ENCODER, inherited, Descent(sorter, table, pairs))

    def _plan_classifier(
        self, record: Record, inherited: Params, features: Callable[[], FeatureStore], fits: Fits
    ) -> Plan:
        settings, constants = dict(record.settings), record.constants
        given = self._corpus.operations
        complete = functools.partial(
            alignment.complete, given, lambda: features().rows.blocks, record.task
        )
        corpus = Corpus(fits.relabelled(given, complete))
        folds, labels = cross_fitting.video_folds(corpus), [op.labels for op in corpus.operations]
        drift = DRIFT if settings["drift"] is None else settings["drift"]
        centres = constants["emission_scale"] * np.eye(len(record.task.phases))
        inherited["prior"] = prior.fit(labels, centres, drift)._asdict()
        share, fold_count = 0.0, int(folds.max() + 1) if constants["cross_fitted"] else 0
        if constants["recency"] is not None:
            videos = _videos(record, inherited, features())
            share = normalizer.subtracted_share(corpus, videos, folds.tolist())
            inherited["subtracted"] = np.asarray(share, np.float32)
        if fold_count:
            settings["weight_decay"] *= _DECAY_VIDEOS / int((folds >= 0).sum())
        if fold_count and "head" in inherited:
            inherited["fold_heads"] = {
                name: np.stack([weights] * fold_count, axis=-2)
                for name, weights in inherited["head"].items()
            }
        if settings["trainable"] == "all" and not (record.parent or record.origin):
            settings["adam_rate"] = constants.get("scratch_rate")
        settings["network"] = predictor.network_of(record, fold_count)
        stage = ClassifierStage.of(
            settings | {"input_size": normalizer.size(inherited["normalizer"])}
        )
        window = predictor.window_of(record, inherited)
        exclusive = cross_fitting.exclusive_phases(corpus.labels, folds[corpus.owners])
        windows = batches.with_folds(
            samplers.window_sampler(corpus, window), corpus, folds, exclusive
        )
        if learns := "encoder" in stage.trained:
            table = self._frames
            windows = (
                batches.with_earlier(windows, corpus, constants["recency"]) if share else windows
            )
        else:
            table = batches.table(_videos(record, inherited, features()), share)
            windows = batches.over_views(windows)

        def finish(params: Params) -> Params:
            if not fold_count:
                return {}
            rows = table
            if learns:
                frozen = FrozenEncoder(ENCODER, lambda: params["encoder"])
                learned = FeatureStore(frozen, corpus, settings["seed"])
                rows = batches.table(_videos(record, params, learned), share)
            videos = cross_fitting.out_of_fold(stage.network, params, rows, window, corpus, folds)
            return cross_fitting.fit(record, videos, exclusive, drift)

        return Plan(ENCODER, inherited, Descent(stage, table, windows, finish))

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


def _videos(record: Record, params: Params, features: FeatureStore) -> Iterable[normalizer.Video]:
    return normalizer.videos(params["normalizer"], features, record.constants["recency"] or 0)


def _carried_head(head: Params, origin: Record, record: Record) -> Params:
    """Phases that the model knew keep their weights, and new ones start from zero."""
    shared = np.array(matches(origin.task.phases, record.task.phases), np.float32)
    return {name: weights @ shared for name, weights in head.items()}
