"""What the trainer asks of a recipe's planner."""

import abc
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import Table
from ssst_jax.data.samplers import Sampler
from ssst_jax.encoders.feature_store import FeatureStore
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.protocol import Encoder
from ssst_jax.recipes.fits import Fits
from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.temporal import gaps
from ssst_jax.training.stage import Stage, Together


@dataclasses.dataclass(frozen=True)
class StageSpec:
    """What is known of a stage before any work."""

    flags: tuple[str, ...]  # Those that shape it, beside the recipe, seed and batch size.
    examples: float  # How many it trains on by default. With none, it takes no steps.
    fewest_steps: int = 200
    reads_data: bool = True
    supervised: bool = False
    cross_fitted: bool = False  # Whether it holds groups of videos out, so that groups shape it.
    holds_encoder: bool = True  # Or else its checkpoints name the one that does.
    constants: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # For its record.

    def steps(self, batch_size: int) -> int:
        return max(self.fewest_steps, math.ceil(self.examples / batch_size)) if self.examples else 0


class Descent(NamedTuple):
    """Gradient steps on batches of a table's rows."""

    stage: Stage
    table: Table | dict[str, Table]
    sampler: Sampler
    # Fits subtrees to the parameters of the last step. They replace inherited ones of their shape.
    finish: Callable[[Params], Params] = lambda params: {}


def together(descents: Mapping[str, Descent]) -> Descent:
    """Descents that train different subtrees, as one."""

    def sample(rng: np.random.Generator, size: int) -> Any:
        drawn = {name: descent.sampler(rng, size) for name, descent in descents.items()}
        return tuple({name: each[part] for name, each in drawn.items()} for part in (0, 1))

    stage = Together(tuple((name, descent.stage) for name, descent in descents.items()))
    tables: Any = {name: descent.table for name, descent in descents.items()}
    return Descent(stage, tables, sample)


class Plan(NamedTuple):
    """The parameters that a stage starts from, and any steps to take from there."""

    encoder: Encoder
    inherited: Params
    descent: Descent | None = None


class Planner(abc.ABC):
    """Plans stages on one corpus, and keeps what they can share."""

    def __init__(self, corpus: Corpus, origin: Checkpoint | None) -> None:
        """`origin` is the model to adapt, if any."""
        self._corpus, self._origin = corpus, origin
        self._last_features: tuple[object, FeatureStore] | None = None
        self._labelled_samples = sum(map(gaps.known_samples, corpus.operations))

    def settled(self, config: Any, begun: Record | None) -> Any:
        """Fills in settings whose defaults follow the data, or the run's first stage."""
        return config

    @abc.abstractmethod
    def spec(self, stage: str, config: Any) -> StageSpec:
        """Does no work, since the stage may turn out to be finished."""

    @abc.abstractmethod
    def plan(self, record: Record, parent: Checkpoint | None, precision: str, fits: Fits) -> Plan:
        """Does whatever must come before the first step. What it fits goes through `fits`."""

    def _shared_features(
        self, key: object, frozen: FrozenEncoder, augmentation_seed: int | None = None
    ) -> FeatureStore:
        """The corpus's features. Stages that follow each other with one `key` share them."""
        if self._last_features is None or self._last_features[0] != key:
            self._last_features = key, FeatureStore(frozen, self._corpus, augmentation_seed)
        return self._last_features[1]
